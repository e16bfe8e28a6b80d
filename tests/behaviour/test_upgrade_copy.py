"""The copy of the mailbox that an upgrade saves first."""

import json
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import (
    RELEASE_0_6,
    RELEASE_0_7,
    RELEASE_0_8,
    ROOT,
    column,
    linux_only,
    local_only,
    released,
    result_of,
    rule,
)

DAY = 86400


def copies(box):
    return sorted(str(path) for path in box.db.parent.glob("mail.db.*"))


def content(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


@pytest.fixture
def old(box):
    """A mailbox that release 0.8.0 wrote. The options run that release."""
    options = released(box.folder, RELEASE_0_8)
    box.send(**options)
    return options


@rule("care 11")
@local_only
@linux_only
@pytest.mark.parametrize("commit", [RELEASE_0_6, RELEASE_0_7, RELEASE_0_8])
def test_an_upgrade_saves_one_copy_that_the_earlier_release_can_use(box, commit):
    old = released(box.folder, commit)
    box.send(**old)
    before = content(box.db)
    for process in [box.start("status") for _ in range(4)]:
        result_of(process)
    (copy,) = copies(box)
    assert content(copy) == before != content(box.db)
    assert os.stat(copy).st_mode & 0o777 == 0o600
    assert box.ok("doctor")["copies"] == [copy] and copy in box.run("doctor", "--text").stdout.decode()
    assert box.fails("status", **old)["code"] == "newer_mailbox"
    os.replace(copy, box.db)
    assert column(box.ok("read", "a:dev", **old)) == ["hi"]


@rule("care 11")
@local_only
@linux_only
@pytest.mark.parametrize("way", ["hook", "library", "backup", "repair", "restore", "rollback journal"])
def test_every_way_into_an_upgrade_saves_the_copy(box, old, way):
    if way == "rollback journal":
        box.sql("PRAGMA journal_mode = delete")
    before = content(box.db)
    if way == "hook":
        start = json.dumps({"hook_event_name": "SessionStart", "session_id": "c1"}).encode()
        box.ok("hook", "claude", "--deliver", input=start, env={"AGENT_MAIL_ID": "a:dev"})
    elif way == "library":
        code = "from agent_mail import Mailbox; print(len(Mailbox().status()))"
        box.ok("-c", code, program=[sys.executable], env={"PYTHONPATH": str(ROOT / "src")})
    elif way == "restore":
        box.ok("backup", "saved.db", **old)
        box.ok("restore", "saved.db")
    else:
        box.ok(*{"backup": ["backup", "saved.db"], "repair": ["doctor", "--repair"]}.get(way, ["status"]))
    assert [content(copy) for copy in box.ok("doctor")["copies"]] == [before]


@rule("care 11")
@local_only
@linux_only
def test_an_upgrade_that_cannot_save_its_copy_changes_nothing(box, old):
    import resource

    def leave_no_room_for_a_copy():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 4096,) * 2)

    box.plant(200, body="x" * 10000)
    before, size = content(box.db), box.db.stat().st_size
    assert box.fails("status", preexec_fn=leave_no_room_for_a_copy)["code"] == "disk_full"
    assert (content(box.db), copies(box)) == (before, [])
    assert box.status()["unread"] == 201 and len(copies(box)) == 1


@rule("care 11")
@local_only
def test_a_new_mailbox_gets_no_copy(box):
    box.send()
    assert copies(box) == [] and "copies" not in box.ok("doctor")


@rule("care 11")
@local_only
@linux_only
def test_cleanup_removes_the_copy_with_mail_of_its_age_and_no_other_file(box, old):
    box.ok("status")
    (copy,) = copies(box)
    others = [box.ok("doctor", "--repair")["kept"], box.ok("backup", f"{box.db}.before-upgrade-mine")["path"]]
    for path in (copy, *others):
        os.utime(path, (time.time() - 10 * DAY,) * 2)
    assert "deleted_copies" not in box.ok("cleanup", "--older-than=11")
    assert box.ok("cleanup", "--older-than=9", "--dry-run")["would_delete_copies"] == [copy]
    assert Path(copy).exists()
    assert box.ok("cleanup", "--older-than=9")["deleted_copies"] == [copy]
    assert copies(box) == sorted(others)


@rule("care 11")
@local_only
def test_doctor_sees_the_open_work_of_a_mailbox_that_it_does_not_upgrade(box, old):
    box.ok("pause", **old)
    before = box.db.read_bytes()
    assert column(box.ok("doctor")["warnings"], "code") == ["paused"]
    assert box.db.read_bytes() == before
