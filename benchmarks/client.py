"""An HTTP client that costs little, because it shares the cores with the server that it loads."""

import json
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

HOST = "127.0.0.1"


class RequestFailed(Exception):
    """The server refused a request, or broke on it."""


class Client:
    """One person's connection and cookies. It stays open where the server allows, and follows no redirect."""

    def __init__(self, port: int) -> None:
        self.connection = HTTPConnection(HOST, port, timeout=300)
        self.cookies: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        self.status = 0  # of the last response

    def get(self, path: str) -> bytes:
        return self.request("GET", path, None, {})

    def get_page(self, path: str) -> bytes:
        """As `get`, but a redirect, which is quick and is not the page, fails too."""
        content = self.get(path)
        if self.status != 200:
            raise RequestFailed(f"GET {path} answered {self.status}")
        return content

    def find(self, path: str) -> bytes | None:
        """As `get_page`, but only a server error fails."""
        try:
            return self.get_page(path)
        except RequestFailed:
            if self.status >= 500:
                raise
            return None

    def post_form(self, path: str, fields: dict[str, Any]) -> bytes:
        return self.request("POST", path, urlencode(fields), {"Content-Type": "application/x-www-form-urlencoded"})

    def post_json(self, path: str, value: Any) -> bytes:
        return self.request("POST", path, json.dumps(value), {"Content-Type": "application/json"})

    def request(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> bytes:
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        message = (method, path, body and body.encode(), {**self.headers, **headers, "Cookie": cookies})
        try:
            self.connection.request(*message)
            response = self.connection.getresponse()
        except (BrokenPipeError, ConnectionResetError):
            # Servers close idle connections. Like a browser, try once more on a new one.
            self.connection.close()
            self.connection.request(*message)
            response = self.connection.getresponse()
        content, self.status = response.read(), response.status
        for cookie in response.headers.get_all("Set-Cookie", []):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        if response.status >= 400:
            raise RequestFailed(f"{method} {path} answered {response.status}: {content[:300]!r}")
        return content
