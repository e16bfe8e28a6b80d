"""Results on stdout and errors on stderr, as JSON or in words."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from agent_mail.base.errors import MailError
from agent_mail.base.text import render
from agent_mail.system import streams

# How long a pipe's reader may take over the output before it is trusted to read it.
_READER_SECONDS = 1.5

# What words this call's result and its error for a person, or None for JSON.
_wording: tuple[Callable[[object], str], Callable[[MailError], str]] | None = None


def use_json() -> None:
    global _wording
    _wording = None


def use_text(result: Callable[[object], str], error: Callable[[MailError], str]) -> None:
    global _wording
    _wording = result, error


def is_text() -> bool:
    return _wording is not None


def _as_json(document: object, descriptor: int) -> str:
    """One line for a program, so that `head` or `tail` cannot cut mail that counts as read."""
    return render(document, 2 if os.isatty(descriptor) else None) + "\n"


def require_stdout() -> None:
    """Refuse before any change. The next file opened would otherwise become stdout."""
    if sys.stdout is None:
        raise MailError("output_failed", "stdout is closed, so nothing was done. Run it with stdout open.")


def write(text: str) -> None:
    require_stdout()
    try:
        streams.write(1, text.encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise MailError("output_failed", f"Could not write to stdout ({error.strerror}).") from None


def emit(document: object, changed: bool = False) -> None:
    """`changed` says that the command has already committed something."""
    try:
        write(_wording[0](document) if _wording else _as_json(document, 1))
    except MailError as error:
        if not changed:
            raise
        raise MailError(error.code, f"{error.message} The change was made.", changed=True) from None


def require_taken() -> None:
    if streams.was_left_unread(1, _READER_SECONDS):
        raise MailError(
            "output_failed", "The reader of stdout left without taking the output, so the mail stays unread."
        )


def emit_error(error: MailError) -> None:
    streams.tell(_wording[1](error) if _wording else _as_json(error.document(), 2))
