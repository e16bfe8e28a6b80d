import pytest
from support import MISSING_ID, ago, column, result_of, rule, slow

ME = {"AGENT_MAIL_ID": "a:dev"}


def codes(receipt):
    return column(receipt.get("notices", []), "code")


@rule("calls 4")
def test_the_environment_supplies_a_missing_identity_and_narrows_nothing(box):
    sent = box.send()["id"]
    assert box.ok("send", "--to", "a:qa", "--subject", "s", env=ME)["sender"] == "a:dev"
    assert box.send("a:other", "a:qa", env=ME)["sender"] == "a:other"
    for command in (["watch", "--once"], ["brief"], ["join"], ["ack", sent], ["ack", "--all"]):
        assert box.ok(*command, env=ME)["agent"] == "a:dev"
    assert box.ok("reply", sent, env=ME)["recipient"] == "a:lead"
    assert column(box.ok("read", env=ME), "id") == [sent]
    assert len(box.ok("read", "a:qa", env=ME)) == 2
    assert (len(box.ok("status", env=ME)), len(box.ok("search", env=ME))) == (4, 4)
    assert "AGENT_MAIL_ID" in box.fails("read", env={"AGENT_MAIL_ID": "Bad"})["error"]
    assert "AGENT_MAIL_ID" in box.fails("ack", sent, status=2)["error"]


@rule("calls 3")
def test_a_unique_prefix_is_an_id_and_an_ambiguous_one_lists_the_candidates(box):
    box.plant(2)
    twins = [MISSING_ID, MISSING_ID[:12] + "f" + MISSING_ID[13:]]
    box.sql("UPDATE messages SET id = CASE rowid WHEN 1 THEN ? ELSE ? END", *twins)
    assert box.fails("ack", "a:dev", MISSING_ID[:8])["candidates"] == twins
    assert box.fails("ack", "a:dev", MISSING_ID[:7])["code"] == "invalid_id"
    assert box.fails("send", "--to", "a:x", "--subject", "s", "--reply-to", "abcdef12", env=ME)["code"] == "not_found"
    assert box.ok("ack", "a:dev", twins[1][:13].upper())["message_id"] == twins[1]
    box.send("a:dev", "a:qa", "re", "--reply-to", twins[0][:13])
    assert column(box.read("a:qa"), "reply_to") == twins[:1]


@rule("mail 6")
def test_reply_goes_to_the_sender_in_the_thread_and_acks(box):
    first, second = box.send(subject="plan")["id"], box.send(to="*", subject="x" * 1000)["id"]
    receipt = box.ok("reply", "a:dev", first, "--body", "ok", "--ref", "home")
    assert (list(receipt), receipt["recipient"], receipt["subject"]) == (
        list(box.send(to="a:qa")),
        "a:lead",
        "Re: plan",
    )
    assert box.ok("reply", "a:lead", receipt["id"], "--no-ack")["subject"] == "Re: plan"
    assert len(box.ok("reply", "a:dev", second)["subject"]) == 1000
    assert [bool(at) for at in column(box.read(), "acked_at")] == [True, True, False]
    assert [(row["reply_to"], row["acked_at"]) for row in box.read("a:lead")] == [(first, None), (second, None)]


@rule("mail 6")
def test_a_reply_to_ones_own_or_anothers_mail_acks_nothing(box):
    sent = box.send()["id"]
    own = box.ok("reply", "a:lead", sent, "--subject", "also", "--blocks", "none")
    assert (own["recipient"], own["subject"], own["obligation"]["blocks"]) == ("a:dev", "also", "none")
    assert box.ok("reply", "a:qa", sent)["recipient"] == "a:lead"
    assert box.status()["unacked"] == 2
    assert box.fails("reply", "a:lead", box.send(to="*")["id"], "--blocks", "none")["code"] == "invalid_question"
    assert box.value("SELECT count(*) FROM messages") == 4


@rule("mail 4")
def test_a_key_stores_a_message_once_under_concurrency(either):
    words = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s", "--key", "k")
    receipts = [result_of(sender) for sender in [either.start(*words) for _ in range(8)]]
    assert sorted(receipt.pop("duplicate", False) for receipt in receipts) == [False] + [True] * 7
    assert receipts == receipts[:1] * 8
    for other in (["--body", "b"], ["--to", "a:qa"], ["--blocks", "none"]):
        assert either.fails(*words, *other)["code"] == "key_reused"
    assert "duplicate" not in either.send("a:qa", "a:dev", "s", "--key", "k")
    assert column(either.read(), "sender") == ["a:lead", "a:qa"]


@rule("mail 5")
def test_several_recipients_each_get_a_copy_or_nobody_does(box):
    receipt = box.send("a:lead", "a:x, a:y", "s", "--to", "a:z", "--to", "a:x")
    assert column(receipt["copies"], "recipient") == ["a:x", "a:y", "a:z"]
    assert receipt["copies"][0] == {"id": receipt["id"], "recipient": receipt["recipient"]}
    for bad in ("a:x,BAD", "a:x,,a:Y", "a:x,*", "a:x,nobody:*"):
        box.fails("send", "--from", "a:lead", "--subject", "s", "--to", bad)
    for copy in receipt["copies"]:
        assert [(row["id"], row["type"]) for row in box.read(copy["recipient"])] == [(copy["id"], "direct")]


@rule("mail 5")
def test_a_project_wildcard_is_every_member_but_the_sender_and_typos(box):
    for agent in ("web:lead", "web:tests", "webby:other"):
        box.join(agent)
    box.send("web:lead", "web:test,web:unstarted")
    first = box.send("web:lead", "web:*", "s", "--key", "k")
    assert column(first["copies"], "recipient") == ["web:tests", "web:unstarted"]
    box.join("web:late")
    assert box.send("web:lead", "web:*", "s", "--key", "k") == {**first, "duplicate": True}
    assert box.fails("send", "--from", "webby:other", "--to", "webby:*", "--subject", "s")["code"] == "no_recipients"


@rule("mail 7")
@pytest.mark.parametrize(
    ("known", "typed", "is_typo"),
    [
        ("web:tests", "web:test", True),
        ("web:lead", "wbe:lead", True),
        ("web:code-review", "web:codereview", True),
        ("web:worker-1", "web:wroker-1", True),
        ("web:worker-1", "web:worker-2", False),
        ("web:worker1", "web:worker12", False),
        ("web:worker-a", "web:worker-b", False),
        ("web:frontend", "web:backend", False),
    ],
)
def test_a_near_miss_of_a_known_identity_draws_a_notice_and_is_still_sent(box, known, typed, is_typo):
    box.join(known)
    for _ in range(2):
        notices = box.send(to=typed).get("notices", [])
        assert [(n["code"], n["did_you_mean"]) for n in notices] == [("unknown_recipient", known)] * is_typo
    assert len(box.read(typed)) == 2
    assert codes(box.send(to=typed)) == []


@rule("mail 7")
def test_the_other_notices(box):
    box.join("a:mentor")
    box.plant_watch("a:killed", ago(minutes=5))
    box.plant_watch("a:resting", ago(minutes=5), "released")
    assert codes(box.ask("a:dev", "a:lead", "--delegate", "a:mentr")) == ["unknown_recipient"]
    assert codes(box.join("a:dev", "a:mentr")) == ["unknown_recipient"]
    assert codes(box.send(to="a:killed")) == ["recipient_stale"]
    assert codes(box.send(to="a:lead")) == ["sent_to_self"]
    assert codes(box.send("a:lead", "a:dev", "s", "--reply-to", MISSING_ID)) == ["unknown_parent"]
    assert "notices" not in box.send(to="a:resting")


@rule("inbox 8")
def test_the_envelope_offers_only_what_applies(box):
    empty = {"agent": "a:dev", "messages": [], "count": 0, "remaining": 0, "reachable": False, "next": []}
    assert box.read("a:dev", "--envelope") == empty
    ids = [box.ask("a:lead", "a:dev")["id"], *box.plant(2)]
    box.ok("watch", "a:dev", "--once")
    result = box.read("a:dev", "--envelope", "--limit", "2", "--fields", "id")
    assert (result["messages"], result["count"], result["remaining"]) == ([{"id": i} for i in ids[:2]], 2, 1)
    steps = ["read a:dev --envelope", f"ack a:dev {ids[0]} {ids[1]}", "open a:dev", "watch a:dev"]
    assert result["next"] == [f"agent-mail {step}" for step in steps]
    assert box.read("a:dev", "--envelope", "--ack")["next"] == result["next"][2:]
    box.watch()
    assert box.read("a:dev", "--envelope") == {**empty, "reachable": True, "next": result["next"][2:3]}


@rule("inbox 4")
def test_unacked_is_the_way_back_and_newest_takes_from_the_recent_end(box):
    ids = box.plant(2) + box.plant(2, to="*") + box.plant(1)
    box.read()
    box.ok("ack", "a:dev", ids[0], ids[2])
    ids += box.plant(1)
    assert column(box.read("a:dev", "--unacked"), "id") == [ids[1], ids[3], ids[4]]
    assert box.status()["unread"] == 1
    assert column(box.read("a:dev", "--all", "--newest", "--limit", "3"), "id") == ids[3:]


@rule("team 4")
def test_the_first_join_sets_aside_broadcasts_more_than_a_day_old(box):
    box.plant(3, to="*", created=ago(9, hours=25), subject="old")
    box.plant(to="*", created=ago(-8, hours=23), subject="recent")
    box.plant(to="*", created=ago(days=9), subject="old")
    box.plant(created=ago(days=9), subject="task")
    joined = box.join("a:dev")
    assert (joined["unread"], joined["unacked"], box.ok("watch", "a:dev", "--once")["count"]) == (2, 2, 2)
    box.plant(to="*", created=ago(days=9), subject="slow clock")
    box.join("a:dev")
    assert column(box.read()) == ["recent", "task", "slow clock"]
    assert (len(box.read("a:dev", "--all")), len(box.ok("search", "old")), len(box.read("a:qa"))) == (7, 4, 6)
    assert (box.status()["unread"], box.status()["unacked"], len(box.read("a:dev", "--unacked"))) == (0, 3, 3)


@rule("inbox 9")
def test_brief_says_where_things_stand_and_changes_nothing(box):
    box.join("a:dev", "a:lead")
    box.join("a:qa", "a:lead")
    box.plant_watch("a:qa", ago(minutes=5))
    owed, awaited = box.ask()["id"], box.ask("a:lead", "a:qa")["id"]
    joined, before = box.join("a:lead", "human:owner"), box.dump()
    brief = box.ok("brief", "a:lead")
    assert box.dump() == before
    assert list(brief) == list(joined)
    assert [brief[key] for key in ("coordinator", "watch_state", "unread", "unacked")] == ["human:owner", "never", 1, 1]
    assert (column(brief["owes"], "id"), column(brief["awaits"], "id")) == ([owed], [awaited])
    assert brief["reports"] == [{"agent": "a:qa", "watch_state": "stale"}, {"agent": "a:dev", "watch_state": "never"}]
    stranger = box.ok("brief", "a:laed")
    assert (stranger["known"], stranger["did_you_mean"], "known" in brief) == (False, ["a:lead"], False)


@rule("inbox 9")
@pytest.mark.parametrize(
    ("length", "messages", "budget"), [pytest.param(5, 100_000, 2000, marks=slow), (190, 10, 4000)]
)
def test_brief_stays_small_in_a_busy_mailbox(box, length, messages, budget):
    lead, workers = "a:" + "l" * length, [f"a:{'w' * length}-{n}" for n in range(10)]
    box.plant(messages, "a:qa", lead)
    box.join(lead, "human:" + "h" * length)
    for worker in workers:
        box.join(worker, lead)
    for worker in workers[:4]:
        box.ask(worker, lead, subject="長" * 1000)
        box.ok("reply", worker, box.ask(lead, worker, subject='"' * 1000)["id"])
    box.read(lead)
    assert len(box.run("brief", lead).stdout) < budget
    brief = box.ok("brief", lead)
    assert [brief[key] for key in ("owes_total", "awaits_total", "reports_total")] == [4, 4, 10]
    assert brief["owes"] and brief["awaits"]


@rule("mail 11")
@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("PAGING api", ["Paging"]),
        ("paging missing", []),
        ("привет", ["ПРИВЕТ"]),
        ("STRASSE cafe\u0301", ["Straße"]),
        ("οδοσ", ["ΟΔΟΣ"]),
        ("istanbul", ["İSTANBUL"]),
        ("0%", ["100%"]),
        ("a_b", ["100%"]),
        ("%", ["100%"]),
        ("\"it's\\", ["100%"]),
    ],
)
def test_search_finds_every_word_in_any_case_and_script(box, text, found):
    bodies = {
        "Paging": "the API, axb, 10",
        "ПРИВЕТ": "",
        "Straße": "CAFÉ",
        "ΟΔΟΣ": "",
        "İSTANBUL": "",
        "100%": "a_b \"it's\\",
    }
    for subject, body in bodies.items():
        box.plant(subject=subject, body=body)
    assert column(box.ok("search", text)) == found


@rule("mail 11")
def test_search_filters_excerpts_and_marks_nothing(box):
    body = "ß" * 3000 + " needle " + "y" * 3000
    box.plant(created=ago(9, hours=3), subject="old", body=body)
    box.plant(25, sender="a:qa", to="*")
    box.read("a:dev", "--limit", "1", "--ack")
    before = box.dump()
    assert column(box.ok("search")) == [f"planted {n}" for n in range(24, 4, -1)]
    (sent,) = box.ok("search", "--from", "a:lead", "needle")
    assert sent["read_at"] and sent["acked_at"] and "needle" in sent["body"] and len(sent["body"]) < 210
    assert box.ok("search", "needle", "--fields", "body") == [{"body": body}]
    for since, count in [("90m", 0), ("4h", 1), ("2001-01-01", 1), (ago(-8, hours=2), 0), (ago(-8, hours=4), 1)]:
        assert len(box.ok("search", "--to", "a:dev", "--since", since)) == count
    assert "2h" in box.fails("search", "--since", "yesterday")["error"]
    assert box.dump() == before
