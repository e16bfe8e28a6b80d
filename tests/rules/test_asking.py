import pytest
from library import HALTED, ask, codes, items, knocks, read, receive, refused, send, sql, wakes
from support import column, rule


def entry(mail, question):
    return next(row for row in mail.open()["open"] if row["id"] == question)


@rule("questions 6")
def test_a_counter_question_is_no_answer_and_the_turn_is_the_askers(mail, clock):
    first = ask(mail)
    back = mail.reply("a:lead", first, body="which one?", blocks="halted")["id"]
    assert (entry(mail, first)["replied"], entry(mail, first)["turn"]) == (False, "a:dev")
    assert "deadlock" not in {*entry(mail, first), *entry(mail, back)}
    assert "if_answered" not in read(mail, mark_read=False)[0]["obligation"] and "if_answered" not in items(mail)[0]
    clock.passes(HALTED)
    assert "a:dev's turn" in knocks(mail, "a:lead")[0]["body"]
    assert column(knocks(mail, "a:dev"), "type") == ["return"]
    second = mail.reply("a:dev", back, body="staging")["id"]
    assert (entry(mail, back)["replied"], "turn" in entry(mail, first)) == (True, False)
    assert mail.reply("a:lead", second, body="yes", resolve=True)["resolved"] == back
    assert items(mail)[0]["if_answered"].endswith(first[:8])


@rule("questions 6")
def test_an_interim_reply_is_no_answer_and_stops_no_return(mail, clock):
    question = ask(mail)
    mail.reply("a:lead", question, body="on it", interim=True)
    (item,) = items(mail)
    assert (item["type"], "if_answered" in item, entry(mail, question)["replied"]) == ("interim", False, False)
    clock.passes(HALTED)
    assert (column(knocks(mail, "a:lead"), "type"), knocks(mail, "a:dev")) == (["return"], [])


@rule("questions 1")
def test_choices_are_offered_and_one_is_picked_by_its_number(mail):
    question = ask(mail, choices=["Drop it", "Keep it"], default_action="keep")
    (item,) = items(mail, "a:lead")
    assert (item["choices"], item["default_action"]) == (["Drop it", "Keep it"], "keep")
    assert item["to_answer"].endswith("--choice N")
    with refused(mail, "invalid_value", "1 to 2"):
        mail.reply("a:lead", question, choice=3)
    mail.reply("a:lead", question, choice=2, body="for now")
    assert [(item["choice"], item["body"]) for item in items(mail)] == [(2, "Keep it\n\nfor now")]
    plain = ask(mail)
    with refused(mail, "invalid_value", "--body"):
        mail.reply("a:lead", plain, choice=1)


@rule("questions 1")
@pytest.mark.parametrize(
    ("count", "blocks", "code"),
    [(1, "none", "invalid_question"), (7, "none", "too_large"), (2, None, "invalid_question")],
)
def test_choices_are_two_to_six_and_belong_to_a_question(mail, count, blocks, code):
    with refused(mail, code):
        ask(mail, blocks=blocks, choices=["x"] * count)


@rule("questions 8")
def test_a_ring_of_halted_agents_is_a_deadlock_until_one_answers(mail, clock):
    one, _ = ask(mail, "a:x", "a:y"), ask(mail, "a:y", "a:z")
    outside = ask(mail, "a:w", "a:x")
    ask(mail, "a:z", "a:x", blocks="degraded")
    assert "deadlock" not in entry(mail, one)
    last = ask(mail, "a:z", "a:x")
    assert (entry(mail, one)["deadlock"], "deadlock" in entry(mail, outside)) == (["a:x", "a:y", "a:z"], False)
    assert sum("deadlock" in row for row in mail.snapshot()["questions"]) == 3
    items(mail, "a:y")
    clock.passes(HALTED)
    assert "Deadlock: a:x -> a:y -> a:z -> a:x" in items(mail, "a:y")[0]["body"]
    mail.reply("a:x", last)
    assert "deadlock" not in entry(mail, one)


@rule("questions 5")
def test_a_rung_that_has_answered_is_told_so_and_may_step_aside_once_it_has_climbed(mail, clock):
    question = ask(mail)
    mail.reply("a:lead", question, body="yes")
    clock.passes(HALTED)
    body = knocks(mail, "a:lead")[0]["body"]
    assert "You have answered" in body and "step aside" not in body
    clock.passes(3 * HALTED)
    body = knocks(mail, "a:lead")[0]["body"]
    assert "climbed to human:operator" in body and f"agent-mail escalate a:lead {question}" in body
    assert mail.escalate("a:lead", question)["holders"] == ["a:lead", "human:operator"]
    clock.passes(10 * HALTED)
    assert (knocks(mail, "a:lead"), len(knocks(mail, "human:operator")), mail.open()["total"]) == ([], 1, 1)
    with refused(mail, "at_last_rung"):
        mail.escalate("a:dev", question)


@rule("questions 5")
def test_an_escalation_stays_credited_to_its_agent_after_a_coordinator_changes(mail, clock):
    mail.join("a:lead", coordinator="a:old")
    question = ask(mail)
    mail.escalate("a:lead", question)
    mail.escalate("a:old", question, note="not mine")
    mail.join("a:lead", coordinator="a:new")
    assert column(knocks(mail, "a:new"), "type") == ["escalation"]
    body = knocks(mail, "human:operator")[0]["body"]
    assert "a:new has not settled it" in body and "Note from a:old" in body


@rule("questions 7")
def test_a_question_resolved_before_it_was_read_is_one_quiet_line(mail):
    question = ask(mail, subject="Delete staging?", body="long " * 500, refs=["x"])
    mail.resolve("a:dev", question, note="no longer needed")
    assert not wakes(mail, "a:lead")
    assert items(mail, "a:lead") == [
        {
            "id": question[:8],
            "from": "a:dev",
            "subject": "Delete staging?",
            "body": "Resolved by a:dev: no longer needed",
            "type": "resolved",
        }
    ]


@rule("questions 7")
def test_a_resolved_question_is_no_longer_unread_for_a_person(mail):
    question = ask(mail, to="human:me")
    assert mail.status(agent="human:me")[0]["unread"] == 1
    mail.resolve("a:dev", question)
    assert mail.status(agent="human:me")[0]["unread"] == 0
    assert column(read(mail, "human:me", all=True), "read_at") == [None]


@rule("questions 7")
def test_resolve_takes_several_ids_all_or_nothing(mail):
    own, other = [ask(mail), ask(mail)], ask(mail, "a:qa")
    with refused(mail, "not_allowed"):
        mail.resolve("a:dev", *own, other)
    assert mail.resolve("a:dev", *(each[:8] for each in own))["ids"] == own
    assert column(mail.open()["open"], "id") == [other]


@rule("questions 7")
def test_reply_resolve_sends_nothing_if_it_has_nothing_to_close(mail):
    plain, theirs = send(mail)["id"], ask(mail, "a:lead", "a:dev")
    for original in (plain, theirs):
        with refused(mail, "not_a_question"):
            mail.reply("a:dev", original, resolve=True)


@rule("questions 6")
def test_a_reply_counts_only_from_a_rung_and_never_from_the_asker(mail):
    mail.join("a:lead", coordinator="a:dev")
    question = ask(mail)
    for sender, counts in (("a:bystander", False), ("a:dev", False), ("a:lead", True), ("a:dev", False)):
        mail.reply(sender, question)
        assert entry(mail, question)["replied"] is counts


def test_a_delegate_that_is_also_a_rung_gets_its_escalation_after_a_confirmation(mail, clock):
    mail.join("a:lead", coordinator="a:mid")
    mail.join("a:mid", coordinator="a:top")
    mail.reply("a:lead", ask(mail, delegate="a:top"))
    seen = []
    for _ in range(10):
        clock.passes(HALTED)
        seen.append("".join(column(knocks(mail, "a:top"), "type")))
    assert seen == [""] * 3 + ["confirm"] * 4 + ["escalation", "confirm", "confirm"]


def test_a_slow_reader_cannot_take_a_knock_back_to_an_earlier_one(mail, clock):
    ask(mail)
    clock.passes(HALTED)
    with mail.read("a:lead"):
        clock.passes(HALTED)
        assert len(knocks(mail, "a:lead")) == 1
    assert knocks(mail, "a:lead") == []


def test_a_thread_can_be_narrowed_to_one_sender(mail):
    question = ask(mail)
    mail.reply("a:lead", question), mail.reply("a:qa", question)
    assert column(read(mail, thread=question, sender="a:qa"), "sender") == ["a:qa"]
    assert read(mail, thread=question, sender="a:nobody") == []


@rule("person 6")
def test_a_receipt_and_escalate_say_when_nothing_reaches_the_person(mail):
    assert (receipt := send(mail, blocks="halted"))["unreachable"] == "human:operator"
    assert (
        codes(mail.escalate("a:lead", receipt["id"]))
        == codes(send(mail, to="human:me", blocks="none"))
        == ["person_unreachable"]
    )
    mail.phone("human:me", "http://127.0.0.1:9")
    assert "Nothing is running" in send(mail, to="human:me", blocks="none")["notices"][0]["message"]
    mail.caller["notify"] = True
    assert "unreachable" not in send(mail, blocks="none")


@rule("questions 1")
def test_an_asker_with_very_many_questions_gets_a_notice(mail):
    assert [codes(send(mail, blocks="none")) for _ in range(101)] == [[]] * 99 + [["many_questions"]] * 2


@rule("care 9")
@pytest.mark.parametrize("jump", [365 * 86400, 3600])
def test_returns_resume_within_one_interval_of_a_corrected_clock(mail, clock, jump):
    mail.join("a:lead", coordinator="a:boss")
    before = ask(mail)
    clock.passes(jump)
    under = ask(mail, "a:qa")
    mail.escalate("a:qa", under)
    assert all(knocks(mail, agent) for agent in ("a:lead", "a:boss", "human:operator"))
    send(mail, to="a:other")
    handover = mail.read("a:other")
    handover.__enter__()  # Its lease is dated by the wrong clock.
    clock.passes(-jump)
    assert len(items(mail, "a:other")) == 1
    assert column(mail.doctor()["findings"], "code") == ["clock"]
    clock.passes(HALTED)
    assert sorted(column(knocks(mail, "a:lead"), "id")) == sorted([before, under])
    assert column(knocks(mail, "a:boss"), "id") == [under]
    assert entry(mail, under)["age_seconds"] == HALTED
    clock.passes(8 * HALTED)
    assert under in column(knocks(mail, "human:operator"), "id")
    assert mail.doctor(repair=True)["ok"]


@rule("care 9")
def test_one_call_with_a_slow_clock_takes_no_age_from_a_question(mail, clock):
    question = ask(mail)
    clock.passes(-86400)
    receive(mail, "a:lead")
    clock.passes(86400 + HALTED)
    assert (entry(mail, question)["age_seconds"], len(knocks(mail, "a:lead"))) == (HALTED, 1)


@rule("care 9")
def test_no_time_in_the_future_keeps_a_watch_armed(mail):
    mail.status()
    sql(
        mail,
        "INSERT INTO watch_sessions VALUES ('w', 'a:dev', ?, ?, 'armed', NULL, NULL)",
        *["2999-01-01T00:00:00Z"] * 2,
    )
    assert mail.status()[0]["watch_state"] == "stale"


def test_a_question_straight_to_a_person_never_climbs_so_its_delegate_is_never_reminded(mail, clock):
    mail.reply("human:me", ask(mail, to="human:me", delegate="a:deputy"))
    clock.passes(20 * HALTED)
    assert (column(knocks(mail, "a:dev"), "type"), knocks(mail, "a:deputy")) == (["confirm"], [])
