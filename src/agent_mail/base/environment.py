"""What the environment says: which mailbox, and what kind of caller this is."""

from __future__ import annotations

import os
import sys

from agent_mail.base.errors import MailError, explain
from agent_mail.base.limits import DEFAULT_INTERVALS
from agent_mail.base.text import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Caller

PUSH_TOKEN = "AGENT_MAIL_NTFY_TOKEN"


class Shell:
    """How a command knows that a harness ran it. It is here so that everyday commands load no adapter.

    `variable` holds the conversation's id if `is_id`. `wait_seconds` is under the harness's limit for a command.
    """

    def __init__(self, variable: str, wait_seconds: int, is_id: bool = True, marker: str = "") -> None:
        self.variable = variable
        self.wait_seconds = wait_seconds
        self.is_id = is_id
        self.marker = marker or variable


# Each has a module of the same name, with an `ADAPTER`.
HARNESSES = {
    "claude": Shell("CLAUDE_CODE_SESSION_ID", 100, marker="CLAUDECODE"),
    "codex": Shell("CODEX_THREAD_ID", 9),
    "gemini": Shell("GEMINI_CLI", 100, is_id=False),
    "cursor": Shell("CURSOR_CONVERSATION_ID", 25, marker="CURSOR_AGENT"),
    "copilot": Shell("COPILOT_AGENT_SESSION_ID", 25, marker="COPILOT_CLI"),
    "opencode": Shell("AGENT_MAIL_OPENCODE_SESSION", 100, marker="OPENCODE"),
    "pi": Shell("AGENT_MAIL_PI_SESSION", 100, marker="PI_CODING_AGENT"),
}


def conversation_key(harness: str, conversation: str) -> str:
    return "".join(filter(str.isprintable, f"{harness}:{conversation}"[:300]))


def shells() -> dict[str, Shell]:
    """The harnesses that this process runs under; several when they are nested."""
    return {
        name: shell
        for name, shell in HARNESSES.items()
        if os.environ.get(shell.variable) or os.environ.get(shell.marker)
    }


def conversations() -> list[str]:
    """Their conversations. For a harness that gives no id, `@` and each ancestor process, the nearest first."""
    if turn := os.environ.get("AGENT_MAIL_TURN"):
        return [turn]  # `run` is the conversation, whatever it has started.
    found = {name: shell for name, shell in shells().items() if os.environ.get(shell.variable)}
    keys = [conversation_key(name, os.environ[shell.variable]) for name, shell in found.items() if shell.is_id]
    if len(keys) < len(found):
        from agent_mail.system import process

        keys += [f"@{process.name(pid)}" for pid in process.ancestors()]
    return keys


def default_mailbox() -> str:
    return os.path.join(os.path.expanduser("~"), ".agent-mail", "mail.db")


def absolute(path: str) -> str:
    try:
        # Tidying `link/..` as text would name another file than the one the system opens.
        return os.path.realpath(path) if ".." in path.split(os.sep) else os.path.abspath(path)
    except OSError:
        message = f"Mailbox {path} is relative to a working directory that is gone. Make AGENT_MAIL_DB absolute."
        raise MailError("mailbox_unavailable", message) from None


def mailbox() -> str:
    return absolute(os.environ.get("AGENT_MAIL_DB") or default_mailbox())


def remote() -> str | None:
    address = os.environ.get("AGENT_MAIL_REMOTE") or None
    if address and os.environ.get("AGENT_MAIL_DB"):
        raise MailError("conflict", "AGENT_MAIL_REMOTE and AGENT_MAIL_DB name two mailboxes. Unset one of them.")
    return address


def explain_here(error: Exception) -> MailError:
    try:
        return explain(error, os.environ.get("AGENT_MAIL_REMOTE") or mailbox())
    except MailError as unlocated:
        return error if isinstance(error, MailError) else unlocated


def identity() -> str | None:
    # `set AGENT_MAIL_ID=web:api && ...` on Windows puts the space into the value.
    return os.environ.get("AGENT_MAIL_ID", "").strip(" ") or None


def prefers_text(by_default: bool) -> bool:
    setting = os.environ.get("AGENT_MAIL_FORMAT", "").strip().lower()
    if setting not in ("", "json", "text"):
        raise MailError("invalid_setting", f"AGENT_MAIL_FORMAT is {shown(setting)}. Set it to text or json.")
    return setting == "text" if setting else by_default


def is_model_in_run() -> bool:
    return bool(os.environ.get("AGENT_MAIL_TURN_IN"))


def trusts_locks() -> bool:
    return os.environ.get("AGENT_MAIL_TRUST_LOCKS") == "1"


def command(*words: str) -> str:
    """A command to print. The npm shim sets the variable when `agent-mail` is not on the PATH."""
    return " ".join((os.environ.get("AGENT_MAIL_COMMAND") or "agent-mail", *words))


def caller() -> Caller:
    return {
        "command": command(),
        "identity": identity(),
        "reader": None,
        "conversations": [],
        "intervals": os.environ.get("AGENT_MAIL_RETURN_SECONDS") or DEFAULT_INTERVALS,
        "notify": bool(os.environ.get("AGENT_MAIL_NOTIFY")),
        "spelled": os.environ.get("AGENT_MAIL_DB") or None,
    }


def push_token(mailbox_path: str) -> str | None:
    """From the variable, else from the file `ntfy-token` beside the mailbox, which must be private."""
    path = os.path.join(os.path.dirname(mailbox_path), "ntfy-token")
    token = os.environ.get(PUSH_TOKEN, "")
    if not token and os.path.exists(path):
        if sys.platform != "win32" and os.stat(path).st_mode & 0o077:
            raise MailError("invalid_setting", f"Others can read {path}. Run: chmod 600 {path}")
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            token = file.read(4096)
    token = token.strip()
    if not all("!" <= character <= "~" for character in token):
        message = "The ntfy access token must be one word of ASCII, such as tk_abc123. Save its file as UTF-8."
        raise MailError("invalid_setting", message)
    return token or None
