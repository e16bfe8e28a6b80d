"""What a model is told, and what it is spared."""

import pytest
from library import Conversation, assign, items, send, wakes
from rules.running import Run
from support import column, rule

from agent_mail.base.text import render
from agent_mail.harness.hook import texts
from agent_mail.harness.lesson import lesson
from agent_mail.inbox.brief import brief
from agent_mail.run import news


@rule("calls 8")
@pytest.mark.parametrize("kind", [{}, {"has_hooks": True}, {"in_run": True}])
def test_each_lesson_fits_and_says_to_run_a_command_alone(kind):
    taught = render(lesson("300,900,3600", here_documents=False, **kind))
    assert len(taught) <= 2500 and "run it alone" in taught
    assert ("working" in taught, "minutes" in taught, "job" not in taught) == ("in_run" not in kind,) * 3


@rule("inbox 8")
def test_a_greeting_names_a_task_in_one_way_and_leads_to_it_only_once_it_is_read(mail):
    task, hook = assign(mail), Conversation(mail)
    hook("start")
    (item,) = hook.told["delivery"]["mail"]
    assert item["next"] == [f"agent-mail report {task[:8]} --state working"]
    assert item["when_done"] == f"agent-mail report {task[:8]} --state done --body TEXT"

    def greeting():
        return texts.greeting(mail.call(brief, agent="a:dev", hook_watches=True, greets=True), "run", {})

    assert task[:8] in greeting() and not any(word in greeting() for word in (task, "--thread", "watch_state"))
    hook("prompt"), hook("stop")
    assert f'"agent-mail read --thread {task[:8]}"' in greeting()
    assert f"agent-mail read a:dev --thread {task}" in mail.brief("a:dev")["next"]


@rule("inbox 8")
@pytest.mark.parametrize("harness", ["claude", None])
def test_a_turn_takes_its_task_in_silence_and_a_program_keeps_its_keys(web, harness):
    run = Run(web, "web:api", harness=harness)
    task = assign(web, "web:api", sender="web:lead")
    (item,) = run.items("web:api")
    assert ("offered" in item, "next" in item, "when_done" in item) == (True, not harness, bool(harness))

    def shown():
        with web.link.reading():
            found = news.reports_and_questions(news.events_since(web.link, 0), ["web:api"])
            return [event["details"]["state"] for event in found]

    assert shown() == []
    web.report("web:api", task, state="working", body="half")
    assert shown() == ["working"]
    run.finish("web:api"), run.end()


@rule("tasks 11")
@pytest.mark.parametrize("reader", ["a:lead", None])
def test_resolving_shows_an_unseen_report_which_then_wakes_nobody(mail, reader):
    first, second = assign(mail), assign(mail)
    mail.report("a:dev", first, state="done", body="it is in")
    mail.caller["reader"] = reader
    assert column(mail.resolve("a:lead", first)["reports"], "body") == ["it is in"]
    assert not wakes(mail, "a:lead")
    assert column(items(mail, "a:lead"), "body") == ([] if reader else ["it is in"])
    mail.report("a:dev", second, state="done")
    assert wakes(mail, "a:lead") and items(mail, "a:lead")
    assert "reports" not in mail.resolve("a:lead", second)


@rule("tasks 7")
def test_a_waiting_task_says_for_what_and_its_correction_comes_with_it(mail):
    one, two = assign(mail, "a:qa"), assign(mail, "a:qa")
    receipt = mail.assign(sender="a:lead", to="a:dev", subject="s", body="v1", after_resolved=[one, two])
    assert receipt["waits_for"] == [one, two]
    mail.reply("a:lead", receipt["id"], body="I meant v2")
    mail.retract("a:lead", mail.reply("a:lead", receipt["id"], body="I meant v3")["id"])
    assert "released" not in mail.resolve("a:lead", one)
    assert not items(mail)
    assert mail.resolve("a:lead", two)["released"] == [receipt["id"]]
    assert column(items(mail), "body") == ["v1", "I meant v2"]


@rule("mail 10")
def test_a_closing_note_arrives_as_the_close(mail):
    task = assign(mail, sender="human:me")
    items(mail)
    mail.reply("human:me", task, body="soon", interim=True)
    mail.resolve("human:me", task, note="enough")
    assert [(item["type"], item["body"]) for item in items(mail)] == [("interim", "soon"), ("closed", "enough")]


@rule("team 1")
def test_a_mistyped_name_goes_with_its_last_mail(mail):
    for slip in [send(mail, to="a:dve")["id"] for _ in range(2)]:
        assert column(mail.status(), "agent") == ["a:dve", "a:lead"]
        mail.retract("a:lead", slip)
    assert column(mail.status(), "agent") == ["a:lead"]
