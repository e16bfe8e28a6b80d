"""Publishing to and listening on an ntfy topic. No failure names the topic or the token: both are secrets."""

from __future__ import annotations

import functools
import http.client
import json
import os
import re
import ssl
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

_SECONDS = 10
# The server sends a keepalive every 45 seconds.
_SILENCE = 100
_LONGEST_LINE = 1 << 16
# ntfy's own codes, in the body of a refusal.
_BAD_SEQUENCE_ID = 40049
DAY_USED_UP = 42908
USED_UP = "its messages for today are used up, until midnight UTC"
# The server refuses a message with this header, after it has checked the right to write and before it counts it.
_MALFORMED = {"Priority": "none-such"}


class NtfyError(Exception):
    def __init__(self, cause: str, status: int = 0, code: int = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.code = code


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """A redirect would take the token to another host."""


@functools.cache
def _opener() -> urllib.request.OpenerDirector:
    context = ssl.create_default_context()
    # The standalone binary's OpenSSL looks for certificates where the system that built it kept them.
    if getattr(sys, "frozen", False):
        for bundle in filter(os.path.isfile, ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem")):
            context.load_verify_locations(bundle)
    return urllib.request.build_opener(_NoRedirect, urllib.request.HTTPSHandler(context=context))


def is_topic(url: str) -> bool:
    try:
        parts = urllib.parse.urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_extras = any((parts.username, parts.password, parts.query, parts.fragment))
    if has_extras or not url.isascii() or re.search(r"\s", url):
        return False
    has_name = bool(re.fullmatch(r"(/[\w.~-]+)*/[\w-]{1,64}", parts.path))
    return parts.scheme in ("http", "https") and has_host and has_name


def server_of(url: str) -> str:
    return url.rpartition("/")[0]


def _code(refusal: urllib.error.HTTPError) -> int:
    try:
        with refusal:
            return int(json.loads(refusal.read(_LONGEST_LINE))["code"])
    except (OSError, ValueError, LookupError, TypeError, http.client.HTTPException):
        return 0  # A proxy's page.


def _failure(error: Exception) -> NtfyError:
    if isinstance(error, urllib.error.HTTPError):
        code = _code(error)
        if code == DAY_USED_UP:
            return NtfyError(USED_UP, error.code, code)
        advice = {401: "; check the access token", 403: "; check the access token", 429: "; its rate limit is reached"}
        return NtfyError(f"the server answered {error.code}{advice.get(error.code, '')}", error.code, code)
    reason = getattr(error, "reason", error)
    return NtfyError(f"no answer from the server ({getattr(reason, 'strerror', None) or type(reason).__name__})")


class Topic:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url
        self.server, _, self.name = url.rpartition("/")
        self._token = token

    def _open(
        self, url: str, body: bytes | None, headers: dict[str, str], seconds: int = _SECONDS, method: str | None = None
    ) -> Any:
        try:
            request = urllib.request.Request(url, body, headers, method=method)
            return _opener().open(request, timeout=seconds)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _failure(error) from None

    def _authorized(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    def publish(self, push: dict[str, object]) -> None:
        """As JSON, so that no text stands in a header."""
        body = json.dumps({"topic": self.name, **push}, ensure_ascii=False).encode(errors="replace")
        self._open(f"{self.server}/", body, self._authorized()).close()

    def cancel(self, sequence_id: str) -> None:
        """Drop the scheduled message of that id."""
        self._open(f"{self.url}/{sequence_id}", None, self._authorized(), method="DELETE").close()

    def anyone_may_write(self, suffix: str = "") -> bool:
        try:
            self._open(self.url + suffix, b"", _MALFORMED).close()
        except NtfyError as error:
            if error.status not in (400, 401, 403):
                raise
            return error.status == 400
        return True

    def anyone_may_read(self) -> bool:
        try:
            self._open(f"{self.url}/json?poll=1&since=none", None, {}).close()
        except NtfyError as error:
            if error.status not in (401, 403):
                raise
            return False
        return True

    def replaces_scheduled(self) -> bool:
        """Only a server that knows sequence ids, as 2.16 and later do, objects to a malformed one."""
        try:
            self._open(self.url, b"", {**self._authorized(), **_MALFORMED, "X-Sequence-ID": "none such"}).close()
        except NtfyError as error:
            if error.status != 400:
                raise
            return error.code == _BAD_SEQUENCE_ID
        return False

    def allowance(self) -> tuple[int, int] | None:
        """How many messages a day the server takes from us, and how many are left. None if it does not say."""
        try:
            with self._open(f"{self.server}/v1/account", None, self._authorized()) as answer:
                account = json.loads(answer.read(_LONGEST_LINE))
            return int(account["limits"]["messages"]), int(account["stats"].get("messages_remaining", 0))
        except (NtfyError, OSError, ValueError, LookupError, TypeError, http.client.HTTPException):
            return None

    def messages(self, since: str, suffixes: list[str], wait: bool) -> Iterator[dict[str, Any]]:
        """What was published after `since`, and with `wait` what follows, until the server goes."""
        names = ",".join(self.name + suffix for suffix in suffixes)
        url = f"{self.server}/{names}/json?since={urllib.parse.quote(since)}{'' if wait else '&poll=1'}"
        with self._open(url, None, self._authorized(), _SILENCE if wait else _SECONDS) as stream:
            try:
                while line := stream.readline(_LONGEST_LINE):
                    if isinstance(event := json.loads(line), dict):
                        yield event
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise _failure(error) from None
