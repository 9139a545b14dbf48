"""A loopback TCP proxy for an S3 server, which counts requests and can simulate an outage."""

import re
import socket
import socketserver
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

_REQUEST_LINE = re.compile(rb"(GET|PUT|HEAD|DELETE|POST) (\S+) HTTP/1\.1\r\n")


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = "127.0.0.1", urlsplit(endpoint).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.request_counts = Counter()  # by method, with LIST apart from GET
        self.should_drop = lambda method, path: False


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            threading.Thread(target=self._forward_responses, args=[upstream], daemon=True).start()
            while data := self.request.recv(65536):
                if line := _REQUEST_LINE.match(data):
                    method, path = line[1].decode(), line[2].decode()
                    self.server.request_counts["LIST" if "list-type" in path else method] += 1
                    if self.server.should_drop(method, path):
                        break
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)

    def _forward_responses(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(65536):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_RDWR)


@contextmanager
def open_proxy(endpoint):
    with Proxy(endpoint) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
