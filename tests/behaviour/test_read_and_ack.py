import pytest
from support import MISSING_ID, column, instant, rule

KEYS = ["id", "sender", "recipient", "subject", "body", "refs", "reply_to", "type", "created", "read_at", "acked_at"]


def counts(box, agent="a:dev"):
    status = box.status(agent)
    return status["unread"], status["unacked"]


@rule("inbox 3")
def test_read_gives_direct_mail_and_broadcasts_once_and_never_ones_own(box):
    for sender, to in [("a:lead", "a:dev"), ("a:lead", "*"), ("a:dev", "*"), ("a:dev", "a:dev"), ("a:lead", "a:qa")]:
        box.send(sender, to, f"{sender}>{to}")
    mail = box.read()
    assert column(mail) == ["a:lead>a:dev", "a:lead>*"]
    assert [list(message) for message in mail] == [KEYS] * 2
    assert column(mail, "read_at") == [None, None]
    assert box.read() == []
    assert all(column(box.read("a:dev", "--all"), "read_at"))
    assert column(box.read("a:qa")) == ["a:lead>*", "a:dev>*", "a:lead>a:qa"]


@rule("inbox 4")
def test_a_broadcasts_marks_are_each_readers_own(box):
    sent = box.send(to="*")["id"]
    box.read("a:dev", "--ack")
    for flags in (["--all"], ["--thread", sent]):
        (mine,), (theirs,) = box.read("a:dev", *flags), box.read("a:qa", "--no-mark-read", *flags)
        assert mine["read_at"] and mine["acked_at"]
        assert (theirs["read_at"], theirs["acked_at"]) == (None, None)


@rule("inbox 3")
def test_the_limit_marks_only_what_it_prints_and_prefers_direct_mail(box):
    box.plant(30, to="*", subject="b{}")
    box.plant(3, subject="d{}")
    assert column(box.read("a:dev", "--limit", "4")) == ["b0", "d0", "d1", "d2"]
    assert column(box.read()) == [f"b{n}" for n in range(1, 21)]
    assert len(box.read("a:dev", "--limit", "9" * 30)) == 9


@rule("inbox 3")
@pytest.mark.parametrize("limit", ["0", "-1"])
def test_a_limit_below_one_is_refused(box, limit):
    box.send()
    assert "at least 1" in box.fails("read", "a:dev", "--limit", limit)["error"]
    assert counts(box) == (1, 1)


@rule("inbox 3")
def test_all_from_and_no_mark_read(box):
    box.send("a:qa", "*", "first")
    box.send("a:lead", "*", "second")
    box.send("a:qa", "a:dev", "third")
    before = box.dump()
    assert len(box.read("a:dev", "--no-mark-read")) == 3
    assert box.dump() == before
    assert column(box.read("a:dev", "--from", "a:lead")) == ["second"]
    assert column(box.ok("read", "--all", "a:dev", "--limit", "2", "--from", "", "--fields", "")) == ["first", "second"]
    assert column(box.read()) == ["third"]


@rule("inbox 3")
def test_a_thread_comes_whole_from_any_message_and_marks_nothing(box):
    (root,) = box.plant(subject="root")
    branches = box.plant(25, reply_to=root)
    (leaf,) = box.plant(sender="a:qa", to="a:lead", reply_to=branches[3].upper())
    box.plant(subject="apart")
    for start in (root, branches[9], leaf):
        assert column(box.read("a:dev", "--thread", start), "id") == [root, *branches, leaf]
    assert column(box.read("a:dev", "--thread", leaf, "--limit", "2"), "id") == [root, branches[0]]
    assert counts(box) == (27, 27)


@rule("inbox 3")
def test_a_thread_survives_a_lost_root_and_a_loop(box):
    siblings = box.plant(2, reply_to=MISSING_ID)
    assert column(box.read("a:dev", "--thread", siblings[0]), "id") == siblings
    box.sql("UPDATE messages SET reply_to = CASE id WHEN ? THEN ? ELSE ? END", *siblings, siblings[0])
    assert column(box.read("a:dev", "--thread", siblings[1]), "id") == siblings


@rule("inbox 4")
def test_read_ack_acks_exactly_what_it_prints(box):
    box.plant(3)
    assert column(box.read("a:dev", "--ack", "--limit", "2"), "acked_at") == [None, None]
    assert box.fails("read", "a:dev", "--ack", "--no-mark-read")["code"] == "conflict"
    assert counts(box) == (1, 1)


@rule("calls 6")
def test_an_empty_read_takes_no_write_lock(either):
    either.send(to="a:qa")
    with either.locked():
        assert either.read() == []


@rule("inbox 4")
@pytest.mark.parametrize("to", ["a:dev", "*"])
def test_read_and_ack_are_independent_and_a_repeat_keeps_the_first_time(box, to):
    box.send("a:dev", "a:lead")
    sent = box.send(to=to)["id"]
    first = box.ok("ack", "a:dev", sent)
    assert first == {
        "message_id": sent,
        "agent": "a:dev",
        "acked_at": first["acked_at"],
        "count": 1,
        "message_ids": [sent],
    }
    assert counts(box) == (1, 0)
    assert box.ok("ack", "a:dev", sent) == first
    assert instant(box.read()[0]["acked_at"]) == instant(first["acked_at"])


@rule("inbox 4")
def test_only_a_recipient_can_ack_and_a_batch_is_all_or_nothing(box):
    mine, theirs, broadcast = (box.send(to=to)["id"] for to in ("a:dev", "a:qa", "*"))
    assert box.fails("ack", "a:dev", mine, theirs)["code"] == "not_recipient"
    assert box.fails("ack", "a:lead", broadcast)["code"] == "not_recipient"
    assert len(box.fails("ack", "a:dev", mine, MISSING_ID, theirs)["problems"]) == 2
    assert (counts(box), counts(box, "a:qa")) == ((2, 2), (2, 2))
    result = box.ok("ack", "a:dev", mine, broadcast, mine)
    assert (result["count"], result["message_ids"], "message_id" in result) == (2, [mine, broadcast], False)
    assert (counts(box), counts(box, "a:qa")) == ((2, 0), (2, 2))


@rule("inbox 4")
def test_ack_all_leaves_mail_that_was_never_seen(box):
    seen = [box.send()["id"], box.send(to="*")["id"]]
    box.read()
    box.send()
    box.send(to="*")
    assert box.ok("ack", "a:dev", "--all")["message_ids"] == seen
    assert counts(box) == (2, 2)
    assert box.ok("ack", "a:dev", "--all")["count"] == 0
