"""From AGENT_MAIL_REMOTE to the command that reaches a `serve`, and the ssh connections that calls share."""

from __future__ import annotations

import contextlib
import getopt
import hashlib
import itertools
import os
import re
import sys

from agent_mail.base.errors import MailError
from agent_mail.system import command_lines, commands, locks, process

_SSH = r"ssh://(?:(?P<user>[\w.][\w.@-]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?/?"
# A socket's path may have 104 characters. It gains up to 30 for its name, and 17 more while ssh makes it.
_LONGEST_FOLDER = 44
# Settings that suit a person's own logins would break the pipe, or lend a long-lived `serve` more than it needs.
_ALWAYS = ("RequestTTY=no", "PermitLocalCommand=no", "ForwardAgent=no", "ForwardX11=no")
# ssh refuses an option that it does not know, and these came with OpenSSH 8.7. `IgnoreUnknown` is no way out, since
# ours would replace the user's own.
_IF_KNOWN = {"SessionType": "default", "StdinNull": "no", "ForkAfterAuthentication": "no"}
_NO_REMOTE_COMMAND = "-oRemoteCommand=none"
_UNSHARED = "-oControlPath=none"
# With these, a login that is left to finish by itself cannot hang for ever.
_LIMITS = ("ConnectTimeout=15", "ServerAliveInterval=10")
_FOR_AN_ADDRESS = ("BatchMode=yes", "ConnectTimeout=10", "ClearAllForwardings=yes")
# By default sshd allows ten sessions on a connection. One is left spare, for a session that is still closing.
_SESSIONS = 9
# The others are for quick calls, so that a hook finds room on a connection that the waits keep open.
_SESSIONS_FOR_WAITS = 6
_SSH_FLAGS = "1246ab:c:e:fgi:kl:m:no:p:qstvxyAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XY"


def _is_private(folder: str) -> bool:
    """Make the folder if it is missing, and say whether it is this user's alone."""
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.lstat(folder)
    except OSError:
        return False
    if sys.platform == "win32":
        return True  # Each user has a TEMP of their own.
    return status.st_uid == os.getuid() and not status.st_mode & 0o077 and os.access(folder, os.W_OK)


def _private_folder() -> str | None:
    """For connection sockets and the mark that a server is down. Nobody else may own it or enter it."""
    if sys.platform == "win32":
        folder = os.path.join(os.environ.get("TEMP", "."), "agent-mail")
        return folder if _is_private(folder) else None
    for parent in (os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("TMPDIR", ""), "/tmp"):
        folder = os.path.join(parent, f"agent-mail-{os.getuid()}")
        suits_ssh = len(folder) <= _LONGEST_FOLDER and re.fullmatch(r"/[\w./-]+", folder)
        if suits_ssh and _is_private(folder):
            return folder
    return None


def _is_url(remote: str) -> bool:
    return "://" in remote.split(" ")[0]


def _from_line(line: str) -> list[str] | None:
    try:
        words = command_lines.split(line)
    except ValueError:
        return None
    return words if words and not words[0].startswith("-") else None


def _from_url(url: str) -> list[str] | None:
    parts = re.fullmatch(_SSH, url, re.ASCII)
    if not parts:
        return None
    words = ["ssh", "-T"]
    if parts["user"]:
        words += ["-l", parts["user"]]
    if parts["port"]:
        words += ["-p", parts["port"]]
    return [*words, "--", parts["host"].strip("[]"), "agent-mail serve"]


def command(remote: str) -> list[str]:
    words = _from_url(remote) if _is_url(remote) else _from_line(remote)
    if words is None:
        message = (
            f"AGENT_MAIL_REMOTE is {remote[:200]!r}. Set ssh://[user@]host[:port], where neither name starts with "
            "a hyphen, or a command that ends at a serve, such as 'docker exec -i box agent-mail serve'."
        )
        raise MailError("invalid_setting", message)
    return words


def _flags(options: tuple[str, ...]) -> list[str]:
    return [f"-o{option}" for option in options]


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def _outage_mark(remote: str) -> str:
    return os.path.join(_private_folder() or os.devnull, f"down-{_digest(remote + os.path.expanduser('~'))}")


def begin_outage(remote: str) -> bool:
    """False if it had begun already."""
    try:
        os.close(os.open(_outage_mark(remote), os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def end_outage(remote: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_outage_mark(remote))


def _socket_suits_key(words: list[str], settings: dict[str, str]) -> bool:
    """Whether the user's `ControlPath` is given on this very line, or is named after the alias that chooses the key."""
    try:
        pairs, (destination, *_) = getopt.getopt(words[1:], _SSH_FLAGS)
    except (getopt.GetoptError, ValueError):
        return False
    flags = "\n".join(flag + value.lower() for flag, value in pairs)
    if re.search(r"(?m)^(-S|-ocontrolpath)", flags):
        return True
    alias = destination.rpartition("@")[2]
    if re.search(r"(?m)^(-i|-oidentity)", flags) or alias in (settings["user"], settings["port"]):
        return False
    name = os.path.basename(settings["controlpath"]).replace(settings["hostname"], "")
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(alias)}(?![a-z0-9])", name))


def _for_a_pipe(settings: dict[str, str]) -> list[str]:
    options = _flags(_LIMITS + _ALWAYS)
    if settings:
        options.append(_NO_REMOTE_COMMAND)
    return options + [f"-o{name}={value}" for name, value in _IF_KNOWN.items() if name.lower() in settings]


class Route:
    """The command for one link. `socket` is that of a connection that outlives it, if ssh will keep one.

    A command that is not ssh stays as it is. Reading ssh's configuration may raise `subprocess.TimeoutExpired`.
    """

    def __init__(self, remote: str, is_for_wait: bool, seconds: float) -> None:
        self.command = command(remote)
        self.is_ssh = os.path.basename(self.command[0]).removesuffix(".exe") == "ssh"
        self.socket: str | None = None
        self.suits_wait = True
        self._session_lock: int | None = None
        if not self.is_ssh:
            return
        # It is empty before OpenSSH 7.6, or if ssh has a complaint. If that is real, the call fails and says why.
        query = [self.command[0], "-G", _NO_REMOTE_COMMAND, *self.command[1:]]
        configuration = commands.output_of(query, seconds=seconds) or ""
        settings = {name: value for name, _, value in (line.partition(" ") for line in configuration.splitlines())}
        options = []
        if _is_url(remote):
            options = _flags(_FOR_AN_ADDRESS) + self._share(remote, configuration, is_for_wait)
        elif "controlpath" in settings and not _socket_suits_key(self.command, settings):
            options = self._share(remote, configuration, is_for_wait)
        elif settings.get("controlmaster", "false") != "false" and settings.get("controlpersist") != "no":
            self.socket = settings.get("controlpath")
        # A line that leaves `serve` to the user's `RemoteCommand` needs that setting.
        if "serve" in " ".join(self.command).split():
            options += _for_a_pipe(settings)
        self.command[1:1] = options  # ssh keeps the first value that it meets.

    def _share(self, remote: str, configuration: str, is_for_wait: bool) -> list[str]:
        """ssh would tell connections apart by host, port and user alone, so one key could ride another's login."""
        # OpenSSH for Windows cannot share a connection.
        folder = None if sys.platform == "win32" else _private_folder()
        if folder is None:
            return [_UNSHARED]
        login = "\n".join([remote, os.environ.get("SSH_AUTH_SOCK", ""), configuration])
        try:
            self._take_session(os.path.join(folder, _digest(login)), is_for_wait)
        except OSError:
            return [_UNSHARED]  # A sandbox or a full disk, where ssh could not make its socket either.
        return _flags(("ControlMaster=auto", f"ControlPath={self.socket}", "ControlPersist=300"))

    def _take_session(self, stem: str, is_for_wait: bool) -> None:
        """On the first connection that has room. Each is a locked file, so it comes free however its holder ends."""
        for number in itertools.count():
            connection, place = divmod(number, _SESSIONS)
            suits_wait = place < _SESSIONS_FOR_WAITS
            if is_for_wait and not suits_wait:
                continue
            descriptor = os.open(f"{stem}-{connection}.{place}", os.O_CREAT | os.O_RDWR, 0o600)
            if locks.take(descriptor):
                self.socket, self.suits_wait, self._session_lock = f"{stem}-{connection}", suits_wait, descriptor
                return
            os.close(descriptor)

    def is_logging_in(self) -> bool:
        """Whether ssh has yet to open the connection that later calls will share."""
        return self.socket is not None and not os.path.exists(self.socket)

    def adopt_login(self, pid: int) -> bool:
        """Whether this ssh should be left to finish. One at a time is, or a server that is down would gather many."""
        folder = _private_folder()
        if folder is None or self.socket is None:
            return False
        try:
            with open(os.path.join(folder, f"{_digest(self.socket)}.login"), "a+", encoding="utf-8") as file:
                file.seek(0)
                if process.lives(file.read()):
                    return False
                file.truncate(0)
                file.write(process.name(pid))
        except OSError:
            return False
        return True

    def close(self) -> None:
        if self._session_lock is not None:
            os.close(self._session_lock)
