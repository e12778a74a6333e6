"""A Git repository, served over HTTP on loopback."""

import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.process import run


@contextmanager
def git_server(folder):
    """Yields the URL of a new, empty repository."""
    run("git", "init", "--bare", "--initial-branch=main", folder / "fleet.git")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            cgi = {"GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tests"}
            cgi |= {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
            cgi["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = subprocess.run(["git", "http-backend"], input=body, env=os.environ | cgi, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/fleet.git"
        finally:
            server.shutdown()
