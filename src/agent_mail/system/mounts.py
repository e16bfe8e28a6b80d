"""Which folders are shared with another machine, where SQLite's locks may not meet."""

from __future__ import annotations

import os
import re
import sys

_NETWORK = ("nfs", "cifs", "smb", "afp", "afs", "webdav", "ceph", "lustre", "gpfs")
_FROM_A_HOST = ("9p", "virtiofs", "drvfs", "vboxsf", "prl_fs", "fakeowner", "fuse", "macfuse", "osxfuse")


def _unescape(point: str) -> str:
    """The kernel writes a space or a backslash as a backslash and three octal digits."""
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point)


def parse_linux(table: str) -> list[tuple[str, str]]:
    """(mount point, type) pairs from the text of /proc/mounts."""
    rows = [line.split(" ") for line in table.split("\n")]
    return [(_unescape(row[1]), row[2]) for row in rows if len(row) > 2]


def parse_bsd(table: str) -> list[tuple[str, str]]:
    """(mount point, type) pairs from the output of mount(8)."""
    return re.findall(r" on (.+) \((\w+)", table)


def shared_mount_in(mounts: list[tuple[str, str]], path: str) -> str | None:
    """The deepest mount holds the path, and of two at one place the later."""
    found_point, found_kind = "", ""
    for point, kind in mounts:
        holds_path = (path + "/").startswith(point.rstrip("/") + "/")
        if holds_path and len(point) >= len(found_point):
            found_point, found_kind = point, kind
    if found_kind.startswith(_NETWORK + _FROM_A_HOST):
        return f"{found_kind} at {found_point}"
    return None


def shared_mount(path: str) -> str | None:
    """The type and place of the network or host mount that holds the path, if one does."""
    path = os.path.realpath(path)
    if sys.platform == "win32":
        # realpath turns a mapped drive into its network name.
        return os.path.splitdrive(path)[0] if path.startswith("\\\\") else None
    try:
        if sys.platform == "linux":
            with open("/proc/mounts", "rb") as file:
                return shared_mount_in(parse_linux(os.fsdecode(file.read())), path)
        import subprocess

        table = subprocess.run(["/sbin/mount"], capture_output=True, check=False).stdout
        return shared_mount_in(parse_bsd(os.fsdecode(table)), path)
    except OSError:
        return None


def host() -> str:
    """This machine's name, for paths that are stored. That of a Mac would otherwise change with its network."""
    if sys.platform == "darwin":
        from agent_mail.system import macos

        if name := macos.host():
            return name
    if sys.platform == "win32":
        import socket

        return socket.gethostname()
    return os.uname().nodename
