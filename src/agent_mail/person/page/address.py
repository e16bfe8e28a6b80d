"""The page's address: keeping it, opening it in a browser, and telling which requests come from it.

Its port is kept between runs, since the browser keeps drafts under it.

Its secret is kept only on request: once the server has stopped, an open tab sends it to whatever takes the port.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from agent_mail.base import environment
from agent_mail.base.errors import MailError
from agent_mail.base.text import shown
from agent_mail.mailbox import Mailbox

# At any port, since `ssh -L` may forward another one to ours.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Address(NamedTuple):
    port: int  # With 0, the system picks one.
    secret: str


def fresh(port: int = 0) -> Address:
    return Address(port, secrets.token_urlsafe(24))


def file_for(box: Mailbox, person: str, project: str | None) -> str:
    """In the user's own folder: others may share the mailbox's, and a remote one has none here."""
    page = json.dumps([box.remote or os.path.realpath(box.link.path), person, project])
    name = hashlib.sha256(page.encode()).hexdigest()[:16]
    return os.path.join(os.path.dirname(environment.default_mailbox()), "pages", f"{name}.json")


def load(path: str, keep_secret: bool) -> Address:
    """What was not kept, or is damaged, is made anew."""
    try:
        with open(path, "rb") as file:
            saved = Address(**json.load(file))
        has_secret = len(saved.secret) >= 32 and saved.secret.isascii()
    except (OSError, ValueError, TypeError, AttributeError):
        return fresh()
    if saved.port not in range(1, 65536):
        return fresh()
    return saved if keep_secret and has_secret else fresh(saved.port)


def save(path: str, address: Address, keep_secret: bool) -> None:
    folder = os.path.dirname(path)
    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
    # A temporary file is private from the start, and the rename leaves no half-written one.
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
        json.dump({"port": address.port, "secret": address.secret if keep_secret else ""}, file)
    os.replace(file.name, path)


def is_wanted() -> bool:
    """A person at a terminal, with a desktop. Without one, a text browser would take the terminal over."""
    has_desktop = sys.platform in ("darwin", "win32") or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return os.isatty(1) and has_desktop


@contextlib.contextmanager
def opened(url: str) -> Iterator[None]:
    """Other users can read a command line, so the browser is given a private file that leads to the address."""
    with tempfile.TemporaryDirectory(prefix="agent-mail-") as folder:
        file = Path(folder, "open.html")
        file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">', encoding="utf-8")
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        yield


def _name_in(address: str) -> str | None:
    """The host's name in `name`, `name:port` or a whole address, as a browser would send it."""
    try:
        name = urlsplit(address if "://" in address else f"//{address}").hostname
        return name and name.encode("idna").decode()
    except ValueError:
        return None


def proxy_name(typed: str) -> str:
    """A value of --allow-host."""
    name = _name_in(typed.strip())
    if not name or not all(char.isalnum() or char in ".-_:" for char in name):
        raise MailError("invalid_value", f"--allow-host takes one name, such as mail.example.org, not {shown(typed)}.")
    return name


def is_own_host(host: str, proxies: Collection[str]) -> bool:
    return _name_in(host) in (*_LOOPBACK, *proxies)


def is_own_origin(origin: str, host: str, proxies: Collection[str]) -> bool:
    """A proxy may put our address into `Host`, and then only `Origin` has its name."""
    return origin == f"http://{host}" or _name_in(origin) in proxies
