"""nginx in front of a server, with the very lines that docs/operations.md gives."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.servers import eventually, free_port, require

PREFIX = "/clusterbook"
_MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        {location}
    }}
}}
"""


class Proxy:
    """Stands in for its server: `url` goes through nginx, and `admin`, `api` and `token` are the server's."""

    def __init__(self, server):
        self.program = require(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx")
        self.server, self.port = server, free_port()
        self.url = f"http://127.0.0.1:{self.port}{PREFIX}"
        self.admin, self.api, self.token = server.admin, server.api, server.token

    def __enter__(self):
        documented = re.search(r"```nginx\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[1]
        location = documented.replace(":8422", f":{self.server.port}")
        folder = self.server.folder / "nginx"
        folder.mkdir()
        (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=self.port, location=location))
        self.process = subprocess.Popen([self.program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
        eventually(self._is_listening)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, "nginx has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
