"""The harness process that runs this hook, and whether a hook can wake it."""

from __future__ import annotations

import os
import shutil

from agent_mail.harness.event import Call
from agent_mail.system import children, process

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")


def lineage(call: Call) -> list[int]:
    """This hook's ancestors, up to the harness: a shell in between would outlive it."""
    named = os.environ.get("CLAUDE_PID", "")
    if call.harness == "claude" and named.isdigit():
        return [int(named)]
    found = [os.getppid()]
    while True:
        parent, words = process.inspect(found[-1])
        if parent <= 1 or not words or os.path.basename(words[0]).lstrip("-") not in _SHELLS:
            return found
        found.append(parent)


def _command_line(call: Call) -> list[str]:
    return process.inspect(lineage(call)[-1])[1]


def _codex_queue(call: Call, *words: str) -> bool:
    """Prefers the very program that is running the conversation."""
    running = [word for word in _command_line(call)[:1] if os.path.basename(word) == "codex"]
    program = shutil.which(running[0] if running else "codex")
    return program is not None and children.succeeds([program, "queue", *words], b"", 5)


def can_wake(call: Call) -> bool:
    """False for a one-shot run, which has no idle time and would only wait for its hooks to end."""
    if call.harness == "claude":
        headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
        return not headless or any(word.startswith("--input-format") for word in _command_line(call))
    if call.harness != "codex" or "exec" in _command_line(call):
        return False
    # A release without `queue` takes that word for a prompt, and fails only on the flag.
    return _codex_queue(call, "--thread=probe", "--help")


def shares_environment(call: Call) -> bool:
    """Codex's background server runs every conversation with the variables of the one that started it."""
    return call.harness == "codex" and "--managed-daemon" in _command_line(call)


def wake_codex(call: Call, text: str) -> bool:
    return _codex_queue(call, "--thread", call.conversation, "--message", text)
