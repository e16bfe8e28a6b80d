"""Results on stdout and errors on stderr, as JSON or in words."""

from __future__ import annotations

import os
import sys

from agent_mail.model.errors import MailError
from agent_mail.model.text import render
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# How long a pipe's reader may take over the output before it is trusted to read it.
_READER_SECONDS = 1.5

# The name of the form in `text.FORMS` that words this call's result, or None for JSON.
_form: str | None = None


def use_text(form: str | None) -> None:
    global _form
    _form = form


def is_text() -> bool:
    return _form is not None


def _as_json(document: object, descriptor: int) -> str:
    """One line for a program, so that `head` or `tail` cannot cut mail that counts as read."""
    return render(document, 2 if os.isatty(descriptor) else None) + "\n"


def _rendered(document: object) -> str:
    if _form is None:
        return _as_json(document, 1)
    from agent_mail.console import text
    from agent_mail.console.text import page
    from agent_mail.system import clock

    return text.result(page.for_stream(1), _form, document, clock.now())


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
        write(_rendered(document))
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
    if _form is None:
        streams.tell(_as_json(error.document(), 2))
        return
    from agent_mail.console import text
    from agent_mail.console.text import page

    streams.tell(text.error(page.for_stream(2), error))


def pick(rows: Sequence[Mapping[str, object]], fields: list[str] | None) -> Sequence[Mapping[str, object]]:
    """The rows with only the keys that `--fields` names, if it was given."""
    if not fields:
        return rows
    return [{name: row[name] for name in fields if name in row} for row in rows]
