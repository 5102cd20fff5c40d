"""The least that makes a function a server: `/health` answers at once, and `/run` calls the function."""

import json
import signal
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(run: Callable[[], dict[str, object]]) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path not in ("/health", "/run"):
                self.send_error(404)
                return
            reply = run() if self.path == "/run" else {}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
