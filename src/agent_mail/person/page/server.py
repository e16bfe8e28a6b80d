"""`view --web`: the page and its calls, on loopback, for whoever has the secret in the printed address."""

from __future__ import annotations

import contextlib
import hmac
import json
import pkgutil
import re
import secrets
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from typing import get_args

from agent_mail.base import operation, output
from agent_mail.base.arguments import TASK_FACTS
from agent_mail.base.errors import MailError
from agent_mail.base.records import Json, Notice, OpenState
from agent_mail.base.text import render
from agent_mail.mailbox import Mailbox
from agent_mail.person import timeline
from agent_mail.person.inbox import pulse, raise_alerts
from agent_mail.person.page import address
from agent_mail.person.page.address import Address
from agent_mail.team.states import STATES
from agent_mail.work.obligations import ASKER_LOOKS, CHECK_LOOKS, TASK_LOOKS

_LONGEST_QUEUE_SECONDS = 45
# The page has no lists of states of its own.
_WORDS = {
    "agents": {name: {"label": each.label, "tone": each.tone} for name, each in STATES.items()},
    "tasks": {name: {**vars(look), "is_open": name in get_args(OpenState)} for name, look in TASK_LOOKS.items()},
    "checks": {name: vars(look) for name, look in CHECK_LOOKS.items()},
    "periods": timeline.KINDS,
    "askers": {name: vars(look) for name, look in ASKER_LOOKS.items()},
    "facts": TASK_FACTS,
}
_FILE = re.compile(r"(?:views/)?[a-z]+\.(html|css|js)")
_KINDS = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MOST_BYTES = 8 << 20
_ALERT_SECONDS = 5


class _Lane:
    """A `Mailbox` serves one thread at a time."""

    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def turn(self) -> Iterator[Mailbox]:
        if not self._lock.acquire(timeout=_LONGEST_QUEUE_SECONDS):
            raise MailError("mailbox_locked", "The mailbox is still busy with an earlier call. Nothing was changed.")
        try:
            self._box.require_file()
            yield self._box
        finally:
            self._lock.release()


class Routes:
    def __init__(self, box: Mailbox, person: str, project: str | None, start: str) -> None:
        self.person = person
        self.project = project
        self._start = start  # A tab never sends this, so whatever takes the port next cannot pass for us.
        # A long search must not delay an answer, and neither may make the server look lost.
        self._main, self._slow, self._pulse = _Lane(box), _Lane(Mailbox()), _Lane(Mailbox())

    def call(self, route: str, given: Json) -> object:
        if route == "pulse":
            with self._pulse.turn() as box:
                return {
                    **box.call(pulse),
                    "person": self.person,
                    "project": self.project,
                    "start": self._start,
                    "words": _WORDS,
                }
        row = operation.find_operation(route)
        # The page confirms no lease, so it reads only through calls that hand nothing over.
        if row is None or "page" not in row.callers or row.retry == "leased":
            raise MailError("usage", "The page has no such action.")
        # `pause` has no actor, but records a `person`.
        given = given | {name: self.person for name in (row.actor, "person") if name and name in row.parameters}
        row.checked(given)
        lane = self._slow if row.pace == "slow" else self._main
        with lane.turn() as box:
            return box.run(row, given)

    def raise_alerts(self) -> None:
        with self._main.turn() as box:
            box.call(raise_alerts)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would let another program share the port.
    request_queue_size = 64

    def __init__(self, wanted: Address, routes: Routes, proxies: Sequence[str]) -> None:
        super().__init__(("127.0.0.1", wanted.port), _Handler)
        self.address = Address(self.server_address[1], wanted.secret)
        self.routes = routes
        self.proxies = proxies

    def handle_error(self, *_: object) -> None:
        """A browser that goes in mid-answer is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def log_message(self, *_: object) -> None:
        """The address holds the secret."""

    def _send(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _refusal(self, secret: str) -> str | None:
        host, origin, proxies = self.headers["Host"] or "", self.headers["Origin"], self.server.proxies
        if not hmac.compare_digest(secret.encode(errors="replace"), f"{self.server.address.secret}/".encode()):
            return "Each start of `agent-mail view --web` has a new address. Open the whole one that it printed last."
        # A browser names no origin when it loads the page itself.
        is_ours = self.command == "GET" if origin is None else address.is_own_origin(origin, host, proxies)
        if not (is_ours and address.is_own_host(host, proxies)):
            return "This request came by another name. Behind a proxy, run `agent-mail view --web --allow-host NAME`."
        return None

    def _admitted(self) -> str | None:
        """The path after the secret, or None once the request has been refused."""
        secret, slash, rest = self.path.partition("?")[0].removeprefix("/").partition("/")
        if refusal := self._refusal(secret + slash):
            self._send(403, "text/plain", f"{refusal}\n".encode())
            return None
        return rest

    def do_GET(self) -> None:
        if (name := self._admitted()) is None:
            return
        content = None
        if file := _FILE.fullmatch(name or "index.html"):
            with contextlib.suppress(OSError):
                content = pkgutil.get_data("agent_mail.person.page", f"files/{file[0]}")
        if file and content:
            self._send(200, _KINDS[file[1]], content)
        else:
            self._send(404, "text/plain", b"Not found.\n")

    def _given(self) -> Json:
        try:
            length = int(self.headers["Content-Length"] or "")
            given = json.loads(self.rfile.read(length)) if 0 <= length <= _MOST_BYTES else None
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise MailError("bad_request", "The request must be a JSON object of at most 8 MiB.")
        return given

    def do_POST(self) -> None:
        if (route := self._admitted()) is None:
            return
        try:
            result = self.server.routes.call(route, self._given())
        except MailError as error:
            self._send(400, "application/json", render(error.document()).encode())
        else:
            self._send(200, "application/json", render({"result": result}).encode())


def _raise_alerts(routes: Routes) -> None:
    """The server alerts people whether or not a page is open."""
    while True:
        time.sleep(_ALERT_SECONDS)
        with contextlib.suppress(MailError):  # A page that asks is told.
            routes.raise_alerts()


def _listen(
    bind: Callable[[Address], _Server], file: str, port: int | None, keep_secret: bool, new_secret: bool
) -> tuple[_Server, list[Notice]]:
    """On the port of the last run where that can be had. The notices say if this one will not last."""
    wanted = address.load(file, keep_secret and not new_secret)
    try:
        server = bind(Address(port or wanted.port, wanted.secret))
    except OSError as error:
        if port or not wanted.port:
            message = f"Port {port or 0} cannot be used ({error.strerror}). Leave --port out."
            raise MailError("port_unavailable", message) from None
        # An open tab sends the old secret to whatever has that port now.
        server = bind(address.fresh())
        if not new_secret:
            message = f"The usual port, {wanted.port}, is taken, so this run has another, without your drafts."
            return server, [{"code": "address_not_kept", "message": f"{message} --new-secret picks one to keep."}]
    try:
        address.save(file, server.address, keep_secret)
    except OSError as error:
        message = f"{file} cannot be written ({error.strerror}), so this port and its drafts last for this run only."
        return server, [{"code": "address_not_kept", "message": message}]
    return server, []


def serve(
    box: Mailbox,
    person: str,
    project: str | None,
    *,
    port: int | None,
    keep_secret: bool,
    new_secret: bool,
    proxies: Sequence[str],
) -> None:
    proxies = [address.proxy_name(name) for name in proxies]
    box.snapshot(project=project)  # A mailbox that cannot be used is an error here, not an empty page.
    routes = Routes(box, person, project, start="" if keep_secret else secrets.token_hex(16))
    file = address.file_for(box, person, project)
    server, notices = _listen(lambda wanted: _Server(wanted, routes, proxies), file, port, keep_secret, new_secret)
    url = f"http://127.0.0.1:{server.address.port}/{server.address.secret}/"
    with server, address.opened(url) if address.is_wanted() else contextlib.nullcontext():
        started: Json = {"url": url}
        if notices:
            started["notices"] = notices
        output.write(render(started) + "\n")
        threading.Thread(target=_raise_alerts, args=(routes,), daemon=True).start()
        server.serve_forever()
