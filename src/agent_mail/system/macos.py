"""What macOS has in place of /proc, and names for the machine that do not change with its network.

The formats are those of sysctl(3), <sys/sysctl.h> and gethostuuid(2), and are the same on Intel and ARM.
"""

from __future__ import annotations

import ctypes
import os
import struct

_KERN_PROC_PID = (1, 14, 1)
_KERN_PROCARGS2 = (1, 49)
# Of `struct kinfo_proc`: p_starttime at 0, p_stat at 36 and e_ppid at 560, in 648 bytes.
_PROCESS = "<qi24xb523xi84x"
_ZOMBIE = 5
_PREFERENCES = "/Library/Preferences/SystemConfiguration/preferences.plist"


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _require_success(status: int) -> None:
    if status != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def _sysctl(*numbers: int) -> bytes:
    """The first call asks for the size, and the second for the value."""
    name = (ctypes.c_int * len(numbers))(*numbers)
    size, nothing = ctypes.c_size_t(), ctypes.c_size_t(0)
    _require_success(_libc().sysctl(name, len(numbers), None, ctypes.byref(size), None, nothing))
    # Given too little room, KERN_PROCARGS2 does not fail, but drops the start of its value.
    size.value += 4096
    value = ctypes.create_string_buffer(size.value)
    _require_success(_libc().sysctl(name, len(numbers), value, ctypes.byref(size), None, nothing))
    return value.raw[: size.value]


class Process:
    """What the kernel tells of any user's process."""

    def __init__(self, pid: int) -> None:
        record = _sysctl(*_KERN_PROC_PID, pid)
        if not record:
            raise ProcessLookupError(pid)
        seconds, microseconds, state, parent = struct.unpack_from(_PROCESS, record)
        self.started = f"{seconds}.{microseconds:06}"
        self.is_zombie: bool = state == _ZOMBIE
        self.parent: int = parent


def command_line(pid: int) -> list[str]:
    """The words as they were passed, which `ps` would join with spaces. Empty for another user's process."""
    try:
        value = _sysctl(*_KERN_PROCARGS2, pid)
    except OSError:
        return []
    # The number of words, the program's path with NULs as padding, the words, and then the environment.
    count = int.from_bytes(value[:4], "little")
    _path, _, rest = value[4:].partition(b"\0")
    return [os.fsdecode(word) for word in rest.lstrip(b"\0").split(b"\0")[:count]]


def machine() -> str:
    """The hardware's UUID. A sandbox may deny the id of the boot, and then its two sides would disagree."""
    uuid, no_time_limit = ctypes.create_string_buffer(16), (ctypes.c_long * 2)()
    _require_success(_libc().gethostuuid(uuid, no_time_limit))
    return uuid.raw.hex()


def host() -> str | None:
    """The name that the user set, as the system shows it when no network hands out another."""
    import plistlib

    try:
        with open(_PREFERENCES, "rb") as file:
            settings = plistlib.load(file)["System"]
        fixed = settings.get("System", {}).get("HostName")
        return str(fixed or settings["Network"]["HostNames"]["LocalHostName"] + ".local")
    except (OSError, ValueError, KeyError):
        return None
