"""The seam's fallbacks and the clock, changed from the test's side."""

import os
import signal
import sqlite3
import sys

import pytest
from support import AS_NOBODY, column, kill, linux_only, posix_only, result_of, rule, still_blocked, until

from agent_mail.base.errors import explain
from agent_mail.base.migrations import format_1
from agent_mail.system import mounts, process

NO_FIFOS = """import os
def refuse(*_): raise PermissionError
os.mkfifo = refuse"""
FAST_CLOCK = "import time; real = time.monotonic; time.monotonic = lambda: real() * 1000"


@rule("inbox 13")
def test_without_fifos_a_watch_polls(box):
    box.program = box.patched(NO_FIFOS)
    watch = box.watch()
    assert list((box.db.parent / "mail.db-wake").iterdir()) == []
    assert still_blocked(watch, 0.5)
    box.send()
    assert result_of(watch)["count"] == 1


@rule("team 2")
@posix_only
@pytest.mark.parametrize(("name", "state"), [("SIGTERM", "stale"), ("SIGKILL", "armed")])
def test_without_fifos_only_a_catchable_signal_shows_at_once(box, name, state):
    box.program = box.patched(NO_FIFOS)
    kill(box.watch(), getattr(signal, name))
    assert box.status()["watch_state"] == state


@rule("inbox 11")
@posix_only
@pytest.mark.parametrize("to", ["a:dev", "*"])
def test_the_bell_alone_wakes_a_watch(box, to):
    never_polls = "from agent_mail.inbox import watch; watch._POLL = watch._HEARTBEAT = 999"
    watch = box.watch(program=box.patched(never_polls))
    assert still_blocked(watch, 0.5)
    box.plant()
    assert still_blocked(watch)
    box.send(to=to)
    assert result_of(watch)["count"] == 2


@rule("inbox 11")
def test_a_watch_times_out_as_a_result(box):
    box.ok("status")
    watch = box.start("watch", "a:dev", program=box.patched(FAST_CLOCK))
    assert still_blocked(watch, 2)  # 55 minutes are 3.3 s here.
    result = result_of(watch)
    assert (result["timeout"], result["next"]) == (True, ["agent-mail watch a:dev"])
    assert box.value("SELECT released_reason FROM watch_sessions") == "timeout"


@rule("calls 6")
def test_a_lock_that_never_ends_gives_a_clear_error(either):
    either.ok("status")
    with either.locked():
        error = either.fails("join", "a:dev", program=either.patched(FAST_CLOCK))
    assert (error["code"], error["path"]) == ("mailbox_locked", str(either.db))


@rule("calls 2")
@posix_only
def test_a_read_only_folder_is_named_as_the_cause(box):
    box.send()
    box.db.parent.chmod(0o500)
    error = box.fails("send", "--from=a:x", "--to=a:y", "--subject=s", program=box.patched(AS_NOBODY))
    box.db.parent.chmod(0o700)
    assert (error["code"], "sandbox" in error["error"]) == ("mailbox_unwritable", True)


def test_errors_are_told_apart():
    assert explain(sqlite3.DatabaseError("database disk image is malformed"), "p").code == "mailbox_corrupt"
    assert explain(OSError(28, "No space left on device"), "p").code == "disk_full"
    assert explain(KeyError("locked"), "p").code == "internal"


def test_shared_mounts_are_recognised():
    linux = mounts.parse_linux(
        "/dev/vda / ext4 rw 0 0\nC: /mnt/c 9p rw 0 0\nh:/ /my\\040nfs nfs4 rw 0 0\ntmpfs /mnt/c/t tmpfs rw 0 0\n"
    )
    bsd = mounts.parse_bsd("/dev/disk1 on / (apfs, local)\n//me@h/s on /Volumes/My Share (smbfs, nodev)\n")
    paths = ["/home/m.db", "/mnt/c/m.db", "/mnt/cd/m.db", "/my nfs/m.db", "/mnt/c/t/m.db"]
    assert [bool(mounts.shared_mount_in(linux, path)) for path in paths] == [False, True, False, True, False]
    assert [bool(mounts.shared_mount_in(bsd, path)) for path in ("/Users/m.db", "/Volumes/My Share/m.db")] == [
        False,
        True,
    ]


@rule("care 1")
def test_a_new_mailbox_on_a_shared_mount_gets_the_rollback_journal_for_good(box):
    box.send(program=box.patched("from agent_mail.system import mounts; mounts.shared_mount = lambda path: 'nfs at /'"))
    box.send()
    assert box.value("PRAGMA journal_mode") == "delete"


@linux_only
def test_a_process_is_inspected_and_a_zombie_is_not_alive(box):
    child = box.start("-c", "import time; time.sleep(99)", program=[sys.executable])
    until(lambda: process.inspect(child.pid) == (os.getpid(), [sys.executable, "-c", "import time; time.sleep(99)"]))
    assert process.is_alive(child.pid)
    child.kill()
    until(lambda: not process.is_alive(child.pid))


@rule("care 10")
def test_an_upgrade_that_is_killed_midway_loses_nothing(either):
    either.sql(format_1.SCRIPT.split(";")[0])  # The table that agent-mail-cli has too.
    either.plant(50)
    before = either.dump()
    dies = "import os; from agent_mail.care import recount; recount.rebuild = lambda db: os._exit(9)"
    assert either.run("status", program=either.patched(dies)).returncode == 9
    assert (either.dump(), either.value("PRAGMA user_version")) == (before, 0)
    assert either.status()["unread"] == 50


@rule("inbox 1")
@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
@pytest.mark.parametrize(("seconds_later", "unread"), [(0, ["hi"]), (60, [])])
def test_only_a_much_later_signal_cuts_short_the_return_of_mail(box, name, seconds_later, unread):
    twice = f"""import signal, time
from agent_mail.mail import leases
from agent_mail.system import streams
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
release, clock = leases.release, time.monotonic
def disturbed(*words):
    time.monotonic = lambda: clock() + {seconds_later}
    signal.raise_signal(signal.{name})
    release(*words)
streams.write, leases.release = lambda *_: signal.raise_signal(signal.{name}), disturbed"""
    box.send()
    done = box.run("read", "a:dev", program=box.patched(twice))
    assert (done.returncode, done.stderr, column(box.read())) == (-getattr(signal, name), b"", unread)
