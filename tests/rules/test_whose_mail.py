"""An agent's look takes nothing from another reader, and its broadcast starts no turn that it cannot have meant."""

import pytest
from library import Conversation, ask, codes, dump, items, read, receive, running, send, wakes
from support import column, rule

PERSON = "human:operator"
OTHERS = pytest.mark.parametrize("reader", [PERSON, "a:qa"])


@pytest.fixture
def dev(mail):
    """The conversation of a:dev. That of a:qa runs beside it."""
    running(mail, "a:qa")
    return running(mail, "a:dev")


def stop_brings(conversation):
    """The mail with which the end of a turn starts another."""
    return conversation("stop")


@rule("inbox 10")
@OTHERS
@pytest.mark.parametrize("how", [{}, {"timeout": 60}])
def test_receive_shows_anothers_mail_and_changes_nothing(mail, dev, clock, reader, how):
    ask(mail, "a:lead", reader)
    send(mail, "a:lead", "*", "to all")
    clock.passes(301)
    before = dump(mail)
    seen = dev.run(receive, mail, reader, **how)
    assert {"gate?", "to all"} <= set(column(seen["mail"])) and codes(seen) == ["not_your_mail"]
    assert dump(mail) == before
    assert column(items(mail, reader)) == column(seen["mail"])


@rule("inbox 10")
@OTHERS
@pytest.mark.parametrize("how", [{}, {"ack": True}, {"all": True}, {"unacked": True}])
def test_read_shows_anothers_mail_and_changes_nothing(mail, dev, reader, how):
    send(mail, to=reader, subject="read")
    read(mail, reader)
    send(mail, to=reader, subject="unread")
    before = dump(mail)
    seen = dev.run(read, mail, reader, **how)
    assert seen and all("Nothing was marked" in row["caution"][0] for row in seen)
    assert dump(mail) == before
    assert [(row["subject"], "caution" in row) for row in read(mail, reader)] == [("unread", False)]


@rule("inbox 10")
@OTHERS
def test_a_look_offers_no_command_that_would_only_show_the_same_mail(mail, dev, reader):
    for _ in range(25):
        send(mail, to=reader, body="x" * 1000)

    def envelope():
        with mail.read_envelope(reader) as found:
            return found

    assert "next" not in dev.run(receive, mail, reader) and dev.run(envelope)["next"] == []
    assert receive(mail, reader)["next"]


@rule("inbox 10")
@OTHERS
def test_a_look_at_every_part_of_a_long_body_leaves_it_with_its_reader(mail, dev, reader):
    sent = send(mail, to=reader, body="x" * 12000)["id"]
    (first,) = items(mail, reader)
    before = dump(mail)
    rest = dev.run(receive, mail, reader, part=f"{sent}@{len(first['body'])}")
    assert len(first["body"] + rest["mail"][0]["body"]) == 12000
    assert dump(mail) == before
    assert items(mail, reader) == rest["mail"]


@rule("inbox 10")
def test_an_agent_takes_its_own_mail_and_that_of_a_name_which_nobody_holds(mail, dev):
    Conversation(mail, "of-a:qa", "a:qa")("end")
    for name in ("a:dev", "a:sub-agent", "a:qa"):
        send(mail, to=name)
        taken = dev.run(receive, mail, name)
        assert (column(taken["mail"]), codes(taken), items(mail, name)) == (["hi"], [], [])


@rule("inbox 10")
def test_a_caller_that_no_hook_knows_takes_any_mail(mail, dev):
    for reader in (PERSON, "a:qa"):
        send(mail, to=reader)
        assert column(Conversation(mail, "unknown").run(items, mail, reader)) == ["hi"]
        assert items(mail, reader) == []


@rule("inbox 15")
def test_an_agents_broadcast_starts_turns_only_in_its_own_project(mail):
    teammate, stranger, lookalike = (running(mail, name) for name in ("a:dev", "b:dev", "ab:dev"))
    send(mail, "a:lead", "*", "to all")
    assert [stop_brings(each) for each in (teammate, stranger, lookalike)] == [["to all"], [], []]
    send(mail, "b:lead", "b:dev", "direct")
    assert stranger.wait() == ["direct", "to all"]
    assert lookalike("prompt") == ["to all"]


@rule("inbox 15")
def test_a_persons_broadcast_starts_turns_in_every_project_unless_an_agent_signed_it(mail, dev):
    stranger = running(mail, "b:dev")
    dev.run(send, mail, PERSON, "*", "signed by an agent")
    assert stop_brings(stranger) == []
    send(mail, PERSON, "*", "from the person")
    assert sorted(stranger.wait()) == ["from the person", "signed by an agent"]


@rule("inbox 15")
@pytest.mark.parametrize("sender", ["a:lead", PERSON])
def test_a_broadcast_starts_no_turn_for_an_agent_that_came_later_or_came_back(mail, sender):
    mail.join("a:known"), mail.join("a:back"), mail.leave("a:back")
    send(mail, sender, "*", "to all")
    mail.join("a:back"), mail.join("a:known"), mail.join("a:new")

    def first_stop(name):
        return stop_brings(Conversation(mail, name, name))

    assert [first_stop(name) for name in ("a:known", "a:new", "a:back")] == [["to all"], [], []]
    send(mail, sender, "*", "later")
    assert [first_stop(name) for name in ("a:new", "a:back")] == [["to all", "later"]] * 2


@rule("inbox 15")
def test_who_was_known_outlasts_cleanup_repair_and_restore(mail, clock, tmp_path):
    send(mail, "a:lead", "*", "deleted")
    clock.passes(3 * 86400)
    mail.join("a:known")
    assert mail.cleanup(older_than=1)["deleted_count"] == 1
    send(mail, "a:lead", "*", "to all")
    mail.join("a:new")
    mail.doctor(repair=True)
    mail.restore(mail.backup(str(tmp_path / "saved.db"))["path"])
    assert [stop_brings(Conversation(mail, name, name)) for name in ("a:known", "a:new")] == [["to all"], []]


@rule("inbox 15")
def test_watch_and_read_take_every_broadcast(mail):
    send(mail, "a:lead", "*", "to all")
    assert wakes(mail, "b:new") and column(read(mail, "b:new")) == ["to all"]
