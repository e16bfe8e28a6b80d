"""The page's address. Its port is kept between runs, since the browser keeps drafts under it.

Its secret is kept only on request: once the server has stopped, an open tab sends it to whatever takes the port.
"""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import tempfile
from typing import NamedTuple

from agent_mail import environment
from agent_mail.mailbox import Mailbox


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
