"""What `run` keeps on this machine for each agent: a log of its turns. 0.8.0 kept its state beside that."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from typing import Any

from agent_mail.base.errors import MailError

# With the one before it, a log takes twice this at most.
_LOG_BYTES = 4 << 20


class Files:
    def __init__(self, mailbox: str, agent: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.join(os.path.expanduser("~"), ".local", "state")
        of_mailbox = f"{zlib.crc32(os.fsencode(mailbox)):08x}"
        self.folder = os.path.join(os.path.abspath(state), "agent-mail", of_mailbox, agent.replace(":", "_"))
        self.log = os.path.join(self.folder, "turns.log")
        self._old_memory = os.path.join(self.folder, "memory.json")
        self._old_process = os.path.join(self.folder, "process")

    def make_folder(self) -> None:
        os.makedirs(self.folder, 0o700, exist_ok=True)

    def add_to_log(self, output: bytes) -> None:
        """A log that cannot be written must not fail the turn."""
        with contextlib.suppress(OSError):
            with open(self.log, "ab") as file:
                file.write(output)
                is_full = file.tell() > _LOG_BYTES
            if is_full:
                os.replace(self.log, f"{self.log}.1")

    def old_memory(self) -> dict[str, Any]:
        try:
            with open(self._old_memory, encoding="utf-8-sig") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise MailError("invalid_setting", f"`run` cannot read {self._old_memory} ({error}). Delete it.") from None

    def old_process(self) -> str | None:
        try:
            with open(self._old_process, encoding="utf-8", errors="replace") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def delete_old_state(self) -> None:
        for path in (self._old_memory, self._old_process):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
