"""Running operations on a remote mailbox, with the retries that are safe. It never falls back on a local file."""

from __future__ import annotations

import os
import time

from agent_mail.base import limits, names
from agent_mail.base.errors import MailError
from agent_mail.remote import SILENCE_SECONDS, ssh
from agent_mail.remote.pipe import LostError, Pipe
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from agent_mail.base.operation import Operation
    from agent_mail.base.records import Caller, Json

_ATTEMPTS = 4
# Just under the lease: after that the mail comes again anyway.
_CONFIRMING_SECONDS = 20
_SLOW_SECONDS = 3600


class _Attempts:
    """The tries at one request. A wait goes on trying until its time is up, and anything else a few times."""

    def __init__(self, operation: Operation, arguments: Json) -> None:
        timeout = arguments.get("timeout", operation.defaults.get("timeout"))
        if timeout is None and arguments.get("wait"):
            timeout = limits.WAIT_SECONDS
        self.is_timed = operation.pace == "timed" and timeout is not None
        self.waits = self.is_timed or operation.pace == "endless"
        self._operation = operation
        self._failures = 0
        self._began = self.until = time.monotonic()
        if self.is_timed:
            self.until += timeout or 0
        elif operation.pace == "endless":
            self.until = float("inf")
        elif operation.pace == "insistent":
            self.until += _CONFIRMING_SECONDS

    def begin(self) -> None:
        self._began = time.monotonic()

    def may_go_on(self, lost: LostError, was_sent: bool) -> bool:
        """Count a failure, and say whether to try again."""
        now = time.monotonic()
        has_time = now < self.until
        if self.waits and has_time and now - self._began > SILENCE_SECONDS:
            self._failures = 0  # The link had been sound for a while.
        self._failures += 1
        if lost.is_crowded and not was_sent and self._failures < 3 * _ATTEMPTS:
            return True
        if lost.is_final or self._operation.retry == "never":
            return False
        has_begun = was_sent or self._operation.pace in ("endless", "insistent")
        return has_begun and (has_time or self._failures < _ATTEMPTS)

    def pause(self) -> float:
        """Longer after each failure, and spread so that many clients do not come back together."""
        spread = 0.5 + os.urandom(1)[0] / 256
        return float(min(0.1 * 2 ** min(self._failures, 7), 4) * spread)


class Client:
    def __init__(self, remote: str, caller: Caller) -> None:
        self.path = remote
        self.caller = caller
        self.patience: float = SILENCE_SECONDS  # How long the server may wait for a lock.
        self.deadline: float | None = None  # For a hook, which must not hold up its harness.
        self.stays_open = True
        self.listener: int | None = None
        self.on_alert: Callable[[str], None] | None = None
        ssh.command(remote)  # Refuses a bad address at once.
        self._pipe: Pipe | None = None
        self._was_sent = False

    def close(self) -> None:
        pipe, self._pipe = self._pipe, None
        if pipe:
            pipe.close()

    def _allowed(self, seconds: float) -> float:
        return seconds if self.deadline is None else max(min(seconds, self.deadline - time.monotonic()), 0)

    def _require_listener(self) -> None:
        if self.listener is not None and streams.reader_has_gone(self.listener):
            raise MailError("output_failed", "Nothing reads this watch's stdout any more, so it has ended.")

    def _connect(self, is_for_wait: bool) -> Pipe:
        if self._pipe:
            must_make_room = is_for_wait and not self._pipe.route.suits_wait
            if must_make_room or self._pipe.has_ended():
                self.close()
        if self._pipe is None:
            self._pipe = Pipe(self.path, is_for_wait, self._allowed, self._require_listener)
            self._pipe.greet()
        return self._pipe

    def _exchange(self, pipe: Pipe, request: Json, patience: float) -> Json:
        request["retry"] = self._was_sent
        self._was_sent = True
        pipe.write(request)
        while True:
            answer = pipe.next(patience)
            if "result" in answer or "error" in answer:
                return answer
            if "alert" in answer and self.on_alert:
                self.on_alert(limits.message_id("alert", answer["alert"]))

    def _failure(self, lost: LostError, operation: Operation, key: str | None) -> MailError:
        message = f"The remote mailbox {self.path} cannot be used: {lost}."
        if self._was_sent and key:
            retry = f"Run the same command with --key {key}, which stores it only once."
            return MailError("outcome_unknown", f"{message} Whether it was stored is unknown. {retry}", key=key)
        if self._was_sent and operation.retry == "never":
            return MailError("outcome_unknown", f"{message} Whether it was done is unknown. Look before you repeat it.")
        return MailError(lost.code, message, remote=self.path)

    def _longest_silence(self, operation: Operation, attempts: _Attempts) -> float:
        if attempts.waits:
            return SILENCE_SECONDS
        if operation.pace == "slow":
            return _SLOW_SECONDS
        return self.patience + 5

    def _persist(self, operation: Operation, arguments: Json) -> Json:
        attempts = _Attempts(operation, arguments)
        request = {
            "op": operation.name,
            "args": arguments,
            "caller": self.caller,
            "id": names.new_id(),
            "patience": self.patience,
        }
        self._was_sent = False
        while True:
            attempts.begin()
            try:
                pipe = self._connect(attempts.waits)
                return self._exchange(pipe, request, self._longest_silence(operation, attempts))
            except LostError as lost:
                self.close()
                if not (attempts.may_go_on(lost, self._was_sent) and self._allowed(1)):
                    raise self._failure(lost, operation, arguments.get("key")) from None
            except BaseException:
                self.close()
                raise
            time.sleep(self._allowed(attempts.pause()))
            self._require_listener()
            if attempts.is_timed:
                arguments["timeout"] = max(attempts.until - time.monotonic(), 0)

    def run(self, operation: Operation, given: Mapping[str, object]) -> Any:
        arguments = operation.checked(given)
        has_own_key = operation.retry == "keyed" and "key" not in arguments
        if has_own_key:
            arguments["key"] = names.new_id()
        answer = self._persist(operation, arguments)
        if "error" in answer:
            raise MailError(str(answer.pop("code", "internal")), str(answer.pop("error")), **answer)
        if has_own_key and answer["result"]:
            answer["result"].pop("duplicate", None)
        return answer["result"]
