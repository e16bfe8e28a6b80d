"""A mailbox written by any release opens whole in every later one.

formats/N.sql is a dump of a mailbox that the release of format N wrote. It is never edited. The release that freezes
a format adds its dump.
"""

from pathlib import Path

import pytest
from support import column, instant, rule

from agent_mail.base.db import VERSION

RELEASED = sorted(int(dump.stem) for dump in (Path(__file__).parent / "formats").glob("*.sql"))
SCHEMA = "SELECT sql FROM sqlite_master ORDER BY name"


def restore(box, version):
    box.db.parent.mkdir(exist_ok=True)
    with box.connect() as db:
        db.executescript((Path(__file__).parent / "formats" / f"{version}.sql").read_text(encoding="utf-8"))


@rule("care 10")
@pytest.mark.parametrize("version", RELEASED)
def test_every_format_opens_whole(box, version):
    restore(box, version)
    status = box.status()
    assert [status[key] for key in ("unread", "unacked", "coordinator", "awaits")] == [1, 1, "a:lead", 1]
    assert column(box.read()) == ["unread"]
    assert column(box.read("a:dev", "--all")) == ["before it joined", "read", "acked broadcast", "unread"]
    assert [(row["subject"], row["holders"]) for row in box.ok("open")["open"]] == [("open", ["a:lead", "human:owner"])]
    assert box.read("human:owner") == []
    assert box.send("a:lead", "a:dev", "read", "--body", "é", "--key", "k")["duplicate"] is True
    assert "a:dev" in str(box.ok("hook", "claude", input=b'{"hook_event_name": "SessionStart", "session_id": "c1"}'))


@pytest.mark.parametrize("version", RELEASED)
def test_an_upgraded_file_has_the_schema_of_a_new_one(box, version):
    box.ok("status")
    today = box.sql(SCHEMA)
    box.db.unlink()
    restore(box, version)
    box.ok("status")
    assert box.value("PRAGMA user_version") == VERSION
    assert box.sql(SCHEMA) == today


def test_format_2_keeps_its_tasks_retractions_and_phones(box):
    restore(box, 2)
    assert sorted(column(box.ok("tasks")["tasks"], "state")) == ["done", "offered"]
    assert column(box.receive("b:dev")["mail"], "subject").count("wrong") == 0
    assert "result" in column(box.receive("b:qa")["mail"], "body")
    assert box.ok("phone", "human:other")["phone"] and box.ok("doctor")["ok"]


def test_the_events_of_format_2_are_derived_from_what_it_kept(box):
    restore(box, 2)
    events = box.ok("log")["events"]
    assert {"joined", "asked", "escalated", "assigned", "reported"} <= {*column(events, "kind")}
    assert [instant(event["at"]) for event in events] == sorted(map(instant, column(events, "at")), reverse=True)
    assert [(event["state"], event["note"]) for event in events if event["kind"] == "reported"] == [("done", "result")]


def test_format_3_keeps_its_events_pauses_and_half_read_bodies(box):
    restore(box, 3)
    assert column(box.ok("log", "--project", "c")["events"], "kind") == ["paused", "reported", "assigned", "assigned"]
    assert [(row["state"], row.get("paused")) for row in box.ok("tasks", "c:qa")["tasks"]] == [("waiting", True)]
    assert [item["subject"] for item in box.receive("c:docs")["mail"] if "continues_at" in item] == ["long"]


def test_format_4_keeps_its_jobs_with_their_results_and_costs(box):
    restore(box, 4)
    (job,) = box.ok("tasks", "web:lead")["tasks"]
    assert (job["state"], job["cost"], job["result"]["check"]) == ("done", 0.75, "passed")
    assert job["result"]["files"] == ["api.txt", "db.txt"]
    parts = [task for task in box.ok("tasks", "--all")["tasks"] if task.get("job") == job["id"]]
    assert sorted(column(parts, "assignee")) == ["web:api", "web:db"]
