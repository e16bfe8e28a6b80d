"""The digest, as a person reads it and acts on it."""

import shlex

import pytest
from library import HOUR, ask, assign, items, refused, running, send
from support import column, rule

from agent_mail import cli, text
from agent_mail.person.inbox import inbox as persons_inbox
from agent_mail.person.sheet import Sheet
from agent_mail.person.thread import thread as thread_view


@pytest.fixture
def night(mail, clock):
    mail.join("web:lead", coordinator="human:owner")
    for worker in ("web:api", "web:db", "web:ui"):
        mail.join(worker, coordinator="web:lead")
    paging = assign(mail, "web:api", "Page the list of orders", "web:lead")
    decided = ask(mail, "web:api", "web:lead", "Cursor or offset?")
    clock.passes(900)
    mail.reply("web:lead", decided, body="Cursor:\noffsets drift")
    mail.resolve("web:api", decided)
    mail.report("web:api", paging, state="done", body="Merged, with 14 new tests and a note in the changelog")
    mail.resolve("web:lead", paging)
    mail.report("web:ui", assign(mail, "web:ui", "Dark theme", "web:lead"), state="working")
    mail.report("web:api", assign(mail, "web:api", "Rate limits", "human:owner"), state="done", body="On a branch")
    ask(mail, "web:db", "web:lead", "Drop the table orders_v1?", choices=["Drop", "Keep"])
    clock.passes(6 * 3600)
    send(mail, "web:lead", "human:owner", "Staging is down \x9b2J")
    return mail


def screen(mail, clock, **filters):
    return text.result(Sheet(80, colour=False), "log", mail.log(digest=True, **filters), clock.now)


@rule("person 2")
def test_the_morning_fits_one_screen(night, clock):
    shown = screen(night, clock)
    assert len(shown.splitlines()) <= 24 and max(map(len, shown.splitlines())) <= 80
    for fact in ("Needs you (4)", "1. Drop  2. Keep", "accepted", "Cursor: offsets drift", "web:api 15m", "\\x9b2J"):
        assert fact in shown
    quiet = screen(night, clock, project="ops")
    assert "Nothing needs you" in quiet and "web:" not in quiet
    assert "Needs you (1 of 4" in screen(night, clock, limit=1)


@rule("person 2")
def test_the_printed_commands_deal_with_all_that_needs_the_person(night, monkeypatch, capfd):
    monkeypatch.setenv("AGENT_MAIL_DB", str(night.link.path))
    filled = {"N": "2", "TEXT": "Go on", "AGENT": "web:api"}
    needs = night.log(digest=True)["digest"]["needs_you"]
    assert sorted(column(needs, "kind")) == ["mail", "question", "task", "task"]
    for need in needs:
        first_act = next(command for command in need["next"] if "--thread" not in command)
        words = [filled.get(word, word) for word in shlex.split(first_act)]
        assert cli.main(words[1:]) == 0, capfd.readouterr()
    assert night.log(digest=True)["digest"]["needs_you"] == []


@rule("person 2")
def test_a_stall_that_has_ended_says_so(night):
    (stall,) = night.log(digest=True)["digest"]["stalled"]
    assert stall["over"] is False
    night.report("web:ui", stall["about"], state="done")
    assert column(night.log(digest=True)["digest"]["stalled"], "over") == [True]


@rule("person 2")
def test_a_task_has_the_same_short_id_in_every_command(mail, clock):
    first = assign(mail, "web:api", "Schema", "web:lead")
    second = assign(mail, "web:ui", "Form", "web:lead", after=[first])
    mail.report("web:api", first, state="declined")
    clock.passes(6 * 3600)
    offered = {need["id"]: need["next"] for need in mail.log(digest=True)["digest"]["needs_you"]}
    assert offered[second] == offered[first]
    assert f"--move {first[:8]} " in offered[second][0]


@rule("tasks 5")
@pytest.mark.parametrize("act", ["move", "reopen", "retract"])
@pytest.mark.parametrize("first", ["reply", "pause", "move"])
def test_the_person_can_still_steer_a_task_after_acting_on_it(mail, clock, first, act):
    me, task = "human:operator", assign(mail, "web:ui", "Dark theme", "web:lead")
    mail.report("web:ui", task, state="working")
    clock.passes(6 * HOUR)
    assert column(mail.log(digest=True)["digest"]["needs_you"], "id") == [task]
    if first == "reply":
        mail.reply(me, task, body="Go on")
    elif first == "pause":
        mail.pause()
    else:
        mail.assign(sender=me, move=task, to="web:db")
    assert mail.log(digest=True)["digest"]["needs_you"] == []
    assert mail.call(thread_view, agent=me, id=task)["task"]["may"] == ["retract", "hand_on"]
    if act == "move":
        assert mail.assign(sender=me, move=task, to="web:api")["state"] == "offered"
    elif act == "reopen":
        assert mail.assign(sender=me, reopen=task)["state"] == "offered"
    else:
        assert mail.retract(me, task)["state"] == "retracted"


@rule("tasks 5")
def test_no_stranger_or_assignee_steers_a_task_and_a_question_stays_its_askers(mail):
    mail.join("a:lead", coordinator="a:head"), mail.join("a:head", coordinator="human:owner")
    task, for_a_person = assign(mail), assign(mail, "human:owner")
    for agent, given in (("human:other", task), ("a:qa", task), ("a:dev", task), ("human:owner", for_a_person)):
        with refused(mail, "not_allowed"):
            mail.retract(agent, given)
        with refused(mail, "not_allowed"):
            mail.assign(sender=agent, move=given, to="a:db")
    question = ask(mail)
    with refused(mail, "not_allowed"):
        mail.retract("human:owner", question)
    with refused(mail, "not_allowed"):
        mail.resolve("human:owner", task)


@rule("mail 9")
@pytest.mark.parametrize("answer", ["working", "done", "declined", "reply"])
def test_a_retraction_counts_whoever_has_answered_without_reading_as_having_it(mail, answer):
    task = assign(mail, cc=["a:qa"])
    if answer == "reply":
        send(mail, "a:dev", "a:lead", reply_to=task)
    else:
        mail.report("a:dev", task, state=answer)
    receipt = mail.retract("a:lead", task)
    assert (receipt["told"], receipt["withheld"]) == (["a:dev"], ["a:qa"])
    assert column(items(mail), "type") == ["retraction"]
    assert [subject for subject in column(items(mail, "a:qa")) if subject in ("job", "Retracted: job")] == []


@rule("person 1")
def test_an_agent_at_a_prompt_is_listed_once_before_and_after_its_task_stalls(mail, clock):
    def listed():
        page = mail.call(persons_inbox, agent="human:operator")["needs"]
        needs = mail.log(digest=True)["digest"]["needs_you"]
        assert column(page, "id") == column(needs, "id")
        assert column(page, "label") == ["at a prompt"] and "prompt" in needs[0]["why"]
        return column(needs, "id")

    hook, task = running(mail, "a:dev"), assign(mail)
    mail.report("a:dev", task, state="working"), hook("tool"), hook("asking")
    assert listed() == ["a:dev"]
    clock.passes(600)
    assert listed() == [task]


@rule("person 4")
@pytest.mark.parametrize("assignee", ["a:dev", "a:qa"])
def test_a_task_that_is_offered_anew_does_not_lead_with_an_old_report(mail, assignee):
    def leading():
        return mail.call(thread_view, agent="human:operator", id=task)["task"]["report"]

    task = assign(mail)
    assert mail.report("a:dev", task, state="done")["id"] == leading()
    mail.assign(sender="a:lead", move=task, to=assignee)
    assert leading() is None
    assert mail.report(assignee, task, state="working")["id"] == leading()
