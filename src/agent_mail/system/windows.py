"""What Windows does in place of FIFOs, select, /proc and process groups."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import _winapi
import msvcrt
import os
import stat
import time

_MAY_QUERY_LIMITED = 0x1000
_MAY_QUERY_AND_READ = 0x0410
_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000


def is_readable(descriptor: int, seconds: float) -> bool:
    if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        return True
    deadline = time.monotonic() + seconds
    try:
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
    except OSError:
        pass  # The writer has gone, which a read reports at once.
    return True


def hold(path: str) -> int:
    """Make a file and lock it. The system drops the lock when this process dies."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
    return descriptor


def is_held(path: str) -> bool | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return None
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False


def is_alive(pid: int) -> bool:
    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError as error:
        return isinstance(error, PermissionError)
    try:
        return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
    finally:
        _winapi.CloseHandle(handle)


def started(pid: int) -> str:
    """The process's creation time. Windows hands a process id out again within seconds."""
    import ctypes

    handle = _winapi.OpenProcess(_MAY_QUERY_LIMITED, False, pid)
    created, ended, in_kernel, in_user = (ctypes.c_uint64() for _ in range(4))
    try:
        times = map(ctypes.byref, (created, ended, in_kernel, in_user))
        if not ctypes.windll.kernel32.GetProcessTimes(ctypes.c_void_p(handle), *times):
            raise ctypes.WinError()
    finally:
        _winapi.CloseHandle(handle)
    return str(created.value)


def inspect(pid: int) -> tuple[int, list[str]]:
    """The parent and the command line, read from the process's own parameter block (64-bit layout)."""
    import ctypes

    handle = _winapi.OpenProcess(_MAY_QUERY_AND_READ, False, pid)

    def read(address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        words = (ctypes.c_void_p(handle), ctypes.c_void_p(address), buffer, ctypes.c_size_t(size), None)
        if not ctypes.windll.kernel32.ReadProcessMemory(*words):
            raise ctypes.WinError()
        return buffer.raw

    def number(address: int, size: int = 8) -> int:
        return int.from_bytes(read(address, size), "little")

    try:
        basics = (ctypes.c_size_t * 6)()
        if ctypes.windll.ntdll.NtQueryInformationProcess(ctypes.c_void_p(handle), 0, basics, 48, None):
            raise OSError
        environment_block, parent = basics[1], basics[5]
        parameters = number(environment_block + 0x20)
        length, address = number(parameters + 0x70, 2), number(parameters + 0x78)
        line = read(address, length).decode("utf-16-le", "replace")
    finally:
        _winapi.CloseHandle(handle)
    split, count = ctypes.windll.shell32.CommandLineToArgvW, ctypes.c_int()
    split.restype = ctypes.POINTER(ctypes.c_wchar_p)
    words = split(line, ctypes.byref(count))
    return parent, [words[place] for place in range(count.value)]


class JobObject:
    """A process together with all that it starts. It must be created suspended, so that no child escapes."""

    SUSPENDED = 0x4

    def __init__(self, pid: int, ends_with_us: bool = False) -> None:
        import ctypes

        self._kernel = ctypes.windll.kernel32
        self._kernel.CreateJobObjectW.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(self._kernel.CreateJobObjectW(None, None))
        if ends_with_us:
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION in its 64-bit layout, whose fifth word holds the flags.
            information = (ctypes.c_uint32 * 36)(0, 0, 0, 0, _KILL_ON_JOB_CLOSE)
            self._kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, information, 144)
        process = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, pid)
        self._kernel.AssignProcessToJobObject(self._handle, ctypes.c_void_p(process))
        ctypes.windll.ntdll.NtResumeProcess(ctypes.c_void_p(process))
        _winapi.CloseHandle(process)

    def close(self, kill: bool) -> None:
        if kill:
            self._kernel.TerminateJobObject(self._handle, 1)
        self._kernel.CloseHandle(self._handle)
