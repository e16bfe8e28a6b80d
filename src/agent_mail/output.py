"""Writing to stdout and stderr, unbuffered, so that a write that returned has really happened."""

from __future__ import annotations

import json
import os
import sys
import time

from agent_mail.errors import MailError

# JSON escapes what lies below U+0020. These too can drive a terminal or reorder a line.
_INVISIBLE = (*range(0x7F, 0xA0), 0x61C, 0x200E, 0x200F, *range(0x2028, 0x202F), *range(0x2066, 0x206A))


def _blob_as_text(value: bytes) -> str:
    return value.decode(errors="replace")


def render(document: object, indent: int | None = 2) -> str:
    return json.dumps(document, indent=indent, ensure_ascii=False, default=_blob_as_text)


def disarm(json_text: str) -> str:
    """The same JSON value with no character that a terminal or a reader could act on."""
    return json_text.translate({code: f"\\u{code:04x}" for code in _INVISIBLE})


def size(document: object) -> int:
    return len(_encode(render(document))) + 1


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _encode(text: str) -> bytes:
    # A path that is not valid UTF-8 holds lone surrogates; escaped, they are valid JSON.
    return text.encode("utf-8", "backslashreplace")


def _write(descriptor: int, text: str) -> None:
    if sys.platform == "win32" and os.isatty(descriptor):
        # A console takes wide characters, whatever its code page.
        stream = sys.stdout if descriptor == 1 else sys.stderr
        stream.write(_encode(text).decode())
        stream.flush()
        return
    left = memoryview(_encode(text))
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            time.sleep(0.005)


def require_stdout() -> None:
    """Refuse before any change. The next file opened would otherwise become stdout."""
    if sys.stdout is None:
        raise MailError("output_failed", "stdout is closed, so nothing was done. Run it with stdout open.")


def write(text: str) -> None:
    require_stdout()
    try:
        _write(1, text)
    except OSError as error:
        raise MailError("output_failed", f"Could not write to stdout ({error.strerror}).") from None


def write_stderr(text: str) -> None:
    try:
        if sys.stderr is not None:
            _write(2, text)
    except OSError:
        pass  # The exit status is all that is left to tell with.


def emit(document: object, changed: bool = False) -> None:
    """Print the result. `changed` says that the command has already committed something."""
    text = render(document) + "\n"
    try:
        write(disarm(text) if os.isatty(1) else text)
    except MailError as error:
        if not changed:
            raise
        raise MailError(error.code, f"{error.message} The change was made.", changed=True) from None


def emit_error(error: MailError) -> None:
    write_stderr(disarm(render(error.document())) + "\n")


def pick(rows: list[dict[str, object]], fields: list[str] | None) -> list[dict[str, object]]:
    if not fields:
        return rows
    return [{name: row[name] for name in fields if name in row} for row in rows]
