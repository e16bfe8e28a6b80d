"""Each fact has one source, so all that show it agree."""

import pytest
from library import HALTED, HOUR, ask, assign, items, read, running
from support import column, rule

from agent_mail import text
from agent_mail.person import inbox as needs
from agent_mail.person.sheet import Sheet
from agent_mail.person.terminal.frame import Frame
from agent_mail.person.thread import thread
from agent_mail.person.timeline import timeline

ME = "human:me"


def inbox(mail):
    return mail.call(needs.inbox, agent=ME)


def digest(mail, **more):
    return mail.log(digest=True, agent=ME, limit=99, **more)["digest"]


def as_text(form, result, clock):
    return text.result(Sheet(200, colour=False), form, result, clock.now)


@rule("team 3")
@pytest.mark.parametrize(
    ("event", "state", "label", "is_needed"),
    [
        ({"kind": "tool"}, "busy", "busy", False),
        ({"kind": "asking"}, "prompt", "at a prompt", True),
        ({"kind": "failure"}, "failed", "failing", True),
        ({"kind": "failure", "failure": "rate_limited"}, "rate_limited", "at a limit", True),
        ({"kind": "failure", "failure": "unauthorized"}, "unauthorized", "cannot log in", True),
        ({"kind": "failure", "failure": "interrupted"}, "interrupted", "interrupted", False),
        ({"kind": "end"}, "ended", "gone", False),
    ],
)
def test_a_state_has_the_same_words_everywhere(mail, clock, event, state, label, is_needed):
    running(mail, "a:dev")(**event)
    terminal = Sheet(120, colour=False)
    Frame(mail, ME, None).draw(terminal, 24)
    assert column(mail.status(), "state") == [state]
    assert label in as_text("status", mail.status(), clock) and terminal.lines[-1].endswith(label)
    assert column(inbox(mail)["needs"], "label") == ([label] if is_needed else [])
    assert column(digest(mail)["needs_you"], "id") == (["a:dev"] if is_needed else [])


@rule("team 3")
def test_an_idle_agent_that_nothing_would_wake_is_not_listening(mail):
    running(mail, "a:dev")("stop")
    (row,) = mail.status()
    assert (row["state"], row["activity"]) == ("not_listening", "idle")


@rule("person 1")
def test_the_digest_lists_the_same_work_as_the_dashboards(mail):
    own, given = ask(mail, ME, "a:lead"), assign(mail, ME)
    asked, _ = ask(mail, "a:dev", ME), ask(mail, "a:dev", "human:other")
    mail.reply("a:lead", own, body="Half way"), mail.report(ME, given, state="working"), items(mail, ME)
    listed = {need["id"]: need["next"] for need in digest(mail)["needs_you"]}
    assert set(listed) == set(column(inbox(mail)["needs"], "id")) == {own, given, asked}
    assert [command.split()[1] for command in listed[own]] == ["read", "resolve"]


@rule("dashboards 12")
def test_a_wait_ends_at_its_first_answer_in_the_timeline_and_in_the_digest(mail, clock):
    def halted(**since):
        found = mail.call(timeline, **since)
        assert found["waited"] == digest(mail, **since)["waited"]
        return found["waited"], [round((each["end"] - each["start"]) / 1e6) for each in found["periods"]]

    first = ask(mail)
    clock.passes(60)
    second, slowed = ask(mail), ask(mail, "a:qa", blocks="degraded")
    clock.passes(60)
    for question in (first, second, slowed):
        mail.reply("a:lead", question, body="Yes")
    clock.passes(5 * HOUR)
    mail.resolve("a:dev", first)
    assert halted() == ({"a:dev": 120}, [120, 60, 60])
    assert halted(since="4h") == ({}, [])


@rule("person 4")
def test_a_tasks_facts_go_wherever_it_is_shown(mail, clock):
    task = assign(mail, paths="docs")
    (path,) = mail.tasks()["tasks"][0]["paths"]
    results = {
        "tasks": mail.tasks(),
        "brief": mail.brief("a:dev"),
        "read": read(mail, thread=task),
        "log": mail.log(about=task),
        "receive": {"mail": items(mail), "remaining": 0},
    }
    for form, result in results.items():
        assert f"Paths: {path}" in as_text(form, result, clock), form
    assert mail.call(thread, agent=ME, id=task)["task"]["paths"] == [path]
    clock.passes(HALTED)
    mail.report("a:dev", task, state="done")
    mail.assign(sender="a:lead", reopen=task, paths=["docs", "src"])
    assert [len(event.get("paths", [])) for event in mail.log(about=task)["events"]] == [2, 0, 1]


@rule("person 4")
def test_a_brief_leaves_out_facts_that_would_crowd_out_its_tasks(mail):
    assign(mail, paths=[f"src/{'x' * 60}/{number}" for number in range(100)])
    (row,) = mail.brief("a:dev")["tasks"]
    assert "paths" not in row
