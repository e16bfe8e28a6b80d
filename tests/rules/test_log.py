import shlex
import uuid

import pytest
from library import HALTED, HOUR, ask, assign, items, read, refused, running, send, sql
from support import column, rule

from agent_mail.base import db


def story(mail, **filters):
    return [(event["kind"], event["agent"], event.get("note")) for event in mail.log(**filters)["events"]][::-1]


@rule("team 8")
def test_a_tasks_whole_history_is_kept(web, clock):
    task = assign(web, "web:api", sender="web:lead")
    web.escalate("web:lead", task, note="finance reads this")
    web.report("web:api", task, state="done", body="first\ntry")
    web.assign(sender="web:lead", reopen=task, body="tests fail")
    web.assign(sender="web:lead", move=task, to="web:db")
    web.resolve("web:lead", task, note="enough")
    assert story(web, about=task[:8]) == [
        ("assigned", "web:lead", None),
        ("escalated", "web:lead", "finance reads this"),
        ("reported", "web:api", "first try"),
        ("reopened", "web:lead", "tests fail"),
        ("moved", "web:lead", None),
        ("resolved", "web:lead", "enough"),
    ]


@rule("team 8")
def test_questions_and_the_roster_leave_events_and_plain_mail_or_a_refusal_none(mail):
    mail.join("a:dev"), mail.join("a:dev"), send(mail)
    question = ask(mail)
    mail.reply("a:lead", question, interim=True), mail.reply("a:lead", question, body="yes")
    with refused(mail, "not_allowed"):
        mail.resolve("a:lead", question)
    mail.retract("a:dev", question, note="moot"), mail.leave("a:dev")
    assert story(mail) == [
        ("joined", "a:dev", None),
        ("asked", "a:dev", None),
        ("answered", "a:lead", "yes"),
        ("retracted", "a:dev", "moot"),
        ("left", "a:dev", None),
    ]


@rule("team 8")
def test_a_conversations_life_is_logged_but_not_its_tool_calls(mail):
    hook = running(mail, "a:dev")
    for kind in ("tool", "asking", "asking", "tool", "batch", "stop", "prompt", "failure", "end"):
        hook(kind)
    assert column(mail.log()["events"], "kind")[::-1] == ["joined", "started", "prompted", "failed", "ended"]


@rule("person 3")
def test_the_filters_narrow_the_log(web, clock):
    clock.passes(13 * HOUR)
    ask(web, "web:api", "web:lead"), ask(web, "ops:x", "ops:y")
    assert [len(story(web, **only)) for only in ({}, {"since": " 12h30m"}, {"project": "ops"})] == [5, 2, 1]
    assert [kind for kind, _, _ in story(web, agent="web:lead", since="1h")] == ["asked"]
    plain = send(web)["id"]
    with refused(web, "not_a_question"):
        web.log(about=plain)


@rule("person 3")
def test_more_leads_through_all_events_once_even_through_stalls_of_one_moment(web, clock):
    hook = running(web, "web:api")
    for _ in range(4):
        web.report("web:api", assign(web, "web:api", sender="web:lead"), state="working")
    hook("stop"), hook("stop"), clock.passes(HALTED)
    page, paged = web.log(limit=3), []
    while "more" in page:
        paged += page["events"]
        page = web.log(limit=3, before=int(shlex.split(page["more"])[-1]))
    assert paged + page["events"] == web.log()["events"]
    assert column(paged, "kind").count("stalled") == 4


@rule("care 8")
def test_cleanup_trims_events_but_not_those_of_open_work(mail, clock):
    kept = ask(mail)
    mail.resolve("a:dev", ask(mail)), clock.passes(3 * 86400)
    mail.cleanup(older_than=1, dry_run=True)
    assert len(story(mail)) == 3
    mail.cleanup(older_than=1)
    assert column(mail.log()["events"], "about") == [kept]


@rule("person 2")
def test_the_digest_tells_the_night_on_one_screen(web, clock):
    hook = running(web, "web:api")
    done, undone, stalled = (assign(web, "web:api", name, "web:lead") for name in ("done", "undone", "stalled"))
    for task in (done, undone):
        web.report("web:api", task, state="done", body="merged")
    web.resolve("web:lead", done), web.retract("web:lead", undone), web.report("web:api", stalled, state="working")
    answered = [ask(web, "web:db", "web:lead", "answered") for _ in range(2)]
    clock.passes(600)
    for question in answered:
        web.reply("web:lead", question, body="yes"), web.resolve("web:db", question)
    hook("end"), clock.passes(60), hook("start")
    ask(web, "web:db", "human:owner", "open"), send(web, "web:lead", "human:owner", "Prod is down"), clock.passes(60)
    digest = web.log(digest=True)["digest"]
    assert [(need["kind"], need["subject"]) for need in digest["needs_you"]] == [
        ("question", "open"),
        ("mail", "Prod is down"),
    ]
    assert [(row["subject"], row["state"], row["note"]) for row in digest["finished"]] == [
        ("done", "resolved", "merged")
    ]
    assert (column(digest["decided"], "note"), column(digest["stalled"])) == (["yes", "yes"], ["stalled"])
    assert (column(digest["restarted"], "agent"), digest["waited"]) == (["web:api"], {"web:db": 660})
    quiet = web.log(digest=True, project="ops")["digest"]
    assert (quiet["needs_you"], quiet["finished"], quiet["waited_seconds"], "spent" in digest) == ([], [], 0, False)


@pytest.fixture
def steps(monkeypatch):
    """Counts SQLite's own instructions in a call, in hundreds."""
    counted, connect = [], db.connect

    def counting(*words, **options):
        connection = connect(*words, **options)
        connection.set_progress_handler(lambda: counted.append(1), 100)
        return connection

    def measure(call):
        counted.clear()
        call()
        return len(counted)

    monkeypatch.setattr(db, "connect", counting)
    return measure


def deep_thread(mail, asker, depth):
    question = ask(mail, asker)
    ids = [question, *(str(uuid.uuid4()) for _ in range(depth))]
    sides = [f"'a:lead', '{asker}'", f"'{asker}', 'a:lead'"]
    rows = ", ".join(f"('{ids[n + 1]}', {sides[n % 2]}, 's', '2030-01-01', '{ids[n]}')" for n in range(depth))
    sql(mail, f"INSERT INTO messages (id, sender, recipient, subject, created, reply_to) VALUES {rows}")
    return question, ids[-1]


@rule("calls 7")
def test_a_thread_four_times_as_deep_costs_no_more_than_four_times_the_work(mail, steps):
    def costs(asker, depth):
        question, last = deep_thread(mail, asker, depth)
        calls = (
            lambda: read(mail, asker, thread=question),
            lambda: read(mail, asker, limit=depth, mark_read=False),
            lambda: items(mail, asker),
            lambda: mail.reply("a:lead", last),
        )
        return [steps(call) for call in calls]

    for shallow, deep in zip(costs("a:one", 120), costs("a:two", 480), strict=True):
        assert deep <= 5 * shallow


@rule("calls 7")
def test_a_chain_of_tasks_four_times_as_long_costs_no_more_than_four_times_the_work(mail, steps):
    def cost_after(count):
        for _ in range(count):
            chain.append(assign(mail, after=chain[-1:], paths=[f"src/{len(chain)}/{n}.py" for n in range(5)]))
        return [steps(call) for call in (mail.tasks, lambda: assign(mail, paths="docs"), lambda: items(mail, "a:lead"))]

    chain = []
    for short, long in zip(cost_after(20), cost_after(60), strict=True):
        assert long <= 5 * short


@rule("person 2")
def test_the_digest_says_that_the_team_is_paused_and_that_this_ends_no_stall(web, clock):
    task = assign(web, "web:api", sender="web:lead")
    web.report("web:api", task, state="working"), clock.passes(2 * HOUR), items(web, "web:lead"), web.pause("web:*")
    digest = web.log(digest=True)["digest"]
    assert (digest["paused"], column(digest["stalled"], "over")) == (["web:*"], [False])


@rule("person 2")
def test_a_pause_brings_back_no_stall_that_had_ended(web, clock):
    task = assign(web, "web:api", sender="web:lead")
    web.report("web:api", task, state="working"), clock.passes(2 * HOUR), items(web, "web:lead")
    web.report("web:api", task, state="working"), web.pause("web:*"), clock.passes(2 * HOUR)
    assert column(web.log(digest=True)["digest"]["stalled"], "over") == [True]


@rule("person 2")
def test_an_answer_that_was_taken_back_is_no_decision(mail):
    answer = mail.reply("a:lead", ask(mail), body="EUR")["id"]
    assert column(mail.log(digest=True)["digest"]["decided"], "note") == ["EUR"]
    mail.retract("a:lead", answer)
    assert mail.log(digest=True)["digest"]["decided"] == []
