"""Copies, moves, mounts, clocks and other releases, under real watches."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import (
    AS_NOBODY,
    ROOT,
    ago,
    column,
    kill,
    linux_only,
    local_only,
    needs,
    posix_only,
    released,
    result_of,
    rule,
    still_blocked,
    until,
)

pytestmark = local_only


def subjects_in(box, path):
    return column(box.ok("read", "a:dev", "--limit", "999", env={"AGENT_MAIL_DB": str(path)}))


@rule("care 1")
def test_between_calls_the_file_alone_holds_every_message(box):
    watch = box.watch("a:idle")
    for n in range(6):
        box.send(subject=str(n))
        shutil.copy(box.db, box.folder / f"copy-{n}.db")
    assert [len(subjects_in(box, box.folder / f"copy-{n}.db")) for n in range(6)] == [1, 2, 3, 4, 5, 6]
    if sys.platform != "win32":
        box.db.rename(box.folder / "moved.db")
        assert len(subjects_in(box, box.folder / "moved.db")) == 6
        assert (watch.wait(20), json.loads(watch.stderr.read())["code"]) == (1, "mailbox_replaced")


@rule("care 1")
@posix_only
def test_deleting_the_side_files_under_a_watch_loses_nothing(box):
    watch = box.watch()
    for suffix in ("-wal", "-shm", "-wake", "-home"):
        subprocess.run(["rm", "-rf", f"{box.db}{suffix}"], check=True)
    box.send()
    assert (result_of(watch)["count"], column(box.read()), box.ok("doctor")["ok"]) == (1, ["hi"], True)


@rule("care 6")
@pytest.mark.parametrize("how", ["cp", "restore"])
def test_a_backup_put_back_under_watches_is_sound_and_leaves_none_deaf(box, how):
    box.send(subject="kept")
    box.ok("backup", "saved.db")
    box.plant(30)
    killed, living = box.watch("a:killed"), box.watch("a:qa")
    box.send(subject="later")
    kill(killed)
    box.ok("restore", "saved.db") if how == "restore" else shutil.copy(box.folder / "saved.db", box.db)
    until(lambda: column(box.ok("status", "--agent", "a:qa"), "watch_state") == ["armed"])
    box.send(to="a:qa")
    assert (result_of(living)["count"], column(box.read()), box.ok("doctor")["findings"]) == (1, ["kept"], [])


@rule("care 5")
def test_doctor_and_backup_find_nothing_wrong_under_load_and_doctor_exits_1_when_they_do(box):
    box.plant(200)

    def work(number):
        words = [
            ("doctor",),
            ("backup", f"b{number}.db"),
            ("receive", "a:dev"),
            ("send", "--from", "a:x", "--to", "*", "--subject", "s"),
        ]
        return box.ok(*words[number % 4])

    with ThreadPoolExecutor(6) as pool:
        assert all(result.get("ok", True) for result in pool.map(work, range(36)))
    assert box.ok("doctor", env={"AGENT_MAIL_DB": str(box.folder / "b33.db")})["ok"]
    box.sql("UPDATE agents SET unread = 500")
    done = box.run("doctor")
    assert (done.returncode, json.loads(done.stdout)["ok"], done.stderr) == (1, False, b"")
    assert box.ok("doctor", "--repair")["repaired"] == ["miscounted"]


@rule("inbox 13")
@posix_only
def test_after_a_suspend_a_live_watch_is_not_taken_for_killed(box):
    box.watch()
    box.sql("UPDATE watch_sessions SET last_seen = ?", ago(hours=8))
    assert "notices" not in box.send("a:lead", "a:dev", "s", "--quiet")
    assert box.status()["watch_state"] == "armed"


@rule("team 2")
@linux_only
def test_a_killed_watch_is_stale_to_a_second_user_too(box):
    if os.geteuid():
        pytest.skip("takes root, to act as a second user")
    box.ok("status")
    for folder in (*box.folder.parents[:3], box.folder):
        folder.chmod(folder.stat().st_mode | 0o011)
    box.db.parent.chmod(0o777), box.db.chmod(0o666)
    kill(box.watch())
    assert column(box.ok("status", program=box.patched(AS_NOBODY)), "watch_state") == ["stale"]


@rule("person 5")
@pytest.mark.parametrize(("code", "said"), [("raise SystemExit(3)", "status 3"), (None, "not found")])
def test_a_failing_or_missing_notify_command_shows_in_doctor_open_and_the_dashboard(box, code, said):
    env = {"AGENT_MAIL_NOTIFY": box.script("notify.py", code) if code else "no-such-program --flag"}
    assert box.run("doctor", env=env).returncode == (not code)
    box.watch("a:idle", env=env)
    box.ask(to="human:owner")
    failure = until(lambda: box.ok("open")["open"][0].get("alert_failed"))
    assert said in failure or sys.platform == "win32"
    assert column(json.loads(box.run("doctor").stdout)["findings"], "code") == ["notify_failed"]
    assert b"AGENT_MAIL_NOTIFY" in box.run("view").stdout


@rule("person 5")
def test_the_notify_command_gets_the_body_and_the_choices(box):
    log = box.folder / "told"
    script = box.script(
        "notify.py", f"import sys, os; open('t', 'wb').write(sys.stdin.buffer.read()); os.rename('t', {str(log)!r})"
    )
    box.armed("a:dev", "receive", "a:dev", "--wait", env={"AGENT_MAIL_NOTIFY": script})
    box.ask("a:dev", "human:owner", "--body", "why", "--choice", "A", "--choice", "B")
    until(log.exists)
    assert [json.loads(log.read_bytes())[key] for key in ("body", "choices")] == ["why", ["A", "B"]]


@rule("care 10")
@linux_only
def test_a_mailbox_of_release_0_6_opens_whole_and_its_running_watch_ends_with_an_error(box):
    old = released(box.folder)
    in_claude = {**old, "env": {**old["env"], "CLAUDE_CODE_SESSION_ID": "c1"}}
    box.join("a:dev", "a:lead", **in_claude)
    keyed = ("a:dev", "a:lead", "gate?", "--blocks", "halted", "--key", "k")
    question = box.send(*keyed, **old)
    box.send(to="*", **old), box.ok("escalate", "a:lead", question["id"], **old)
    entry = json.loads(box.run("setup", "claude", "--dry-run", **old).stdout)["hooks"]["SessionStart"][0]["hooks"][0]
    box.ok("read", "a:qa", **old)
    watch = box.watch("a:qa", **old)
    before = box.ok("status", "--fields", "agent,unread,unacked,owes,awaits,coordinator", **old)
    assert box.ok("status", "--fields", "agent,unread,unacked,owes,awaits,coordinator") == before
    assert (watch.wait(20), json.loads(watch.stderr.read())["code"]) == (1, "newer_mailbox")
    assert box.send(*keyed)["duplicate"] and box.ok("doctor")["ok"]
    assert box.ok("open")["open"][0]["holders"] == ["a:lead", "human:operator"]
    # An upgrade puts this release where that entry looks for its code.
    line = entry["command"].replace(old["env"]["PYTHONPATH"], str(ROOT / "src"))
    assert "agent_mail.cli" in line
    assert "you are a:dev" in str(box.shell(line, input=b'{"hook_event_name": "SessionStart", "session_id": "c1"}'))


@rule("care 4", "care 10")
@linux_only
def test_sqlite_releases_far_apart_share_a_mailbox_and_the_upgrade_heals_format_1s_damage(box):
    # Later Pythons need functions that this SQLite lacks.
    python, oldest = str(needs("oldest-python")), {"LD_PRELOAD": str(needs("old-sqlite"))}
    old = {"program": [python, *box.patched("")[1:]], "env": oldest}
    newest = {"program": [str(needs("newest-python")), *box.patched("")[1:]]}
    assert box.ok("describe", **old)["storage"]["sqlite_version"] == "3.26.0"
    insert = """import os, sqlite3, sys
db = sqlite3.connect(os.environ["AGENT_MAIL_DB"], isolation_level=None)
rows = [(sys.argv[1] + str(n), f"2026-03-01T10:00:{n % 60:02}.{n * 4999:06}+01:00") for n in range(200)]
db.executemany("INSERT INTO watch_sessions (id, agent, started_at, last_seen) VALUES (?1, 'a:dev', ?2, ?2)", rows)
db.executemany("INSERT INTO messages (id, sender, recipient, subject, created) VALUES (?, 'a:x', '*', 's', ?)", rows)
print(0)"""
    box.send(**released(box.folder))
    box.ok("-c", insert, "first", program=[python], env=oldest)
    assert box.value("PRAGMA integrity_check") != "ok" or sqlite3.sqlite_version_info < (3, 30)
    box.ok("status")
    box.ok("-c", insert, "second", program=[python], env=oldest)
    for options in (old, newest, {}):
        task = box.ok("assign", "--from", "a:lead", "--to", "a:dev", "--subject", "s", **options)["id"]
        box.join("a:dev", **options), box.receive("a:dev", "--timeout", "0", **options)
        box.ok("retract", "a:lead", task, **options), box.ok("cleanup", "--older-than", "9999", **options)
        assert box.ok("doctor", **options)["findings"] == []
    assert box.ok("doctor", "--repair", **old)["ok"]


@pytest.fixture
def mounted(box):
    """The mailbox's path through a second view, whose locks do not meet the first's."""
    bindfs, view = needs("bindfs"), box.folder / "view"
    box.db.parent.mkdir(), view.mkdir()
    if subprocess.run([bindfs, "--no-allow-other", box.db.parent, view], capture_output=True, check=False).returncode:
        pytest.skip("this machine may not mount FUSE")
    yield {"AGENT_MAIL_DB": str(view / "mail.db")}
    box.close()
    subprocess.run([shutil.which("fusermount3") or "fusermount", "-uz", view], check=True)


@rule("care 3")
@linux_only
@pytest.mark.parametrize("first", ["local", "mount", "both"])
def test_a_second_view_is_refused_so_there_are_as_many_rows_as_receipts(box, mounted, first):
    views = {"local": {}, "mount": mounted}
    if first in views:
        box.ok("status", env=views[first])
    words = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s")
    with ThreadPoolExecutor(4) as pool:
        calls = list(pool.map(lambda name: (name, box.run(*words, env=views[name])), [*views] * 15))
    (winner,) = {name for name, done in calls if done.returncode == 0}
    errors = [json.loads(done.stderr) for _, done in calls if done.returncode]
    assert column(errors, "code") == ["unsafe_mount"] * 15 and "AGENT_MAIL_REMOTE" in errors[0]["error"]
    assert (box.value("SELECT count(*) FROM messages"), box.value("PRAGMA integrity_check")) == (15, "ok")
    assert first in (winner, "both")
    loser = views[next(name for name in views if name != winner)]
    assert b"unsafe_mount" in box.run("doctor", env=loser).stdout
    time.sleep(1.1)  # That is how long the mount remembers a file's size.
    box.ok(*words, env={**loser, "AGENT_MAIL_TRUST_LOCKS": "1"})


@rule("care 3")
@linux_only
def test_a_mailbox_copied_away_from_a_mount_or_bound_on_one_kernel_keeps_working(box, mounted):
    box.send(env=mounted)
    time.sleep(0.01)
    subprocess.run(["cp", "-a", box.db.parent, box.folder / "copy"], check=True)
    copy = {"AGENT_MAIL_DB": str(box.folder / "copy/mail.db")}
    watch = box.start("watch", "a:qa", env=copy)
    assert still_blocked(watch)
    (box.folder / "bound").mkdir()
    line = (
        "mount --bind copy bound && AGENT_MAIL_DB=$PWD/bound/mail.db agent-mail send --from a:x --to a:qa --subject s"
    )
    box.ok("-rm", "sh", "-c", line, program=["unshare"])
    assert result_of(watch)["count"] == 1
