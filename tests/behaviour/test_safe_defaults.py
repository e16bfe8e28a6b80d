"""With no flag to ask for it, no command loses mail or starts a turn that nobody meant."""

import json
import os
import shlex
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
    ago,
    column,
    kill,
    linux_only,
    local_only,
    posix_only,
    released,
    result_of,
    rule,
    still_blocked,
    until,
)

PERSON = "human:operator"
DAY = 86400
# A member of `run` that runs the mail commands in its arguments, and writes down its turn.
MEMBER = """
import json, os, subprocess, sys
subjects = [item["subject"] for item in json.load(sys.stdin)["mail"]]
looks = [json.loads(subprocess.check_output([*PROGRAM, *line.split()])) for line in sys.argv[1:]]
with open(TURNS, "a") as file:
    file.write(json.dumps({"agent": os.environ["AGENT_MAIL_ID"], "subjects": subjects, "looks": looks}) + "\\n")
"""


def subjects(box):
    return sorted(subject for (subject,) in box.sql("SELECT subject FROM messages"))


def copies(box):
    return sorted(str(path) for path in box.db.parent.glob("mail.db.*"))


def content(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def start_run(box, agents, *looks):
    """Returns the process, once it waits for mail, and a function that gives its turns so far."""
    turns, member = box.folder / "turns", box.folder / "member.py"
    turns.touch()
    member.write_text(f"PROGRAM, TURNS = {list(map(str, box.program))!r}, {str(turns)!r}{MEMBER}")
    process = box.armed(agents[-1], "run", *agents, "--", sys.executable, member, *looks)
    return process, lambda: [json.loads(line) for line in turns.read_text().split("\n")[:-1]]


@pytest.fixture
def old(box):
    """A mailbox that release 0.8.0 wrote. The options run that release."""
    options = released(box.folder, RELEASE_0_8)
    box.send(**options)
    return options


@rule("care 8")
def test_cleanup_spares_unread_direct_mail_until_it_is_told_otherwise(box):
    long_ago = ago(days=40)
    box.plant(created=long_ago, subject="read")
    box.read()
    box.plant(created=long_ago, subject="unread")
    box.plant(to=PERSON, created=long_ago, subject="the person's")
    box.plant(to="*", created=long_ago, subject="broadcast")
    box.plant(subject="new")
    preview = box.ok("cleanup", "--older-than=30", "--dry-run")
    assert (column(preview["messages"]), preview["kept_unread"]) == (["read", "broadcast"], 2)
    assert b"Kept 2 old unread messages" in box.run("cleanup", "--older-than=30", "--dry-run", "--text").stdout
    cleaned = box.ok("cleanup", "--older-than=30")
    assert (cleaned["deleted_count"], cleaned["kept_unread"]) == (2, 2)
    assert subjects(box) == ["new", "the person's", "unread"]
    cleaned = box.ok("cleanup", "--older-than=30", "--unread")
    assert (cleaned["deleted_count"], cleaned["unread"], "kept_unread" in cleaned) == (2, 2, False)
    assert subjects(box) == ["new"]


@rule("care 8")
def test_an_unread_report_is_still_delivered_once_its_task_is_cleaned_away(box):
    task = box.ok("assign", "--from=a:lead", "--to=a:dev", "--subject=job")["id"]
    box.read()
    box.ok("report", "a:dev", task, "--state=done", "--body=It is called refunds.")
    box.ok("resolve", "a:lead", task)
    box.pass_time(40 * DAY)
    assert box.ok("cleanup", "--older-than=30")["deleted_count"] >= 1
    assert column(box.receive("a:lead")["mail"], "body") == ["It is called refunds."]
    assert box.ok("doctor")["findings"] == []


@rule("care 8")
def test_cleanup_of_unread_mail_still_spares_an_open_question(box):
    box.ask()
    box.pass_time(40 * DAY)
    assert box.ok("cleanup", "--older-than=30", "--unread") == {"deleted_count": 0, "kept_open": 1}


@rule("calls 1")
@posix_only
def test_head_shows_whole_all_the_mail_that_read_marks(box):
    box.plant(5, body="one\ntwo\u2028three")
    shown = box.shell(f"{shlex.join(map(str, box.program))} read a:dev | head -5")
    assert column(shown, "body") == ["one\ntwo\u2028three"] * 5 and box.read() == []


@rule("calls 1")
def test_every_result_and_error_is_one_line_for_a_program(box):
    box.plant(3)
    for line in (
        "send --from a:dev --to a:lead --subject s --blocks none",
        "watch a:dev --once",
        "read a:dev --envelope",
        "ack a:dev --all",
        "join a:dev",
        "brief a:dev",
        "status",
        "open",
        "search",
        "doctor",
        "pause",
        "cleanup --older-than 1",
        "read nobody",
    ):
        done = box.run(*line.split())
        printed = done.stdout + done.stderr
        assert (line, len(printed.splitlines()), bool(json.loads(printed))) == (line, 1, True)


@rule("calls 1")
@posix_only
def test_a_terminal_gets_indented_json(box):
    box.plant()
    ours, theirs = os.openpty()
    try:
        assert box.run("status", stdout=theirs).returncode == 0
        assert os.read(ours, 100).startswith(b'[\r\n  {\r\n    "agent"')
    finally:
        os.close(ours), os.close(theirs)


@rule("inbox 10")
def test_a_command_under_hooks_leaves_a_persons_mail_unread_and_says_so(box):
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "c1"}).encode()
    box.ok("hook", "claude", "--deliver", input=start, env={"AGENT_MAIL_ID": "a:dev"})
    shell = {"env": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "c1"}}
    box.send(to=PERSON)
    for words in (["receive"], ["receive", "--wait"], ["receive", "--text"], ["read"], ["read", "--text"]):
        done = box.run(*words, PERSON, **shell)
        assert b"Nothing was marked read" in b" ".join(done.stdout.split()), done
    assert box.status(PERSON)["unread"] == 1
    assert column(box.read(PERSON)) == ["hi"] and box.status(PERSON)["unread"] == 0


@rule("inbox 10")
@posix_only
def test_a_turn_of_run_takes_a_sub_agents_mail_but_not_a_persons_or_a_teammates(box):
    readers = (PERSON, "a:qa", "a:sub")
    for reader in readers:
        box.send("a:lead", reader, "theirs", "--quiet")
    process, turns = start_run(box, ["a:dev", "a:qa"], *(f"receive {reader}" for reader in readers))
    box.send()
    (turn,) = until(turns, 40)
    kill(process, signal.SIGINT)
    assert [column(look["mail"]) for look in turn["looks"]] == [["theirs"]] * 3
    assert [box.status(reader)["unread"] for reader in readers] == [1, 1, 0]


@rule("inbox 15")
@posix_only
def test_run_starts_a_turn_only_for_a_broadcast_that_can_have_meant_the_agent(box):
    box.send(PERSON, "*", "before the team")
    process, turns = start_run(box, ["a:dev"])
    box.send("b:lead", "*", "another project's")
    assert still_blocked(process) and turns() == []
    box.send("a:lead", "*", "ours")
    (turn,) = until(turns, 40)
    kill(process, signal.SIGINT)
    assert turn["subjects"] == ["before the team", "another project's", "ours"]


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
def test_doctor_sees_the_open_work_of_a_mailbox_that_it_does_not_upgrade(box, old):
    box.ok("pause", **old)
    before = box.db.read_bytes()
    assert column(box.ok("doctor")["warnings"], "code") == ["paused"]
    assert box.db.read_bytes() == before
