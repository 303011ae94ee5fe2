"""An HTTP client for a daemon of the tests."""

import http.client
import json
import zlib
from urllib.parse import urlsplit

import cbor2
import numpy as np
from harness import PATIENCE_S

LISTEN = {"http.listen": "127.0.0.1:0"}
JSON = {"Content-Type": "application/json"}


def plain(value):
    """With NumPy arrays in place of CBOR's typed ones."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if not isinstance(value, cbor2.CBORTag):
        return value
    if value.tag == 40:
        return plain(value.value[1]).reshape(value.value[0])
    return np.frombuffer(value.value, {64: "u1", 85: "<f4"}[value.tag])


class Web:
    def __init__(self, daemon):
        self.port = urlsplit(daemon.status()["http"]).port

    def send(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(method, path if path.startswith("/") else "/api/v1/" + path, body, headers or {})
        return connection

    def fetch(self, method, path, body=None, headers=None, status=200):
        connection = self.send(method, path, body, headers)
        response = connection.getresponse()
        content, self.headers = response.read(), response.headers
        connection.close()
        assert response.status == status, content
        return zlib.decompress(content) if self.headers["Content-Encoding"] else content

    def request(self, method, path, body=None, headers=None, status=200):
        content = self.fetch(method, path, body, headers, status)
        if self.headers["Content-Type"] == "application/cbor":
            return plain(cbor2.loads(content.removeprefix(b"\xd9\xd9\xf7")))
        return json.loads(content) if self.headers["Content-Type"] == "application/json" else content

    def get(self, path, status=200, **headers):
        return self.request("GET", path, None, {key.replace("_", "-"): text for key, text in headers.items()}, status)

    def post(self, path, status=200, headers=None, **arguments):
        return self.request("POST", path, json.dumps(arguments), JSON | (headers or {}), status)
