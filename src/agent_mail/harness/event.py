"""One hook call: its arguments, and the event on stdin."""

from __future__ import annotations

import json
import os

from agent_mail import environment, names
from agent_mail.errors import MailError
from agent_mail.harness.formats import EVENTS
from agent_mail.system import fifo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _read_event() -> dict[str, Any]:
    raw = bytearray()
    try:
        # Bounded in time and size: a harness that leaves stdin open must not be kept waiting.
        while not os.isatty(0) and len(raw) < 1 << 26 and fifo.is_readable(0, 1.0):
            chunk = os.read(0, 1 << 20)
            if not chunk:
                break
            raw += chunk
        event = json.loads(raw.decode(errors="replace").lstrip("\ufeff"))
    except (OSError, ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
        raise MailError("usage", "stdin holds no hook event: expected a JSON object with hook_event_name.")
    return event


class Call:
    """Filled in step by step, so that a failure can still be answered in the right format."""

    def __init__(self, words: list[str]) -> None:
        self._words = words
        self.harness = next((word for word in words if word in EVENTS), "")
        self.is_watch = "--watch" in words
        self.is_watched = "--watched" in words
        self.event: dict[str, Any] = {}
        self.name = ""
        self.kind: str | None = None
        self.agent: str | None = None
        self.conversation = ""

    def read(self) -> None:
        self.event = event = _read_event()
        self.name = event["hook_event_name"]
        self.agent = self._given_identity() or environment.identity()
        if self.agent is not None and not names.is_identity(self.agent):
            raise MailError("invalid_identity", f"{self.agent[:80]!r} is no identity. Write project:name.")
        self.conversation = str(event.get("conversation_id") or event.get("session_id") or self.agent or "")
        # Cursor runs Claude Code's hooks as well as its own, and a subagent is not the addressee.
        if not (self.harness == "claude" and "cursor_version" in event) and not event.get("agent_id"):
            self.kind = EVENTS[self.harness].get(self.name)
        # Gemini CLI announces an automatic compression before every request, needed or not.
        if self.name == "PreCompress" and event.get("trigger") != "manual":
            self.kind = None

    @property
    def key(self) -> str:
        return environment.conversation_key(self.harness, self.conversation)

    @property
    def retires_waiter(self) -> bool:
        """Codex would hold a wake until the turn is over, and by then it is stale."""
        return self.harness == "codex"

    def _given_identity(self) -> str | None:
        left = [word for word in self._words if word not in (self.harness, "--watch", "--watched")]
        if self.harness and not left:
            return None
        if self.harness and len(left) == 2 and left[0] == "--as":
            return left[1]
        if self.harness and len(left) == 1 and left[0].startswith("--as="):
            return left[0][5:]
        raise MailError("usage", f"Bad arguments {self._words!r:.200}. Usage: hook {'|'.join(EVENTS)} [--as ID]")
