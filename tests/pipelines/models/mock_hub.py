"""As much of the hub as a download needs, on a loopback port, with faults to order."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Hub:
    def __init__(self):
        self.repositories = {}  # name: {file: content}
        self.revision = "a" * 40
        self.refusal = None  # a status for every file
        self.faults = []  # "cut", "stall" or "garble", one for each download from now on
        self.served = []  # (file, first byte)
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path.partition("?")[0])
        if path.startswith("/api/models/"):
            name = path.removeprefix("/api/models/")
            if name not in hub.repositories:
                return self._head(404, 0)
            siblings = [{"rfilename": file} for file in hub.repositories[name]]
            body = json.dumps({"id": name, "sha": hub.revision, "siblings": siblings}).encode()
            self._head(200, len(body))
            return self.wfile.write(body)
        if hub.refusal:
            return self._head(hub.refusal, 0)
        name, _, file = path[1:].partition(f"/resolve/{hub.revision}/")
        content = hub.repositories[name][file]
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        tag = {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": hub.revision}
        self._head(206 if first else 200, len(content) - first, tag)
        if self.command == "GET":
            hub.served.append((file, first))
            self._send(content[first:], hub.faults.pop(0) if hub.faults else None)

    do_HEAD = do_GET

    def _head(self, status, length, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, content, fault):
        with suppress(OSError):
            half = content[: len(content) // 2]
            self.wfile.write({None: content, "garble": content[::-1]}.get(fault, half))
            if fault == "stall":
                self.server.hub.closing.wait(20)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """The hub, and its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hub = Hub()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.hub, f"http://127.0.0.1:{server.server_port}"
        finally:
            server.hub.closing.set()
            server.shutdown()
