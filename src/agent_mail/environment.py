"""What the caller's environment says: which mailbox, which identity, which conversation."""

from __future__ import annotations

import os

from agent_mail.errors import MailError, explain

_CONVERSATION_VARIABLES = {
    "claude": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_THREAD_ID",
    "cursor": "CURSOR_CONVERSATION_ID",
}


def default_mailbox() -> str:
    return os.path.join(os.path.expanduser("~"), ".agent-mail", "mail.db")


def mailbox() -> str:
    path = os.environ.get("AGENT_MAIL_DB") or default_mailbox()
    try:
        # Tidying `link/..` as text would name another file than the one the system opens.
        return os.path.realpath(path) if ".." in path.split(os.sep) else os.path.abspath(path)
    except OSError:
        raise MailError(
            "mailbox_unavailable",
            f"Mailbox {path} is relative to a working directory that is gone. Make AGENT_MAIL_DB absolute.",
        ) from None


def explain_here(error: Exception) -> MailError:
    try:
        return explain(error, mailbox())
    except MailError as unlocated:
        return error if isinstance(error, MailError) else unlocated


def identity() -> str | None:
    return os.environ.get("AGENT_MAIL_ID") or None


def conversations() -> list[str]:
    """The harness conversations that this shell runs under; several when harnesses are nested."""
    return [
        conversation_key(harness, os.environ[variable])
        for harness, variable in _CONVERSATION_VARIABLES.items()
        if os.environ.get(variable)
    ]


def watched_conversation() -> str | None:
    """The conversation whose start hook has promised to keep a watch for it."""
    return os.environ.get("AGENT_MAIL_WATCHED")


def conversation_key(harness: str, conversation: str) -> str:
    return f"{harness}:{conversation}".encode(errors="backslashreplace").decode()


def command(*words: str) -> str:
    """A command to print. The npm shim sets the variable when `agent-mail` is not on the PATH."""
    return " ".join((os.environ.get("AGENT_MAIL_COMMAND") or "agent-mail", *words))
