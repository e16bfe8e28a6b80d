"""What names a process and a machine. macOS is a stand-in here: its C functions, written from its headers."""

import ctypes
import os
import plistlib
import struct
import sys
from types import SimpleNamespace

import pytest
from support import kill, posix_only, rule

from agent_mail.base.home import Home
from agent_mail.system import doorbell, macos, mounts, process

# The fields of <sys/proc.h> and <sys/sysctl.h> in their order, so that the compiler's rules give the offsets.
EXTERN_PROC = "@qi4xPPib" + "iiiPPiiIiIPPII4q2q3QiPiPiIIIBBb17sPPHHP"
EPROC_BEFORE_PARENT = "@PP" + "72sPIIIIi0P" + "iIh16I" + "0PiP5i3P"
SIZE_POINTER = ctypes.POINTER(ctypes.c_size_t)
SYSCTL = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.POINTER(ctypes.c_int),
    ctypes.c_uint,
    ctypes.c_void_p,
    SIZE_POINTER,
    ctypes.c_void_p,
    ctypes.c_size_t,
)
GETHOSTUUID = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


class Mac:
    def __init__(self):
        self.values = {}
        self.uuid = b"0123456789abcdef"
        self.host_name = "desk.local"
        self.sysctl, self.gethostuuid = SYSCTL(self._sysctl), GETHOSTUUID(self._gethostuuid)

    def _sysctl(self, name, length, value, size, _new, _new_size):
        found = self.values.get(tuple(name[:length]))
        if found is None:
            return -1
        if value:
            ctypes.memmove(value, found, min(len(found), size[0]))
        size[0] = len(found)
        return 0

    def _gethostuuid(self, uuid, _wait):
        ctypes.memmove(uuid, self.uuid, 16)
        return 0

    def run(self, pid, words=None, parent=77, started=1_790_000_000, state=2):
        """Without `words` it is another user's process, whose command line is withheld."""
        record = bytearray(648)
        struct.pack_into("@qi4xPPib", record, 0, started, 250, 1, 1, 1, state)
        struct.pack_into("@i", record, struct.calcsize(EXTERN_PROC) + struct.calcsize(EPROC_BEFORE_PARENT), parent)
        self.values[1, 14, 1, pid] = bytes(record)
        if words:
            strings = "".join(f"{each}\0" for each in [*words, "HOME=/Users/me", "TERM=xterm"]).encode()
            self.values[1, 49, pid] = struct.pack("@i", len(words)) + b"/opt/bin/program\0\0\0\0" + strings


@pytest.fixture
def mac(monkeypatch):
    if sys.platform == "win32":
        pytest.skip("needs POSIX")
    machine = Mac()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(macos, "_libc", lambda: machine)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename=machine.host_name))
    doorbell.kernel.cache_clear()
    yield machine
    doorbell.kernel.cache_clear()


@rule("distribution 7")
@pytest.mark.parametrize("words", [["codex", "please review this"], ["codex", "review"], ["sh", "-c", "", "é 'x'"]])
def test_on_macos_a_word_with_spaces_stays_one_word(mac, words):
    mac.run(500, words)
    assert process.inspect(500) == (77, words)


@rule("distribution 7")
def test_on_macos_a_foreign_process_shows_its_parent_and_a_missing_one_nothing(mac):
    mac.run(500)
    mac.values[1, 14, 1, 501] = b""
    assert (process.inspect(500), process.inspect(501)) == ((77, []), (0, []))


@rule("distribution 7")
def test_on_macos_neither_a_later_process_with_the_same_id_nor_a_zombie_is_the_one_that_was_stored(mac):
    pid = os.getpid()
    mac.run(pid)
    stored = process.name(pid)
    assert process.lives(stored) is True
    mac.run(pid, started=1_790_000_001)
    assert process.lives(stored) is False
    mac.run(pid, state=5)
    assert process.lives(stored) is False


@rule("distribution 7")
def test_a_process_is_told_from_another_by_its_start(box):
    """This runs on the real system, and under Wine."""
    child = box.start("-c", "import time; time.sleep(99)", program=[sys.executable])
    space, pid, started = process.name(child.pid).split("/")
    started_earlier = process.name(os.getpid()).split("/")[2]
    assert process.lives(f"{space}/{pid}/{started}") is True
    assert process.lives(f"{space}/{pid}/{started_earlier}") is False
    assert process.lives(f"{space}/{pid}/") is True  # As 0.7.0 stored it off Linux.
    kill(child)
    assert process.lives(f"{space}/{pid}/") is False


@rule("distribution 7")
def test_on_macos_a_new_host_name_loses_no_wake_and_no_proof(mac, tmp_path):
    mailbox = str(tmp_path / "mail.db")
    mac.run(os.getpid())
    bell, stored = doorbell.Doorbell(doorbell.Doorbells(mailbox), "a:dev", "w"), process.name(os.getpid())
    mac.host_name = "dhcp-10-1-2-3.example.net"
    doorbell.kernel.cache_clear()
    doorbell.Doorbells(mailbox).ring(["a:dev"])
    assert doorbell.sleep(bell.descriptor, 0, None) and process.lives(stored) is True
    bell.close(released=False)
    assert doorbell.Doorbells(mailbox).is_dead("a:dev", "w") is True
    mac.uuid = b"another Mac's id"
    doorbell.kernel.cache_clear()
    assert (doorbell.Doorbells(mailbox).is_dead("a:dev", "w"), process.lives(stored)) == (None, None)


@rule("distribution 7")
def test_on_macos_stored_paths_keep_the_name_that_the_user_set(mac, tmp_path, monkeypatch):
    preferences = tmp_path / "preferences.plist"
    monkeypatch.setattr(macos, "_PREFERENCES", str(preferences))
    mac.host_name = "dhcp-10-1-2-3.example.net"
    assert mounts.host() == mac.host_name
    settings = {"Network": {"HostNames": {"LocalHostName": "desk"}}, "System": {"ComputerName": "My desk"}}
    preferences.write_bytes(plistlib.dumps({"System": settings}))
    assert mounts.host() == "desk.local"
    preferences.write_bytes(plistlib.dumps({"System": {**settings, "System": {"HostName": "build"}}}))
    assert mounts.host() == "build"


@rule("care 3")
@posix_only
def test_a_claim_follows_its_own_kernels_new_name_but_never_another_view(tmp_path, monkeypatch):
    home, claim = Home(str(tmp_path / "mail.db")), tmp_path / "mail.db-home" / "claim"
    assert home.other_view() is None
    monkeypatch.setattr(doorbell, "kernel", lambda: "renamed")
    assert home.other_view(claiming=False) is None and "renamed" not in claim.read_text()
    assert home.other_view() is None and "renamed" in claim.read_text()
    monkeypatch.setattr(doorbell, "kernel", lambda: "foreign")
    monkeypatch.setattr(mounts, "shared_mount", lambda path: "nfs at /")
    assert home.other_view() == "a local disk" and "renamed" in claim.read_text()
