"""Which folders are shared with another machine, where SQLite's WAL fails or corrupts."""

from __future__ import annotations

import os
import re
import sys

_NETWORK = ("nfs", "cifs", "smb", "afp", "afs", "webdav", "ceph", "lustre", "gpfs")
_FROM_A_HOST = ("9p", "virtiofs", "drvfs", "vboxsf", "prl_fs", "fakeowner", "fuse", "macfuse", "osxfuse")


def parse_linux(table: str) -> list[tuple[str, str]]:
    """(mount point, type) pairs from the text of /proc/mounts."""
    rows = [line.split(" ") for line in table.split("\n")]
    return [
        (re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), row[1]), row[2]) for row in rows if len(row) > 2
    ]


def parse_bsd(table: str) -> list[tuple[str, str]]:
    """(mount point, type) pairs from the output of mount(8)."""
    return re.findall(r" on (.+) \((\w+)", table)


def is_shared_in(mounts: list[tuple[str, str]], path: str) -> bool:
    kind, longest = "", 0
    for point, mounted in mounts:
        if len(point) >= longest and (path + "/").startswith(point.rstrip("/") + "/"):
            kind, longest = mounted, len(point)
    return kind.startswith(_NETWORK + _FROM_A_HOST)


def is_shared(path: str) -> bool:
    path = os.path.realpath(path)
    if sys.platform == "win32":
        return path.startswith("\\\\")  # realpath turns a mapped drive into its network name.
    try:
        if sys.platform == "linux":
            with open("/proc/mounts", "rb") as file:
                return is_shared_in(parse_linux(os.fsdecode(file.read())), path)
        import subprocess

        table = subprocess.run(["/sbin/mount"], capture_output=True, check=False).stdout
        return is_shared_in(parse_bsd(os.fsdecode(table)), path)
    except OSError:
        return False
