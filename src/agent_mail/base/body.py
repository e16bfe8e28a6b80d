"""Reading a message body from a file or stdin."""

from __future__ import annotations

import io
import json
import sys

from agent_mail.base import limits
from agent_mail.base.errors import MailError
from agent_mail.base.limits import MAX_BODY
from agent_mail.base.text import shown

_PIPE_IT = "Pipe the body in, or give --body TEXT."


def _bad_encoding(label: str, cause: str) -> MailError:
    return MailError("bad_encoding", f"{label} {cause}. Save it as UTF-8.")


def _decode(label: str, file: io.BufferedReader) -> str:
    """One character past the limit at most, so that an endless input is refused too."""
    start = file.peek(4)[:4]
    encoding = json.detect_encoding(start)  # It goes by the byte-order mark. Windows PowerShell saves UTF-16 with one.
    if encoding not in ("utf-8", "utf-8-sig", "utf-16"):
        raise _bad_encoding(label, "is binary, UTF-32, or UTF-16 with no byte-order mark")
    try:
        with io.TextIOWrapper(file, encoding, errors="surrogateescape") as reader:
            text = reader.read(MAX_BODY + 1)
        text.encode()  # Fails at the first byte that was not text.
    except UnicodeDecodeError:
        raise _bad_encoding(label, "is not valid UTF-16") from None
    except UnicodeEncodeError as error:
        line = error.object.count("\n", 0, error.start) + 1
        raise _bad_encoding(label, f"is not valid text at line {line}; it may be in a legacy code page") from None
    if start and not text:
        raise MailError("bad_encoding", f"{label} holds a byte-order mark and no text. Write the body into it.")
    return text


def read(path: str) -> str:
    """The text of a file, or of stdin for `-`."""
    from_stdin = path == "-"
    label = "stdin" if from_stdin else f"--body-file {shown(path)}"
    if from_stdin and sys.stdin is None:
        raise MailError("no_input", f"stdin is closed. {_PIPE_IT}")
    try:
        with open(0 if from_stdin else path, "rb", closefd=not from_stdin) as file:
            if file.isatty():
                raise MailError("no_input", f"{label} is a terminal. {_PIPE_IT}")
            text = _decode(label, file)
    except OSError as error:
        raise MailError("missing_file", f"Cannot read {label}: {error.strerror}. Check the path.") from None
    if from_stdin and not text:
        raise MailError("no_input", f"stdin is empty. {_PIPE_IT}")
    return limits.body(label, text)
