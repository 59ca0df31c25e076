import subprocess
import sys

from tests.support.cases import ROOT
from tests.support.servers import Server, Terminal


def test_the_wheel_does_the_main_job_in_a_clean_environment(tmp_path):
    def run(*command, **options):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr

    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "venv")
    [wheel] = (tmp_path / "dist").glob("*.whl")
    run("venv/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wheel)
    with Server(tmp_path / "server", command=[tmp_path / "venv" / "bin" / "clusterbook"]) as server:
        server.admin.save("c", {"worker": ["a:1"]})
        assert b"a:1" in server.admin.get("/clusters/c/tasks/worker/0").content
        terminal = Terminal(tmp_path / "home", server)
        launch = ["run", "open", "--launch", "run-1", "--index", "0", "--size", "1", "--", "true"]
        server.admin.save("open", {"worker": ["*+"]})
        run("venv/bin/clusterbook", *launch, env=terminal.environment)
        assert server.admin.get("/clusters/open/launches/run-1").json()["state"] == "succeeded"
        for page in ("/clusters/c", "/docs"):
            assert "<html" in server.admin.get(server.url + page).text
