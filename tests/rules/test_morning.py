"""The digest, as a person reads it and acts on it."""

import shlex

import pytest
from library import ask, assign, send
from support import column, rule

from agent_mail import cli
from agent_mail.console import text
from agent_mail.console.text.page import Page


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
    return text.result(Page(80, colour=False), "log", mail.log(digest=True, **filters), clock.now)


@rule("team 27")
def test_the_morning_fits_one_screen(night, clock):
    shown = screen(night, clock)
    assert len(shown.splitlines()) <= 24 and max(map(len, shown.splitlines())) <= 80
    for fact in ("Needs you (4)", "1. Drop  2. Keep", "accepted", "Cursor: offsets drift", "web:api 15m", "\\x9b2J"):
        assert fact in shown
    quiet = screen(night, clock, project="ops")
    assert "Nothing needs you" in quiet and "web:" not in quiet
    assert "Needs you (1 of 4" in screen(night, clock, limit=1)


@rule("team 27")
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


@rule("team 27")
def test_a_stall_that_has_ended_says_so(night):
    (stall,) = night.log(digest=True)["digest"]["stalled"]
    assert stall["over"] is False
    night.report("web:ui", stall["about"], state="done")
    assert column(night.log(digest=True)["digest"]["stalled"], "over") == [True]


@rule("team 27")
def test_a_task_has_the_same_short_id_in_every_command(mail, clock):
    first = assign(mail, "web:api", "Schema", "web:lead")
    second = assign(mail, "web:ui", "Form", "web:lead", after=[first])
    mail.report("web:api", first, state="declined")
    clock.passes(6 * 3600)
    offered = {need["id"]: need["next"] for need in mail.log(digest=True)["digest"]["needs_you"]}
    assert offered[second] == offered[first]
    assert f"--move {first[:8]} " in offered[second][0]
