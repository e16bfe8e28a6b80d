import json
import os
import shutil
import signal
import time

import pytest
from support import ago, column, kill, posix_only, result_of, rule, slow, still_blocked, until


def presence(box, agent="a:dev"):
    status = box.status(agent)
    return status["watch_state"], status["watching"]


@rule("inbox 11")
def test_a_watch_is_armed_until_mail_wakes_it_and_marks_nothing(either):
    watch = either.watch()
    status = either.status()
    assert (status["watch_state"], status["watching"], status["released_at"]) == ("armed", True, None)
    either.send(to="a:qa")
    either.send("a:dev", "*")
    either.send("a:dev", "a:dev")
    assert still_blocked(watch)
    receipt = either.send("a:lead", "a:dev", "go", "--body", "secret")
    del receipt["recipient"]
    assert result_of(watch) == {
        "agent": "a:dev",
        "messages": [receipt],
        "count": 1,
        "timeout": False,
        "reachable": False,
        "next": ["agent-mail read a:dev", "agent-mail watch a:dev"],
    }
    status = either.status()
    assert (status["watch_state"], status["watching"], status["unread"]) == ("released", True, 1)
    assert either.sql("SELECT released_at, released_reason FROM watch_sessions") == [
        (status["released_at"], "delivered")
    ]


@rule("inbox 11")
def test_once_with_no_mail_is_a_timeout_with_exit_0(box):
    assert box.ok("watch", "a:dev", "--once") == {
        "agent": "a:dev",
        "messages": [],
        "count": 0,
        "timeout": True,
        "reachable": False,
        "next": ["agent-mail watch a:dev"],
    }
    assert box.sql("SELECT state, released_reason FROM watch_sessions") == [("released", "timeout")]


@rule("inbox 11")
def test_mail_from_a_writer_that_does_not_ring_wakes_it_too(box):
    watch = box.watch()
    box.plant(to="*")
    assert result_of(watch)["count"] == 1


@rule("inbox 11")
@pytest.mark.parametrize("minutes", ["4.9", "241", "nan", "-5"])
def test_a_timeout_outside_5_to_240_minutes_is_refused(box, minutes):
    assert "between 5 and 240" in box.fails("watch", "a:dev", "--timeout-minutes", minutes)["error"]


@rule("inbox 11")
def test_seconds_are_refused_with_the_right_flag(box):
    for flag in ("--timeout", "--poll"):
        assert "--timeout-minutes" in box.fails("watch", "a:dev", flag, "30")["error"]
    assert box.fails("watch", "a:dev", "--once", "--timeout-minutes", "5")["code"] == "conflict"
    box.send()
    assert [box.ok("watch", "a:dev", "--timeout-minutes", m)["count"] for m in ("5", "7.5", "240")] == [1, 1, 1]


@rule("inbox 11")
def test_a_big_backlog_gives_50_envelopes_with_direct_mail_and_the_total(box):
    box.plant(20_000, to="*")
    box.plant(subject="your task")
    result = box.ok("watch", "a:dev")
    assert (len(result["messages"]), result["count"], result["truncated"]) == (50, 20_001, True)
    assert "your task" in column(result["messages"])


@rule("team 2")
def test_of_two_watches_only_the_first_to_exit_is_reachable(box):
    first, second = box.watch(), box.watch()
    assert box.ok("watch", "a:dev", "--once")["reachable"] is True
    assert box.sql("SELECT state FROM watch_sessions ORDER BY rowid") == [("armed",), ("armed",), ("released",)]
    assert (box.status()["watch_state"], box.status()["released_at"]) == ("armed", None)
    box.send()
    assert sorted(result_of(watch)["reachable"] for watch in (first, second)) == [False, True]
    assert presence(box) == ("released", True)


@rule("team 2")
@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
def test_a_signal_ends_a_watch_quietly_and_it_is_stale_at_once(box, name):
    number = getattr(signal, name)
    watch = box.watch()
    kill(watch, number)
    assert (watch.communicate(), watch.returncode) == ((b"", b""), -number)
    assert presence(box) == ("stale", True)
    assert box.ok("watch", "a:dev", "--once")["reachable"] is False
    assert presence(box) == ("released", True)


@rule("team 2")
@posix_only
def test_a_watch_killed_just_after_another_ones_clean_exit_is_stale(box):
    watch = box.watch()
    box.ok("watch", "a:dev", "--once")
    kill(watch)
    watch.communicate()
    assert presence(box) == ("stale", True)


@rule("team 2")
def test_a_clean_exit_after_an_unprovable_death_ends_as_released(box):
    box.plant_watch("a:dev", ago(seconds=30))
    assert box.ok("watch", "a:dev", "--once")["reachable"] is True
    box.sql("UPDATE watch_sessions SET last_seen = ? WHERE state = 'armed'", ago(seconds=90))
    assert presence(box) == ("released", True)


@rule("team 2")
@posix_only
def test_a_missing_fifo_or_another_kernels_proves_nothing(box):
    watch = box.watch()
    kill(watch)
    watch.communicate()
    (fifo,) = (box.db.parent / "mail.db-wake").iterdir()
    fifo.rename(fifo.with_suffix(".otherkernel"))
    assert presence(box) == ("armed", True)


@rule("inbox 13")
@slow
def test_a_watch_outlives_a_long_lock_and_keeps_its_heartbeat(either):
    watch = either.watch()
    with either.locked("EXCLUSIVE") as db:
        (armed_at,) = db.execute("SELECT last_seen FROM watch_sessions").fetchone()
        time.sleep(6.5)
    until(lambda: either.status()["last_seen"] != armed_at)
    assert presence(either) == ("armed", True)
    either.send()
    assert result_of(watch)["count"] == 1


@rule("inbox 13")
@posix_only
def test_a_watch_ends_when_its_reader_has_gone(box):
    watch = box.watch()
    watch.stdout.close()
    assert watch.wait(20) == 1
    assert presence(box)[0] == "stale"


@rule("inbox 13")
@posix_only
@pytest.mark.parametrize("replaced", [False, True])
def test_a_watch_never_waits_on_a_dead_file(box, replaced):
    watch = box.watch()
    shutil.rmtree(box.db.parent, ignore_errors=True)  # The watch may be removing the WAL at the same moment.
    if replaced:
        box.send(subject="to the new file")
    assert watch.wait(20) == 1
    assert json.loads(watch.stderr.read())["code"] == "mailbox_replaced"
    assert column(box.read()) == ["to the new file"] * replaced


@rule("inbox 13")
def test_a_watch_works_where_it_cannot_make_its_folder(box):
    box.ok("status")
    (box.db.parent / "mail.db-wake").touch()
    watch = box.watch()
    assert presence(box) == ("armed", True)
    box.send()
    assert result_of(watch)["count"] == 1


@rule("inbox 13")
@posix_only
def test_old_fifos_are_cleared_away_but_never_a_living_one(box):
    dead, folder = box.watch(), box.db.parent / "mail.db-wake"
    kill(dead)
    dead.communicate()
    (leftover,) = folder.iterdir()
    box.watch()
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    box.send("a:dev", "*")
    assert not leftover.exists()
    assert len(list(folder.iterdir())) == 1


@rule("team 2")
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("armed", 30)], ("armed", True)),
        ([("armed", 90)], ("stale", False)),
        ([("released", 30)], ("released", True)),
        ([("released", 90)], ("released", False)),
        ([("released", 200), ("armed", 100)], ("stale", False)),
        ([("armed", 200), ("released", 100)], ("released", False)),
        ([("armed", 30), ("released", 10)], ("armed", True)),
        ([("armed", -9000)], ("stale", False)),
        ([("armed", -9000), ("released", 10)], ("released", True)),
        ([("released", -9000), ("armed", 100)], ("stale", False)),
    ],
)
def test_watch_state_follows_the_rows_compared_as_instants(box, rows, expected):
    for (state, seconds), zone in zip(rows, (9, -8), strict=False):
        box.plant_watch("a:dev", ago(zone, seconds=seconds), state)
    assert presence(box) == expected


@rule("team 1")
def test_status_lists_who_sent_was_addressed_or_watched(box):
    box.send("b:z", "a:dev")
    box.send("b:z", "*")
    box.ok("watch", "ab:idle", "--once")
    box.read("c:lurker")
    rows = box.ok("status")
    assert [(row["agent"], row["unread"], row["unacked"], row["watch_state"]) for row in rows] == [
        ("a:dev", 2, 2, "never"),
        ("ab:idle", 1, 1, "released"),
        ("b:z", 0, 0, "never"),
    ]
    assert (rows[0]["watching"], rows[0]["last_seen"], rows[0]["released_at"]) == (False, None, None)
    assert box.ok("status", "--project", "a") == rows[:1]
    assert box.ok("status", "--agent", "no:body") == []
