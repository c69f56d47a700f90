"""A real Ray cluster on this machine's loopback. Each node has a home and a scratch folder of its own."""

import contextlib
import ipaddress
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

COMMAND = [sys.executable, "-m", "splatween.backend_server"]
_ROOT = str(Path(__file__).parents[2])


class Node:
    def __init__(self, folder, environment, *options):
        self.folder, self.home, self.scratch = folder, folder / "home", folder / "scratch"
        self.scratch.mkdir(parents=True)
        own = environment | {"SPLATWEEN_HOME": str(self.home), "TMPDIR": str(self.scratch)}
        self.process = psutil.Popen([*COMMAND, "node", *options], env=own, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().partition(" at ")[2].partition(". ")[0]
        assert self.address, "the node did not start"

    @property
    def processes(self):
        return [self.process, *self.process.children(recursive=True)] if self.process.poll() is None else []

    @property
    def is_working(self):
        return any(self.scratch.glob("splatween-*"))

    @property
    def hosts(self):
        """The addresses at both ends of all its sockets."""
        lines = []
        for process in self.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                lines += process.net_connections()
        ends = (end.ip for each in lines for end in (each.laddr, each.raddr) if end)
        return {ipaddress.ip_address(each.removeprefix("::ffff:")) for each in ends}

    def end(self):
        """As when its power fails."""
        for process in self.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.communicate()


class Cluster(contextlib.ExitStack):
    def __init__(self, folder, *options):
        """The options are the head's."""
        super().__init__()
        short_path = self.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
        self._folder, self.nodes = Path(folder), []
        self._settings = {"RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_TMPDIR": short_path}
        self._settings["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), _ROOT]))
        # A dead node refuses its checks at once, and is soon given up. A slow one still has 10 s for each.
        self._settings |= {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "300"}
        self.address = self._start("--port", "0", *options).address

    def join(self, *options):
        return self._start("--join", self.address, *options)

    def send(self, *words):
        """Starts `splatween run`."""
        return self._sender([*COMMAND, "run", *map(str, words), "--ray", self.address])

    def send_barriers(self):
        return self._sender(
            [sys.executable, "-c", f"from tests.backend_server.barrier import main; main({self.address!r})"]
        )

    def _sender(self, command):
        environment = os.environ | self._settings
        sender = psutil.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.callback(lambda: sender.poll() is None and sender.kill())
        return sender

    def _start(self, *options):
        self.nodes.append(node := Node(self._folder / f"node-{len(self.nodes)}", os.environ | self._settings, *options))
        self.callback(lambda: node.processes and node.end())
        return node
