"""An HTTP server on loopback, for behaviour that no installed service shows."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serve_http(respond):
    """Yield the URL of a server that answers with `respond(request) -> (status, body)`.

    `request` has `command`, `path`, `headers` and `body`. A dict is sent as JSON.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_request(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = respond(self)
            is_json = isinstance(body, dict)
            data = json.dumps(body).encode() if is_json else body
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if is_json else "text/html")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_PUT = do_POST = do_DELETE = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
