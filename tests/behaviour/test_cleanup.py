import pytest
from support import ago, column, posix_only, result_of, rule, slow, until

PERSON = "human:operator"
DAY = 86400


def subjects(box):
    return sorted(subject for (subject,) in box.sql("SELECT subject FROM messages"))


@rule("care 7")
@pytest.mark.parametrize("flags", [[], ["--older-than", "0"], ["--older-than", "-1"], ["--dry-run"]])
def test_the_age_is_required_and_at_least_a_day(box, flags):
    box.plant(created=ago(days=900))
    assert "--older-than" in box.fails("cleanup", *flags)["error"]
    assert len(box.read()) == 1


@rule("care 7")
@pytest.mark.parametrize("days", ["5", "999999", "9" * 30])
def test_nothing_that_old(box, days):
    box.plant(created=ago(days=4))
    assert box.ok("cleanup", "--older-than", days) == {"deleted_count": 0}
    assert box.ok("cleanup", "--older-than", days, "--dry-run") == {"deleted_count": 0}


@rule("care 7")
def test_cleanup_deletes_old_mail_with_its_marks_and_old_watch_rows(box):
    newest, oldest = ago(9, days=3), ago(-8, days=3, hours=2)
    ids = box.plant(created=newest, subject="x") + box.plant(to="*", created=oldest, subject="x")
    kept = box.send(to="*")["id"]
    box.read()
    box.plant_watch("a:gone", ago(days=3), "released")
    box.plant_watch("a:dev", ago(hours=3), "released")
    before = box.dump()
    assert box.ok("cleanup", "--older-than", "2", "--dry-run") == {
        "dry_run": True,
        "would_delete": 2,
        "oldest": oldest,
        "newest": newest,
        "messages": [{"id": each, "sender": "a:lead", "subject": "x"} for each in ids],
    }
    assert box.dump() == before
    result = box.ok("cleanup", "--older-than", "2")
    assert result == {"deleted_count": 2, "oldest_deleted": oldest, "newest_deleted": newest}
    assert box.sql("SELECT message_id FROM broadcast_acks") == [(kept,)]
    assert [(row["agent"], row["unread"], row["unacked"]) for row in box.ok("status")] == [
        ("a:dev", 0, 1),
        ("a:lead", 0, 0),
    ]


@rule("care 7")
def test_a_broadcast_after_a_full_cleanup_is_still_delivered(box):
    box.plant(3, to="*", created=ago(days=9))
    box.read()
    box.ok("cleanup", "--older-than", "1")
    box.send(to="*", subject="new")
    assert column(box.read()) == ["new"]


@rule("care 7")
@posix_only
def test_age_is_an_instant_whatever_the_zones(box):
    box.plant(created=ago(-8, hours=8), subject="young")
    box.plant(created=ago(14, hours=25))
    assert box.ok("cleanup", "--older-than", "1", "--unread", env={"TZ": "JST-9"})["deleted_count"] == 1
    assert column(box.read()) == ["young"]


@rule("care 7")
@slow
def test_300000_messages_go_in_batches_with_a_bounded_preview(box):
    box.ok("status")
    box.sql(
        """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
        INSERT INTO messages (id, sender, recipient, subject, created)
        SELECT printf('%08x-0000-4000-8000-000000000000', i), 'a:lead', 'a:dev', 's', ? FROM n""",
        ago(days=9),
    )
    preview = box.ok("cleanup", "--older-than", "1", "--unread", "--dry-run")
    assert (preview["would_delete"], len(preview["messages"]), preview["truncated"]) == (300_000, 100, True)
    cleanup = box.start("cleanup", "--older-than", "1", "--unread")
    until(lambda: 0 < box.value("SELECT messages FROM totals") < 300_000)
    box.send(subject="meanwhile")
    assert result_of(cleanup)["deleted_count"] == 300_000
    assert column(box.read()) == ["meanwhile"]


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
