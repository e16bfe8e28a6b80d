"""One connection to a `serve`: the child process, its lines, and why it failed."""

from __future__ import annotations

import json
import os
import subprocess
import time

from agent_mail import __version__
from agent_mail.base.text import one_line
from agent_mail.remote import PING_SECONDS, PROTOCOL, SILENCE_SECONDS
from agent_mail.remote.ssh import Route
from agent_mail.system import commands, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.base.records import Json


_CROWDED = ("exchange_identification", "Connection reset by", "Connection closed by", "MaxStartups")
_GREETING_SECONDS = SILENCE_SECONDS / 2
_STILL_LOGGING_IN = (
    "ssh has not logged in yet. The login goes on in the background, and mail comes again once it succeeds. "
    "If none comes, run `agent-mail doctor`"
)
_NOT_SHARED = (
    "it did not answer in time, and this ssh logs in anew for each call. If the server is up, share a connection: "
    "use an ssh:// address, or set ControlMaster, ControlPath and ControlPersist. OpenSSH for Windows cannot"
)


class LostError(Exception):
    """The pipe has failed. `is_final` means that trying again cannot help."""

    def __init__(self, code: str, cause: str, is_final: bool = False) -> None:
        super().__init__(cause)
        self.code = code
        self.is_final = is_final
        # By default sshd drops some logins while ten others are under way.
        self.is_crowded = not is_final and any(sign in cause for sign in _CROWDED)


def _other_protocol(hello: Json) -> LostError:
    theirs, protocol = one_line(str(hello.get("agent_mail")), 40), hello["protocol"]
    is_newer = isinstance(protocol, int) and protocol > PROTOCOL
    fix = f"{theirs} on this machine" if is_newer else f"{__version__} on the server"
    cause = f"its agent-mail {theirs} speaks protocol {one_line(str(protocol), 20)}, and this one speaks {PROTOCOL}"
    return LostError("remote_too_old", f"{cause}. Install agent-mail {fix}", is_final=True)


class Pipe:
    """`allowed` shortens a wait to what the caller can spare, and `on_pause` is called about once a second."""

    def __init__(
        self, remote: str, is_for_wait: bool, allowed: Callable[[float], float], on_pause: Callable[[], None]
    ) -> None:
        self._allowed = allowed
        self._on_pause = on_pause
        self._pinged = time.monotonic()
        self._is_left_running = False
        self.is_greeted = False
        try:
            self.route = Route(remote, is_for_wait, allowed(_GREETING_SECONDS))
        except subprocess.TimeoutExpired:
            raise LostError("remote_unavailable", "ssh did not read its configuration in time") from None
        self._child = child = self._start()
        assert child.stdin and child.stdout and child.stderr
        self._requests, self._answers, self._errors = child.stdin, child.stdout, child.stderr
        self._lines = streams.Lines(self._answers.fileno(), 1 << 31)

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.route.command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # The far end may be this machine, and must not look for a remote in its turn.
                env=commands.environment({"AGENT_MAIL_REMOTE": ""}),
                start_new_session=True,  # With no terminal of ours, ssh has nowhere to prompt.
            )
        except OSError as error:
            self.route.close()
            cause = f"{self.route.command[0]} cannot be run here ({error.strerror})"
            raise LostError("remote_unavailable", cause, is_final=True) from None

    def close(self) -> None:
        for pipe in (self._requests, self._answers, self._errors):
            pipe.close()
        if self._is_left_running:
            commands.collect_later(self._child)  # Once it has logged in, its `serve` finds no input and ends.
        else:
            # Nothing is owed once the answer is in hand, and a dead link would never end by itself.
            self._child.kill()
            self._child.wait()
        self.route.close()

    def has_ended(self) -> bool:
        """While it is idle, anything to read is the end."""
        return self._child.poll() is not None or streams.is_readable(self._lines.descriptor, 0)

    def greet(self) -> None:
        hello = self.next(_GREETING_SECONDS)
        if hello["protocol"] != PROTOCOL:
            raise _other_protocol(hello)
        self.is_greeted = True

    def write(self, document: Json) -> None:
        self._pinged = time.monotonic()
        line = json.dumps(document).encode() + b"\n"
        try:
            streams.write(self._requests.fileno(), line, self._allowed(SILENCE_SECONDS))
        except TimeoutError:
            raise LostError("remote_unavailable", "it takes no input") from None
        except OSError:
            pass  # Reading will tell why.

    def _why_it_ended(self) -> LostError:
        try:
            status = self._child.wait(self._allowed(1))
        except subprocess.TimeoutExpired:
            status = None
        errors = self._errors.fileno()
        said = os.read(errors, 1 << 16).decode(errors="replace") if streams.is_readable(errors, 0) else ""
        words = one_line(said[-400:], 400)
        is_refused = any(sign in said for sign in ("Permission denied", "Host key verification"))
        lost = LostError("remote_unavailable", words or f"the connection ended with status {status}", is_refused)
        if self.is_greeted:
            return lost
        if status in (126, 127):
            fix = "Install it there, or set AGENT_MAIL_REMOTE to a command with its full path"
            return LostError(
                "remote_missing", f"agent-mail was not found on the server ({words}). {fix}", is_final=True
            )
        if "serve" in said and any(sign in said for sign in ("nknown command", "invalid choice")):
            cause = f"its agent-mail is too old to have `serve`. Install agent-mail {__version__} on the server"
            return LostError("remote_too_old", cause, is_final=True)
        return lost

    def _why_it_is_silent(self) -> LostError:
        """A login may take longer than a hook has. If it were ended each time, no hook would ever get through."""
        cause = "it does not answer"
        is_hurried = self._allowed(1) < 1
        if is_hurried and not self.is_greeted:
            if self.route.is_logging_in():
                self._is_left_running = self.route.adopt_login(self._child.pid)
                cause = _STILL_LOGGING_IN
            elif self.route.is_ssh and self.route.socket is None:
                cause = _NOT_SHARED
        return LostError("remote_unavailable", cause)

    def _next_line(self, patience: float) -> bytes:
        silent_until = time.monotonic() + self._allowed(patience)
        line = None
        while line is None:
            if self.is_greeted and time.monotonic() - self._pinged > PING_SECONDS:
                self.write({"ping": True})
            left = max(silent_until - time.monotonic(), 0)
            try:
                line = self._lines.next(min(left, 1))
            except EOFError:
                raise self._why_it_ended() from None
            if line is None and time.monotonic() >= silent_until:
                raise self._why_it_is_silent()
            self._on_pause()
        return line

    def next(self, patience: float) -> Json:
        line = self._next_line(patience)
        try:
            document = json.loads(line)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or not (self.is_greeted or "protocol" in document):
            printed = f"it printed {line[:80].decode(errors='replace')!r} in place of an answer"
            fix = "A login banner or a shell's start-up file must print nothing when it runs a command"
            raise LostError("remote_banner", f"{printed}. {fix}", is_final=True)
        return document
