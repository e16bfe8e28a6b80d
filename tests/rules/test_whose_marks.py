"""Besides a look, nothing else that an agent runs under another's name takes that reader's mail."""

import pytest
from library import Conversation, ask, codes, dump, read, receive, running, send
from support import column, rule

PERSON = "human:operator"
OTHERS = pytest.mark.parametrize("reader", [PERSON, "a:qa"])


@pytest.fixture
def dev(mail):
    """The conversation of a:dev. That of a:qa runs beside it."""
    running(mail, "a:qa")
    return running(mail, "a:dev")


@rule("inbox 10")
@OTHERS
def test_an_ack_of_anothers_mail_marks_nothing(mail, dev, reader):
    send(mail, to=reader)
    read(mail, reader)
    unread = send(mail, to=reader)["id"]
    before = dump(mail)
    for acked in (dev.run(mail.ack, reader, unread), dev.run(mail.ack, reader, all=True)):
        assert (acked["count"], codes(acked)) == (0, ["not_your_mail"])
    assert dump(mail) == before
    assert dev.run(mail.ack, "a:dev", send(mail)["id"])["count"] == 1


@rule("inbox 10")
@OTHERS
def test_a_reply_under_anothers_name_does_not_ack(mail, dev, reader):
    for name in (reader, "a:dev"):
        dev.run(mail.reply, name, send(mail, to=name)["id"], body="seen")
    assert [bool(read(mail, name)[0]["acked_at"]) for name in (reader, "a:dev")] == [False, True]


@rule("inbox 10")
@OTHERS
def test_a_watch_of_anothers_mail_neither_waits_nor_passes_for_the_readers(mail, dev, reader):
    assert dev.run(mail.watch, reader, 20)["count"] == 0
    send(mail, to=reader)
    before = dump(mail)
    seen = dev.run(mail.watch, reader, 20)
    assert (column(seen["messages"]), seen["next"], codes(seen)) == (["hi"], [], ["not_your_mail"])
    assert dump(mail) == before
    assert mail.status(agent=reader)[0]["watch_state"] == "never"


@rule("inbox 10")
def test_a_look_at_a_question_offers_no_command_to_answer_as_its_reader(mail, dev):
    ask(mail, "a:lead", PERSON)
    assert "to_answer" not in dev.run(receive, mail, PERSON)["mail"][0]
    assert "to_answer" in receive(mail, PERSON)["mail"][0]


@rule("inbox 10")
def test_a_part_and_a_wait_after_a_send_also_say_that_nothing_was_marked(mail, dev):
    long = send(mail, to=PERSON, body="x" * 20000)["id"]
    assert codes(dev.run(receive, mail, PERSON, part=f"{long}@100")) == ["not_your_mail"]
    receipt = dev.run(send, mail, PERSON, "a:leed")
    assert codes(receipt)
    assert codes(dev.run(receive, mail, PERSON, timeout=20, after=receipt)) == [*codes(receipt), "not_your_mail"]


@rule("inbox 15")
def test_taking_back_an_agents_broadcast_starts_no_turn_in_another_project(mail, dev):
    stranger = running(mail, "b:dev")
    sent = send(mail, "a:lead", "*", "to all")["id"]
    for name in ("a:dev", "b:dev", "b:script"):
        read(mail, name)
    assert mail.retract("a:lead", sent)["told"] == ["a:dev", "b:dev", "b:script"]
    assert (dev("stop"), stranger("stop")) == (["Retracted: to all"], [])
    assert stranger("prompt") == ["Retracted: to all"]
    assert mail.watch("b:script", 0)["count"] == 1


@rule("hooks 14")
@pytest.mark.parametrize("take_over", [False, True])
def test_an_agent_that_joins_a_person_does_not_become_them(mail, take_over):
    dev = Conversation(mail, agent=None, may_name=True, repository="/src/a", worktree="/src/a")
    dev("start"), dev("prompt")
    dev.run(mail.join, PERSON, take_over=take_over)
    send(mail, to=PERSON)
    assert (dev("tool"), codes(dev.run(receive, mail, PERSON))) == ([], ["not_your_mail"])
    assert dev.run(send, mail, PERSON, "a:qa")["via"] == "a:main"
