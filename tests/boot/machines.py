"""Machines for the tests: network namespaces on a private bridge, with no way out."""

import ctypes
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.boot.support import Service, forwarder
from tests.support.servers import require

ADDRESSES = {"head": "10.77.0.1", "gpu1": "10.77.0.11", "gpu2": "10.77.0.12"}


class Machines(Service):
    """Each has a name, an address, its own ports, and a hosts file in place of DNS. The server is on head."""

    def __init__(self, folder, server):
        super().__init__()
        self.folder, self.server, self.holders = Path(folder), server, {}

    def start(self):
        require(os.geteuid() == 0 and shutil.which("ip"), "iproute2, for root,")
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        for name in ADDRESSES:
            self._make(name)
        self._shell(
            "head", f"ip link add name lan up type bridge; ip address add {ADDRESSES['head']}/24 dev lan"
        )
        for name in ("gpu1", "gpu2"):
            pid = self.holders[name].pid
            self._shell("head", f"ip link add {name} up master lan type veth peer name eth0 netns {pid}")
            self._shell(name, f"ip address add {ADDRESSES[name]}/24 dev eth0; ip link set eth0 up")
        self.enter_context(forwarder(self.server.port, self._listener("head", 8422)))
        self.url = "http://head:8422"

    def on(self, name):
        """The words that run a command on that machine."""
        return ["nsenter", f"--target={self.holders[name].pid}", "--net", "--uts", "--mount", "--wd=."]

    def add_name(self, alias, machine):
        for name in ADDRESSES:
            with (self.folder / f"hosts-{name}").open("a") as hosts:
                hosts.write(f"{ADDRESSES[machine]} {alias}\n")

    def _make(self, name):
        known = ADDRESSES | {"localhost": "127.0.0.1"} | ({name: "127.0.1.1"} if name == "head" else {})
        hosts = self.folder / f"hosts-{name}"
        hosts.write_text("".join(f"{address} {host}\n" for host, address in known.items()))
        script = f"""
            hostname {name}; ip link set lo up
            mount --bind {hosts} /etc/hosts
            mount --bind {self.folder}/nsswitch.conf /etc/nsswitch.conf
            echo ready; exec cat"""
        command = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", script]
        holder = self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        require(holder.stdout.readline(), "Support for namespaces")
        self.holders[name] = holder

    def _shell(self, name, script):
        subprocess.run([*self.on(name), "sh", "-ec", script], check=True)

    def _listener(self, name, port):
        """A socket stays in the namespace of the thread that made it."""

        def listen():
            with Path(f"/proc/{self.holders[name].pid}/ns/net").open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return socket.create_server(("", port))

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(listen).result()
