"""What `run` keeps on this machine for each agent: a log of its turns, and what it must know after a restart."""

from __future__ import annotations

import json
import os
import zlib
from typing import TypedDict

from agent_mail.model.errors import MailError

# With the one before it, a log takes twice this at most.
_LOG_BYTES = 4 << 20


class Memory(TypedDict, total=False):
    place: str  # The harness and the folder to which the conversation belongs.
    conversation: str
    is_greeted: bool
    tokens_so_far: int  # For a harness that reports the whole conversation's.
    spent_on: str | None  # The task that `spent` was counted for, "" for none, and None if there was no budget.
    spent: float
    questions: dict[str, str]  # What `run` has asked a person in the agent's name: the id, by its cause.


def folder_for(mailbox: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.join(os.path.expanduser("~"), ".local", "state")
    return os.path.join(os.path.abspath(state), "agent-mail", f"{zlib.crc32(os.fsencode(mailbox)):08x}")


class Files:
    def __init__(self, mailbox: str, agent: str) -> None:
        self.folder = os.path.join(folder_for(mailbox), agent.replace(":", "_"))
        self.log = os.path.join(self.folder, "turns.log")
        self._path = os.path.join(self.folder, "memory.json")
        self.memory: Memory = {}
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            if os.path.exists(self._path):
                with open(self._path, encoding="utf-8-sig") as file:
                    self.memory.update(json.load(file))
        except (OSError, ValueError, TypeError) as error:
            message = f"`run` cannot use {self._path} ({error}). Delete it, or set XDG_STATE_HOME to another folder."
            raise MailError("invalid_setting", message) from None

    def save(self) -> None:
        with open(f"{self._path}.new", "w", encoding="utf-8") as file:
            json.dump(self.memory, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(f"{self._path}.new", self._path)

    def note_process(self, name: str) -> None:
        """Apart from the memory, since it need not outlast a reboot and must not delay a turn."""
        with open(os.path.join(self.folder, "process"), "w", encoding="utf-8") as file:
            file.write(name)

    def last_process(self) -> str:
        try:
            with open(os.path.join(self.folder, "process"), encoding="utf-8", errors="replace") as file:
                return file.read()
        except FileNotFoundError:
            return ""

    def add_to_log(self, output: bytes) -> None:
        """A log that cannot be written must not fail the turn."""
        try:
            with open(self.log, "ab") as file:
                file.write(output)
                is_full = file.tell() > _LOG_BYTES
            if is_full:
                os.replace(self.log, f"{self.log}.1")
        except OSError:
            pass
