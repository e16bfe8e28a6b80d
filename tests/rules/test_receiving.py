import itertools
import json
import random

import pytest
from library import HALTED, ask, codes, items, knocks, read, receive, refused, send, sql, wakes
from support import column, rule

from agent_mail.base.text import size


@rule("inbox 5")
def test_a_plain_message_is_four_keys_and_needs_no_ack(mail):
    sent = send(mail, body="text")
    delivery = receive(mail)
    assert delivery == {
        "mail": [{"id": sent["id"][:8], "from": "a:lead", "subject": "hi", "body": "text"}],
        "remaining": 0,
    }
    assert size(delivery) - len("hitext") <= 100
    assert receive(mail) == {"mail": [], "remaining": 0}
    assert not any("ack" in step for step in mail.brief("a:dev")["next"])
    assert column(read(mail, unacked=True), "id") == [sent["id"]]


@rule("inbox 5")
def test_a_short_id_grows_where_it_would_be_ambiguous(mail):
    send(mail), send(mail)
    sql(mail, "UPDATE messages SET id = 'aaaaaaaa-000' || rowid || substr(id, 14)")
    assert column(items(mail), "id") == ["aaaaaaaa-0001", "aaaaaaaa-0002"]


@rule("inbox 5")
def test_what_does_not_fit_stays_unread_and_is_counted(mail):
    for n in range(20):
        send(mail, subject=str(n), body="x" * 2400)
    seen = []
    while (delivery := receive(mail))["mail"]:
        seen += column(delivery["mail"])
        assert size(delivery) <= 8000
        assert delivery["remaining"] == 20 - len(seen) == mail.status(agent="a:dev")[0]["unread"]
        assert delivery.get("next") == (["agent-mail receive a:dev"] if delivery["remaining"] else None)
    assert seen == [str(n) for n in range(20)]


@rule("inbox 6")
@pytest.mark.parametrize("seed", range(6))
def test_the_parts_of_a_long_body_add_up_exactly(mail, seed):
    dice = random.Random(seed)
    body = "".join(dice.choices('ab\n"\\é日🎉<\u202e\U000e0041', k=dice.choice([1500, 7000, 30_000])))
    extremes = {"subject": "\U000e0041" * 1000, "refs": ["r" * 900] * 100} if seed % 2 else {}
    send(mail, body=body, **extremes)
    delivery, parts = receive(mail), []
    while True:
        assert size(delivery) <= 8000
        (item,) = delivery["mail"]
        parts.append(item["body"])
        if "more" not in item:
            break
        assert item["more"].startswith("agent-mail receive a:dev --part ")
        delivery = receive(mail, part=item["more"].split()[-1])
    assert "".join(parts) == body


@rule("inbox 6")
def test_a_part_past_the_end_or_of_retracted_mail_is_refused(mail):
    sent = send(mail, body="abc")["id"]
    with refused(mail, "invalid_value"):
        receive(mail, part=f"{sent}@3")
    mail.retract("a:lead", sent)
    with refused(mail, "resolved"):
        receive(mail, part=f"{sent}@1")


@rule("inbox 7")
def test_the_order_is_people_then_answers_and_questions_then_knocks_then_mail_then_broadcasts(mail, clock):
    ask(mail, "a:qa", "a:dev", "old question")
    items(mail)
    clock.passes(HALTED)
    send(mail, to="*", subject="broadcast")
    send(mail, subject="status")
    ask(mail, "a:qa", "a:dev", "mild", "none")
    mail.reply("a:lead", ask(mail, blocks="degraded"), subject="answer")
    ask(mail, "a:qa", "a:dev", "worst")
    send(mail, "human:me", "*", "person")
    got = items(mail)
    assert column(got) == ["person", "worst", "answer", "mild", "old question", "status", "broadcast"]
    assert [item.get("type") for item in got[-3:]] == ["knock", None, "broadcast"]


@rule("inbox 7")
def test_an_answer_comes_before_a_backlog_of_status_mail(mail):
    question = ask(mail)
    for _ in range(22):
        send(mail, body="x" * 1000)
    mail.reply("a:lead", question, body="yes")
    delivery = receive(mail)
    assert delivery["mail"][0]["if_answered"] == f"agent-mail resolve a:dev {question[:8]}"
    assert delivery["remaining"] == 23 - len(delivery["mail"]) > 0


@rule("inbox 7")
def test_knocks_never_crowd_mail_out(mail, clock):
    for n in range(25):
        ask(mail, f"a:asker-{n}", "a:dev", "x" * 900)
    read(mail, limit=99)
    clock.passes(HALTED)
    for _ in range(30):
        send(mail)
    send(mail, "human:me", subject="stop the deploy")
    for limit in (1, 2, 20):
        assert "stop the deploy" in column(read(mail, limit=limit, mark_read=False))
    assert column(read(mail, mark_read=False), "type") == ["return"] * 10 + ["direct"] * 10
    assert "stop the deploy" in column(mail.watch("a:dev", 0)["messages"])
    got = items(mail)
    assert (got[0]["subject"], got[1]["subject"], len(got)) == ("stop the deploy", "25 still open", 32)
    assert "more: agent-mail open a:dev" in got[1]["body"] and size(got[1]) < 1900


@rule("inbox 1")
def test_mail_is_unread_again_if_the_block_raises(mail):
    send(mail)
    for handover in (mail.receive("a:dev"), mail.read("a:dev")):
        with pytest.raises(KeyError), handover:
            assert receive(mail) == {"mail": [], "remaining": 0}
            raise KeyError
    assert len(items(mail)) == 1


@rule("inbox 5")
def test_a_budget_ends_a_read_at_the_last_whole_message_but_never_at_none(mail):
    for length in (20_000, 2600, 2600, 2600, 2600):
        send(mail, body="x" * length)
    assert [len(read(mail, budget=8000)) for _ in range(4)] == [1, 2, 2, 0]
    for sender in ("a:lead", "a:lead", "human:me"):
        send(mail, sender, body="x" * 5000)
    assert column(read(mail, budget=8000), "sender") == ["human:me"]


@rule("mail 8")
def test_a_receipt_says_when_mail_waits_for_the_sender(mail):
    assert "unread" not in send(mail)
    assert send(mail, "a:dev", "a:lead", key="k")["unread"] == 1
    items(mail)
    assert "unread" not in send(mail, "a:dev", "a:lead", key="k")
    send(mail, to="*")
    assert (send(mail, "a:dev", "a:lead")["unread"], "unread" in send(mail, "a:cron", "a:lead")) == (1, False)


@rule("inbox 14")
def test_quiet_mail_wakes_nobody_and_comes_with_the_next_delivery(mail):
    for to in ("a:dev", "*"):
        send(mail, to=to, subject="quiet", quiet=True)
    assert not wakes(mail)
    assert receive(mail, timeout=0) == {"mail": [], "remaining": 2, "next": ["agent-mail receive a:dev --wait"]}
    send(mail, subject="loud")
    assert sorted(column(receive(mail, timeout=0)["mail"])) == ["loud", "quiet", "quiet"]
    with refused(mail, "invalid_question"):
        ask(mail, quiet=True)


@rule("inbox 14")
def test_cc_sends_quiet_copies_of_the_mail_and_of_its_answers(mail):
    question = ask(mail, cc=["a:qa", "a:lead", "a:dev"], body="why")
    mail.reply("a:lead", question, body="because")
    assert not wakes(mail, "a:qa")
    copies = items(mail, "a:qa")
    assert [(c["type"], c["to"], c["body"]) for c in copies] == [("cc", "a:lead", "why"), ("cc", "a:dev", "because")]
    assert not {"blocks", "to_answer", "if_answered"} & {*copies[0], *copies[1]}
    assert column(mail.thread("a:dev", question), "body") == ["why", "because"]
    assert (mail.open()["total"], mail.open()["open"][0]["replied"], len(items(mail, "a:lead"))) == (1, True, 1)


def hour_of_staggered_questions(mail, clock, agent):
    """The second of each wake, and the bytes, once twelve questions are open."""
    mail.join("a:lead", coordinator="a:boss")
    for n in range(12):
        ask(mail, f"a:asker-{n}", subject="May I drop the v1 endpoints of the billing service?")
        clock.passes(25)
        items(mail, agent)
    deliveries = []
    for step in range(144):
        clock.passes(25)
        if (delivery := receive(mail, agent))["mail"]:
            deliveries.append((step * 25, delivery))
    return deliveries


@rule("inbox 14")
def test_returns_wake_once_in_the_shortest_interval_with_a_line_for_each(mail, clock):
    deliveries = hour_of_staggered_questions(mail, clock, "a:lead")
    assert 11 <= len(deliveries) <= 12
    assert sum(size(delivery) for _, delivery in deliveries) <= 25_000
    assert all(delivery["mail"][0]["body"].count("is halted") >= 11 for _, delivery in deliveries[1:])
    assert not any("ids" in delivery["mail"][0] for _, delivery in deliveries)
    clock.passes(30)
    held = receive(mail, "a:lead")
    assert held["mail"] or held["held"] == len(knocks(mail, "a:lead")) > 0


@rule("inbox 14")
def test_the_first_knock_of_an_escalation_is_never_held_back(mail, clock):
    seconds = [second for second, _ in hour_of_staggered_questions(mail, clock, "a:boss")]
    assert seconds[:12] == [875 + 25 * n for n in range(12)]
    assert all(later - earlier >= HALTED for earlier, later in itertools.pairwise(seconds[11:]))


@rule("inbox 14")
def test_a_long_exchange_gets_a_notice_and_shows_in_the_dashboard(mail, clock):
    pairs = [("a:dev", "a:lead"), ("a:lead", "a:dev")] * 7
    assert [codes(send(mail, *pair)) for pair in pairs] == [[]] * 11 + [["long_exchange"]] * 3
    assert "a:dev and a:lead" in mail.snapshot()["warnings"][0]
    assert (wakes(mail), len(items(mail)), codes(send(mail, "a:dev", "a:qa"))) == (True, 7, [])
    clock.passes(601)
    assert (codes(send(mail)), mail.snapshot()["warnings"]) == ([], [])


@rule("inbox 14")
def test_one_sided_or_a_persons_mail_is_no_long_exchange(mail):
    pairs = [("a:dev", "a:lead")] * 8 + [("a:lead", "a:dev")] * 8 + [("a:dev", "human:me"), ("human:me", "a:dev")] * 8
    assert not any(codes(send(mail, *pair)) for pair in pairs)


@rule("mail 9")
def test_retracted_mail_is_never_delivered_and_its_readers_are_told(mail):
    sent = send(mail, to=["a:dev", "a:qa"], subject="Deploy now", cc=["a:boss"])
    items(mail, "a:qa")
    with refused(mail, "not_allowed"):
        mail.retract("a:dev", sent["id"])
    results = [mail.retract("a:lead", sent["copies"][1]["id"], note="wrong branch") for _ in range(2)]
    assert results == [{"id": sent["id"], "state": "retracted", "withheld": ["a:dev", "a:boss"], "told": ["a:qa"]}] * 2
    assert (wakes(mail), read(mail, all=True), items(mail, "a:boss")) == (False, [], [])
    assert [(item["type"], item["body"]) for item in items(mail, "a:qa")] == [("retraction", "wrong branch")]
    (kept,) = mail.thread("a:dev", sent["id"])
    assert (kept["retracted"], kept["read_at"]) == ("wrong branch", None)


@rule("mail 9")
def test_a_retracted_broadcast_stops_counting_for_everyone(mail):
    sent = send(mail, to="*")["id"]
    items(mail)
    assert mail.retract("a:lead", sent)["told"] == ["a:dev"]
    assert (items(mail, "a:qa"), mail.brief("a:qa")["unread"], column(items(mail), "type")) == ([], 0, ["retraction"])
    assert mail.doctor()["ok"]


@rule("mail 9")
def test_mail_that_is_retracted_while_it_is_handed_over_is_followed_by_the_news(mail):
    sent = send(mail)["id"]
    with pytest.raises(KeyError), mail.receive("a:dev"):
        assert mail.retract("a:lead", sent)["told"] == ["a:dev"]
        raise KeyError
    assert column(items(mail), "type") == ["retraction"]


@rule("mail 9")
def test_a_replacement_is_delivered_alone_and_closes_the_question(mail):
    first = ask(mail, "a:lead", "a:dev", "Deploy now")
    for _ in range(2):
        send(mail, subject="Do not deploy", replaces=first, key="k")
    assert [(item["subject"], item["replaces"]) for item in items(mail)] == [("Do not deploy", first[:8])]
    assert mail.open()["total"] == 0
    theirs = send(mail, "a:qa")["id"]
    with refused(mail, "not_allowed"):
        send(mail, replaces=theirs)


@rule("inbox 5")
def test_refs_that_another_program_stored_badly_are_still_shown(mail):
    send(mail, refs=["a", "b"]), send(mail), send(mail, refs=[])
    sql(mail, "UPDATE messages SET refs = '{not json' WHERE rowid = 2")
    assert json.dumps([item.get("refs") for item in items(mail)]) == '[["a", "b"], ["{not json"], null]'


def test_a_wait_ends_when_held_knocks_come_free_and_not_before(mail, clock):
    ask(mail), clock.passes(100), ask(mail), items(mail, "a:lead"), clock.passes(HALTED - 50)
    assert len(items(mail, "a:lead")) == 1
    clock.passes(HALTED - 10)
    assert receive(mail, "a:lead") == {"mail": [], "remaining": 0, "held": 2}
    mail.link.on_pause = lambda: clock.passes(6)
    began = clock.now
    assert column(receive(mail, "a:lead", timeout=20)["mail"]) == ["2 still open"]
    assert round((clock.now - began) / 1e6) == 12


def test_mail_that_another_reader_holds_is_not_counted_as_remaining(mail):
    send(mail), send(mail, body="x" * 5000), send(mail, body="x" * 5000)
    with mail.read("a:dev", limit=1):
        assert receive(mail)["remaining"] == 1


def test_the_last_part_of_a_body_leads_on_to_the_rest_of_the_mail(mail):
    send(mail, body="x" * 9000)
    part = items(mail)[0]["more"].split()[-1]
    assert "next" not in receive(mail, part=part)
    send(mail)
    assert receive(mail, part=part)["next"] == ["agent-mail receive a:dev"]
    with refused(mail, "invalid_value"):
        receive(mail, part=f"{part[:8]}@x")


def test_only_a_rungs_reply_to_an_open_question_is_offered_as_its_answer(mail):
    question, closed = ask(mail), ask(mail)
    mail.resolve("a:dev", closed)
    mail.reply("a:lead", question, body="rung"), mail.reply("a:qa", question), mail.reply("a:lead", closed)
    assert [item["body"] for item in items(mail) if "if_answered" in item] == ["rung"]
