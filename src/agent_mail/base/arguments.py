"""The arguments and the result keys that several commands share, and reading their values."""

from __future__ import annotations

import io
import json
import os
import sys

from agent_mail.base import limits
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg
from agent_mail.base.text import cut, shown

_PIPE_IT = "Pipe the body in, or give --body TEXT."


def whole_number(label: str, word: str) -> int:
    try:
        return int(word)
    except ValueError:
        raise MailError("usage", f"{label} takes a whole number, not {shown(word)}.") from None


def number(label: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise MailError("usage", f"{label} takes a number, not {shown(word)}.") from None


def trimmed(_label: str, word: str) -> str:
    return word.strip()


def _existing_path(label: str, word: str) -> str:
    if not os.path.exists(word):
        raise MailError("missing_file", f"{label} {shown(word)} does not exist. For a URL or a label use --refs.")
    return os.path.abspath(word)


def json_strings(label: str, word: str) -> list[str]:
    try:
        found = json.loads(limits.body(label, word))
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, list) or not all(isinstance(each, str) for each in found):
        message = f"""{label} takes a JSON array of strings, such as '["a","b"]', not {shown(word)}."""
        raise MailError("invalid_value", message)
    return found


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
            text = reader.read(limits.MAX_BODY + 1)
        text.encode()  # Fails at the first byte that was not text.
    except UnicodeDecodeError:
        raise _bad_encoding(label, "is not valid UTF-16") from None
    except UnicodeEncodeError as error:
        line = error.object.count("\n", 0, error.start) + 1
        raise _bad_encoding(label, f"is not valid text at line {line}; it may be in a legacy code page") from None
    if start and not text:
        raise MailError("bad_encoding", f"{label} holds a byte-order mark and no text. Write the body into it.")
    return text


def read_body(path: str) -> str:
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


def fields(keys: str) -> Arg:
    def check(label: str, word: str) -> list[str]:
        wanted = [key.strip() for key in word.split(",") if key.strip()]
        if unknown := [cut(key, 80) for key in wanted if key not in keys.split()]:
            valid = ", ".join(keys.split())
            raise MailError("unknown_fields", f"Unknown {label}: {', '.join(unknown)}. Valid: {valid}.")
        return wanted

    return Arg("--fields", check, "a,b", "Comma-separated keys to keep, in that order.", own=True)


def limit(default: int, detail: str = "") -> Arg:
    detail = f"At most this many; {default} by default. {detail}".strip()
    return Arg("--limit", limits.count, f"default {default}", detail, read=whole_number, default=default)


def timeout(own: bool) -> Arg:
    detail = f"How long to wait: {limits.WAIT_SECONDS} by default, and less in a harness that ends a command sooner."
    return Arg("--timeout", limits.seconds, "SECONDS", f"{detail} Implies --wait.", read=number, own=own)


MESSAGE = "id sender recipient subject body refs reply_to type created read_at acked_at"
RECEIPT = "id sender recipient subject type created"
# The fields of a task that go wherever it is shown, under the same key, each with its name for a person.
TASK_FACTS = {
    "paths": "Paths", "job": "Part of", "refusals": "Refusals", "result": "Result",
    "turns": "Turns", "tokens": "Tokens", "cost": "Cost",
}  # fmt: skip

_WHO = "Your identity. By default AGENT_MAIL_ID, else the name of your conversation."
YOU = Arg("agent", limits.identity, "you", _WHO, is_caller=True)
FROM = Arg("--from", limits.identity, "you", _WHO, dest="sender", is_caller=True)
AGENT = Arg("agent", limits.identity)
ID = Arg("id", limits.message_id, "ID", "A message id, or a unique prefix of 8 or more characters.")
NOTE = Arg("--note", limits.line, "TEXT", "A remark to store with it; 1,000 characters at most.")
PROJECT = Arg("--project", limits.project, "only this project", is_filter=True)
THEN_WAIT = (
    Arg(
        "--wait",
        limits.switch,
        "then receive --wait",
        "Then waits for any mail, and prints as `receive` does, plus `id`, and for a task `task` and `state`.",
        own=True,
    ),
    timeout(own=True),
)
CONTENT = (
    Arg(
        "--body",
        limits.body,
        "TEXT",
        "The text, 1 MiB at most. `-` reads stdin. Inside double quotes a shell runs `backticks` and $(...), "
        "so give such text as --body - <<'EOF', with the quotes.",
    ),
    Arg(
        "--body-file",
        limits.body,
        "PATH, or - for stdin",
        "A file in UTF-8, or UTF-16 with a byte-order mark. `-` reads stdin.",
        dest="body",
        read=lambda _label, path: read_body(path),
    ),
    Arg(
        "--ref",
        limits.refs,
        "PATH; repeats",
        "A path that exists, stored absolute. Repeats, 100 times at most.",
        dest="refs",
        read=_existing_path,
    ),
    Arg(
        "--key",
        limits.word,
        "makes a retry safe",
        "A name for this message. A retry with the same key stores nothing and prints the first receipt.",
    ),
    Arg("--cc", limits.copied, "quiet copies", "A comma list. They get quiet copies, of the replies too."),
)
ENDED_TURNS = "The agents whose turn under `run` this call has ended."
RECEIPT_SOMETIMES = {
    "reachable": "False, when your own watch has returned or was killed: nothing wakes you.",
    "reachable_means": "With reachable: the same in words.",
    "next": "With reachable: the command that makes you reachable.",
    "obligation": "For a question: blocks, default_action, delegate, state, return_seconds, ladder, "
    "and the recipient's watch_state.",
    "ended_turns": ENDED_TURNS,
    "duplicate": "True for a retry with the same --key.",
    "unreachable": "For a question: the person it would end at, if no phone, notify command or watch alerts them. "
    "A phone counts only while something runs to push to it.",
    "waits_for": "For a task that is waiting: the tasks that it waits for.",
    "unread": "How much mail waits for you.",
    "unread_means": "With unread, in a harness: the same in words.",
    "copies": "For a list, a wildcard or --cc: each id and recipient.",
    "notices": "Facts about mail that was sent all the same, each a code and a message: unknown_recipient (with "
    "did_you_mean), recipient_stale, recipient_idle, recipient_left, recipient_gone, recipient_behind, "
    "recipient_paused, skipped_recipients, other_projects, sent_to_self, "
    "unknown_parent, long_exchange, many_questions, person_unreachable, path_overlap, with_task, mailbox_path.",
}
