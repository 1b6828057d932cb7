"""A small HTTP server on loopback, and a proxy built on it that delays, counts and breaks."""

import http.client
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit


class Request(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


def json_response(status, value):
    return status, {"Content-Type": "application/json"}, json.dumps(value).encode()


@contextmanager
def http_server(answer):
    """`answer` takes a Request to (status, headers, body), or to None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = answer(Request(self.command, self.path, dict(self.headers), body))
            if response is None:
                self.close_connection = True
                return
            status, headers, body = response
            self.send_response_only(status)
            for name, value in headers.items():
                if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                    self.send_header(name, value)
            sizes = [v for name, v in headers.items() if name.lower() == "content-length"]
            self.send_header(
                "Content-Length", sizes[0] if self.command == "HEAD" and sizes else len(body)
            )
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class Proxy:
    """`interfere` may answer a request itself; it returns False to let it through."""

    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.requests = []
        self.delay = 0
        self.interfere = lambda request: False

    def __call__(self, request):
        self.requests.append(request)
        time.sleep(self.delay)
        response = self.interfere(request)
        return self.forward(request) if response is False else response

    def forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self.upstream_port)
        try:
            headers = {k: v for k, v in request.headers.items() if k.lower() != "expect"}
            connection.request(request.method, request.target, request.body or None, headers)
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()
        finally:
            connection.close()


class GcsProxy(Proxy):
    """Adds what the GCS emulator lacks: pages, `startOffset` and `ifGenerationMatch=0`."""

    def __init__(self, upstream_port):
        super().__init__(upstream_port)
        self._lock = threading.Lock()

    def forward(self, request):
        if request.query.get("ifGenerationMatch") == "0":
            with self._lock:
                return self._create(request)
        status, headers, body = super().forward(request)
        if request.method == "GET" and request.path.endswith("/o") and status == 200:
            return json_response(200, self._page(json.loads(body), request.query))
        return status, headers, body

    def _create(self, request):
        name = next(json.loads(part) for part in request.body.split(b"\r\n") if part[:1] == b"{")[
            "name"
        ]
        path = request.path.removeprefix("/upload")
        if super().forward(Request("GET", f"{path}/{quote(name, safe='')}", {}, b""))[0] == 200:
            return json_response(412, {"error": {"code": 412, "message": "conditionNotMet"}})
        return super().forward(request)

    @staticmethod
    def _page(listing, query):
        named = {item["name"]: item for item in listing.get("items", ())}
        names = sorted(
            name
            for name in (*named, *listing.get("prefixes", ()))
            if name > query.get("pageToken", "") and name >= query.get("startOffset", "")
        )
        page = names[: min(int(query.get("maxResults", 1000)), 1000)]
        return {
            "items": [named[name] for name in page if name in named],
            "prefixes": [name for name in page if name not in named],
            **({"nextPageToken": page[-1]} if len(page) < len(names) else {}),
        }
