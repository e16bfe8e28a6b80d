"""One hook call: its arguments, the payload on stdin, and its event in the words that all harnesses share."""

from __future__ import annotations

import json
import os

from agent_mail.base import environment, names
from agent_mail.base.errors import MailError
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import HookEvent, HookKind, Json
    from agent_mail.harness.adapters.adapter import Adapter

# `--deliver` only marks the entries that `setup` writes.
SWITCHES = ("--watch", "--watched", "--deliver", "--approve", "--remote")
_VALUES = ("--as", "--scope", "--event")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish", "cmd", "powershell", "pwsh")


def _read_payload() -> object:
    """Bounded in time and size, and done once the JSON is whole: a harness may leave stdin open."""
    raw = bytearray()
    try:
        while not os.isatty(0) and len(raw) < 1 << 26 and streams.is_readable(0, 1.0):
            if not (chunk := os.read(0, 1 << 20)):
                break
            raw += chunk
            if chunk.rstrip().endswith(b"}"):
                try:
                    return json.loads(raw.decode(errors="replace").removeprefix("\ufeff"))
                except ValueError:
                    continue
    except (OSError, RecursionError):
        pass
    return None


def nested(value: object, *path: str) -> object:
    """What lies under these keys in a harness's JSON, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def objects_in(value: object) -> list[Json]:
    """The objects in what should be an array of them."""
    if not isinstance(value, list):
        return []
    return [each for each in value if isinstance(each, dict)]


def object_from(text: str | bytes) -> Json:
    """Empty if the text is anything but an object in JSON."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def last_records(path: str) -> list[Json]:
    """Those at the end of a transcript, the newest first."""
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - (1 << 17), 0))
            lines = file.read().splitlines()
    except (OSError, ValueError):
        return []
    return [record for line in reversed(lines) if (record := object_from(line))]


def program_name(word: str) -> str:
    """The bare name of a program, from the first word of its command line on any system."""
    return word.replace("\\", "/").rpartition("/")[2].lstrip("-").lower().removesuffix(".exe")


class Call:
    """Filled in step by step, so that a failure can still be answered in the right format."""

    def __init__(self, words: list[str]) -> None:
        self._words = words
        self.harness = next((word for word in words if word in environment.HARNESSES), "")
        self.is_watch = "--watch" in words  # This is the waiting hook.
        self.is_watched = "--watched" in words  # A waiting hook runs beside this one.
        self.is_marked = "--deliver" in words
        self.approves = "--approve" in words
        self.expects_remote = "--remote" in words
        self.payload: Json = {}
        self.name = ""
        self.agent: str | None = None
        self.scope = ""
        self._lineage: list[tuple[int, list[str]]] = []

    def _values(self) -> dict[str, str]:
        usage = f"Bad arguments {self._words!r:.200}. Usage: hook {'|'.join(environment.HARNESSES)} [--as ID]"
        if not self.harness:
            raise MailError("usage", usage)
        values, left = {}, (word for word in self._words if word not in (self.harness, *SWITCHES))
        for word in left:
            flag, equals, value = word.partition("=")
            if not equals:
                value = next(left, "")
            if flag not in _VALUES or not value:
                raise MailError("usage", usage)
            values[flag] = value
        return values

    def read(self) -> None:
        """Take in the event and the arguments."""
        payload = _read_payload()
        self.payload = payload if isinstance(payload, dict) else {}
        self.name = self.text("hook_event_name")
        values = self._values()
        self.name, self.scope = values.get("--event", self.name), values.get("--scope", "")
        if not (self.name and self.payload):
            raise MailError("usage", "stdin holds no hook event: expected a JSON object with hook_event_name.")
        self.agent = values.get("--as") or environment.identity()
        if self.agent is not None and not names.is_identity(self.agent):
            raise MailError("invalid_identity", f"{self.agent[:80]!r} is no identity. Write project:name.")

    def text(self, *path: str) -> str:
        """A string from the payload, or "" if something else is there."""
        value = nested(self.payload, *path)
        return value if isinstance(value, str) else ""

    @property
    def conversation(self) -> str:
        """The harness's id for it."""
        for key in ("conversation_id", "session_id", "sessionId"):
            if self.payload.get(key):
                return str(self.payload[key])
        return self.agent or ""

    @property
    def key(self) -> str:
        """The mailbox's id for the conversation."""
        return environment.conversation_key(self.harness, self.conversation)

    def _is_go_between(self, words: list[str]) -> bool:
        if not words:
            return False
        is_launcher = {"hook", self.harness} <= set(words)
        return is_launcher or program_name(words[0]) in _SHELLS

    def lineage(self) -> list[tuple[int, list[str]]]:
        """This hook's ancestors with their command lines, up to the harness. Shells and launchers lie between."""
        from agent_mail.system import process

        if self._lineage:
            return self._lineage
        pid = os.getppid()
        for _ in range(10):
            parent, words = process.inspect(pid)
            self._lineage.append((pid, words))
            if parent <= 1 or not self._is_go_between(words):
                break
            pid = parent
        return self._lineage

    def harness_words(self) -> list[str]:
        """The harness's own command line."""
        return self.lineage()[-1][1]

    def is_piped(self) -> bool:
        """Whether the harness has read its one prompt from a pipe or a file."""
        from agent_mail.system import process

        pid, words = self.lineage()[-1]
        # Only the harness's own input tells, not that of a wrapper around the hook.
        is_harness = any(program_name(word).startswith(self.harness) for word in words)
        return is_harness and process.input_has_ended(pid)

    def folder(self) -> str:
        """The one in which the conversation works."""
        given, roots = self.text("cwd"), self.payload.get("workspace_roots")
        if not given and isinstance(roots, list):
            given = str(next(iter(roots), ""))
        return given if os.path.isdir(given) else os.getcwd()


def _whereabouts(adapter: Adapter, call: Call, box: Connection) -> HookEvent:
    """What naming a conversation needs. It is too slow to find out after every tool call."""
    from agent_mail.system import process, worktree

    repository, root = worktree.find(call.folder())
    return {
        "repository": box.located(repository),
        "worktree": box.located(root),
        "process": process.name(adapter.host(call)),
        "may_name": not (call.is_watch or adapter.is_one_shot(call)),
        "only_if_used": bool(call.scope),
    }


def event_of(adapter: Adapter, call: Call, kind: HookKind, box: Connection) -> HookEvent:
    """The event. The waiting hook outlives its turn, so its event does not say how that turn has ended."""
    event: HookEvent = {"kind": kind, "key": call.key, "agent": call.agent, "watched": call.is_watched}
    if call.is_watch or kind in ("start", "prompt"):
        event.update(_whereabouts(adapter, call, box))
    if call.is_watch:
        shows_mail = adapter.wake_carries_mail
    else:
        shows_mail = call.name not in adapter.mute_events
        if kind == "start" and call.is_watched:
            event["watched"] = adapter.waking(call) == "hook"
        elif kind == "stop" and not call.is_watched:
            event["needs_watch"] = adapter.waking(call) == "watch"
        elif kind == "failure":
            event["failure"] = adapter.failure(call)
    event["budget"] = adapter.budget if shows_mail else 0
    event.update(adapter.details(call, kind))
    if turn := os.environ.get("AGENT_MAIL_TURN"):
        # Only the end of a turn of `run` shows that its mail was read. The end of a round must not.
        event.update({"key": turn, "agent": environment.identity(), "in_run": True, "ends_round": False})
    return event
