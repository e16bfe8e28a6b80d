"""An agent that stops is got going again, or its work reaches someone who can help. One at work is left alone."""

import pytest
from library import (
    DEGRADED,
    HALTED,
    HOUR,
    ask,
    assign,
    items,
    knocks,
    refused,
    running,
    send,
    task_row,
    wakes,
    with_the_person,
)
from rules.running import Run
from support import column, rule

from agent_mail.person.inbox import inbox as persons_inbox


def give(mail, to="web:api", sender="web:lead", **more):
    return assign(mail, to, sender=sender, **more)


def at_work(mail, agent="web:api", sender="web:lead", **more):
    """A conversation that has taken a task, and the task."""
    hook, task = running(mail, agent), give(mail, agent, sender, **more)
    hook("tool"), mail.report(agent, task, state="working"), hook("tool"), items(mail, sender)
    return hook, task


def body(hook):
    return hook.told["delivery"]["mail"][0]["body"]


def ignore_reminders(mail, clock, hook, intervals):
    """How often it is woken."""
    count = 0
    for _ in range(intervals):
        clock.passes(HALTED)
        if wakes(mail, "web:api"):
            count += 1
            hook.wait(), hook("prompt"), hook("stop")
    return count


@rule("stalls 2")
def test_an_idle_assignee_is_reminded_three_times_before_anyone_else_hears(web, clock):
    hook, task = at_work(web)
    hook("stop"), clock.passes(HALTED - 1)
    assert not wakes(web, "web:api")
    for number in (1, 2, 3):
        clock.passes(2)
        assert (hook.wait(), f"reminder {number} of 3" in body(hook)) == (["job"], True)
        assert f"agent-mail report {task[:8]} --state done" in body(hook)
        hook("prompt"), hook("stop"), clock.passes(HALTED - 1)
        assert not wakes(web, "web:lead")
    clock.passes(2)
    assert "web:api has ended its turn without a report" in items(web, "web:lead")[0]["body"]
    assert (ignore_reminders(web, clock, hook, 11), with_the_person(web)) == (0, [])
    assert (ignore_reminders(web, clock, hook, 100), with_the_person(web)) == (0, [task])


@rule("stalls 2")
def test_a_wake_that_carries_nothing_is_followed_by_the_reminder_and_counts_once(web, clock):
    hook, _ = at_work(web)
    hook("stop")
    for number in (1, 2, 3):
        clock.passes(HALTED)
        assert (hook.wait(budget=0), hook("prompt"), f"reminder {number}" in body(hook)) == ([], ["job"], True)
        hook("stop")
    assert ignore_reminders(web, clock, hook, 10) == 0


@rule("stalls 2")
def test_a_prompt_of_the_users_own_brings_no_reminder(web, clock):
    hook, _ = at_work(web)
    hook("stop"), clock.passes(2 * HALTED)
    assert hook("prompt") == []


@rule("stalls 2")
def test_reminders_that_nobody_can_take_delay_the_assigner_no_longer(web, clock):
    hook, task = at_work(web)
    hook("stop"), clock.passes(4 * HALTED - 1)
    assert knocks(web, "web:lead") == []
    clock.passes(2)
    assert column(knocks(web, "web:lead"), "id") == [task]


@rule("stalls 2")
def test_a_conversation_that_is_resumed_is_reminded(web, clock):
    hook, task = at_work(web)
    hook("end")
    assert column(knocks(web, "web:lead"), "id") == [task]
    hook("start")
    assert "trouble" not in task_row(web, task)
    assert ignore_reminders(web, clock, hook, 1) == 1


@rule("stalls 2")
@pytest.mark.parametrize(("act", "reminders"), [("reply", 3), ("reopen", 3), ("report", 0), ("bystander", 0)])
def test_the_reminders_begin_again_only_at_the_assigners_word(web, clock, act, reminders):
    hook, task = at_work(web)
    hook("stop")
    assert ignore_reminders(web, clock, hook, 6) == 3
    if act in ("reply", "bystander"):
        web.reply("web:lead" if act == "reply" else "web:db", task, body="go on")
    elif act == "reopen":
        web.assign(sender="web:lead", reopen=task)
    hook("prompt"), web.report("web:api", task, state="working"), hook("stop")
    assert ignore_reminders(web, clock, hook, 10) == reminders


@rule("stalls 2")
def test_each_new_stall_reaches_the_person_again(web, clock):
    hook, task = at_work(web)
    for _ in range(2):
        hook("stop"), clock.passes(2 * HOUR)
        assert (column(knocks(web, "human:owner"), "id"), knocks(web, "human:owner")) == ([task], [])
        hook("prompt"), hook("tool")
        assert with_the_person(web) == []


@rule("stalls 3")
@pytest.mark.parametrize("subagent", [False, True])
def test_eight_hours_of_tool_calls_with_no_report_knock_on_nobody(web, clock, subagent):
    hook, task = at_work(web)
    for _ in range(8 * 6):
        clock.passes(600)
        assert not any(wakes(web, agent) for agent in ("web:api", "web:lead", "human:owner"))
        assert hook("tool", subagent=subagent) == []
    assert ("trouble" in task_row(web, task), web.doctor()["ok"]) == (False, True)


@rule("stalls 3")
@pytest.mark.parametrize("what", ["question", "task"])
def test_an_agent_that_waits_for_its_own_question_or_task_is_idle_only_once_that_is_closed(web, clock, what):
    hook, task = at_work(web)
    own = ask(web, "web:api", "human:other") if what == "question" else give(web, "web:db", "web:api", due="9d")
    if what == "task":
        web.report("web:db", own, state="working")
    hook("stop"), clock.passes(8 * HOUR)
    assert (knocks(web, "web:api"), knocks(web, "web:lead"), "trouble" in task_row(web, task)) == ([], [], False)
    web.resolve("human:other" if what == "question" else "web:lead", own)
    assert knocks(web, "web:lead") == knocks(web, "web:api") == []
    clock.passes(HALTED)
    assert column(knocks(web, "web:api"), "id") == [task]


@rule("stalls 3")
def test_a_question_that_blocks_nothing_is_no_reason_to_stop(web, clock):
    hook, _ = at_work(web)
    ask(web, "web:api", "human:other", blocks="none"), hook("stop")
    assert ignore_reminders(web, clock, hook, 1) == 1


@rule("stalls 3")
def test_two_agents_that_wait_for_each_others_task_are_both_reminded(web, clock):
    one, first = at_work(web, "web:api", "web:db")
    other, second = at_work(web, "web:db", "web:api")
    one("stop"), other("stop"), clock.passes(HALTED)
    assert [column(knocks(web, agent), "id") for agent in ("web:api", "web:db")] == [[first], [second]]


@rule("stalls 2")
@pytest.mark.parametrize(("last", "cause"), [("tool", "in a turn"), ("stop", "waits for a job")])
def test_a_turn_or_a_job_with_no_event_stalls_after_an_hour(web, clock, last, cause):
    hook, task = at_work(web)
    hook(last, background=True), clock.passes(HOUR - 1)
    assert ("trouble" in task_row(web, task), wakes(web, "web:api")) == (False, False)
    clock.passes(2)
    assert (cause in task_row(web, task)["trouble"], knocks(web, "web:lead")) == (True, [])
    clock.passes(3 * HALTED)
    assert cause in knocks(web, "web:lead")[0]["body"]


@rule("stalls 2")
@pytest.mark.parametrize(("sign", "stalls"), [("send", False), ("empty receive", False), ("wait", True)])
def test_an_agent_with_no_hooks_shows_life_by_its_commands_but_not_by_waiting(web, clock, sign, stalls):
    task = give(web)
    items(web, "web:api"), web.report("web:api", task, state="working"), clock.passes(HOUR - 60)
    if sign == "send":
        send(web, "web:api", "web:db")
    elif sign == "wait":
        web.watch("web:api", 0)
    else:
        assert items(web, "web:api") == []
    clock.passes(120)
    assert (column(knocks(web, "web:api"), "id") == [task]) is stalls


@rule("stalls 2")
def test_a_due_time_replaces_the_hour_only_for_an_agent_with_no_hooks(web, clock):
    plain = give(web, "web:db", due="5h")
    web.report("web:db", plain, state="working")
    _, hooked = at_work(web, due="5h")
    clock.passes(4 * HOUR)
    assert ["trouble" in task_row(web, task) for task in (plain, hooked)] == [False, True]


@rule("stalls 4")
def test_a_failed_turn_is_tried_again_with_back_off_and_uses_up_no_reminder(web, clock):
    hook, task = at_work(web)
    web.link.on_pause = lambda: clock.passes(0.5)
    pauses = []
    for _ in range(2):
        hook("failure", failure="rate_limited")
        failed_at = clock.now
        assert (hook.wait(), "Your last turn failed" in body(hook)) == (["job"], True)
        pauses.append(round((clock.now - failed_at) / 1e6))
        hook("prompt")
    assert (pauses, knocks(web, "web:lead")) == ([1, 4], [])
    hook("failure", failure="rate_limited"), clock.passes(4 * HALTED)
    assert "web:api is at a rate or usage limit" in knocks(web, "web:lead")[0]["body"]
    hook.wait(), hook("prompt"), hook("tool")
    assert "trouble" not in task_row(web, task)
    hook("stop")
    assert ignore_reminders(web, clock, hook, 10) == 3


@rule("stalls 4")
@pytest.mark.parametrize(("work", "retries"), [("question", True), ("offer", True), ("answered", False), ("", False)])
def test_a_failure_is_retried_only_for_open_work(web, work, retries):
    hook = running(web, "web:api")
    if work == "offer":
        give(web)
    elif work:
        question = ask(web, "web:db", "web:api")
    if work == "answered":
        web.reply("web:api", question)
    hook("stop"), hook("stop"), hook("prompt"), hook("failure")
    assert wakes(web, "web:api") is retries


@rule("stalls 5")
@pytest.mark.parametrize("work", ["task", "question", "none"])
@pytest.mark.parametrize(("kind", "more"), [("asking", {}), ("failure", {"failure": "unauthorized"})])
def test_what_only_a_person_can_mend_goes_straight_to_the_person(web, clock, work, kind, more):
    if work == "task":
        hook, task = at_work(web)
        expected = [task]
    else:
        hook = running(web, "web:api")
        expected = [ask(web, "web:db", "web:api", blocks="none")] if work == "question" else []
    hook(kind, **more), clock.passes(HALTED - 1)
    assert with_the_person(web) == []
    clock.passes(2)
    assert (with_the_person(web), knocks(web, "web:lead")) == (expected, [])
    assert all("web:api" in knock["body"] for knock in knocks(web, "human:owner"))
    hook("tool")
    assert with_the_person(web) == []


@rule("stalls 5")
@pytest.mark.parametrize("how", ["interrupted", "paused"])
def test_an_interrupted_agent_is_never_woken_to_go_on_until_its_user_has_spoken(web, clock, how):
    hook, task = at_work(web)
    hook("failure", failure=how)
    assert (ignore_reminders(web, clock, hook, 11), with_the_person(web)) == (0, [])
    assert (ignore_reminders(web, clock, hook, 2), with_the_person(web), knocks(web, "web:lead")) == (0, [task], [])
    hook("prompt"), hook("stop")
    assert ignore_reminders(web, clock, hook, 1) == 1


@rule("stalls 5")
def test_mail_that_wakes_an_interrupted_agent_is_no_word_from_its_user(web, clock):
    hook, _ = at_work(web)
    hook("failure", failure="interrupted"), clock.passes(5), send(web, "web:db", "web:api")
    assert hook.wait() == ["hi"]
    hook("prompt"), hook("tool"), hook("stop")
    assert ignore_reminders(web, clock, hook, 6) == 0


@rule("tasks 4")
@pytest.mark.parametrize("state", ["waiting", "offered", "queued", "blocked", "done"])
def test_a_due_time_counts_until_the_task_is_done(web, clock, state):
    other = give(web, "web:api" if state == "queued" else "web:db", due="9d")
    web.report(task_row(web, other)["assignee"], other, state="working")
    task = give(web, due="2m", after=[other] if state == "waiting" else None)
    if state in ("blocked", "done"):
        web.report("web:api", task, state=state, on=other if state == "blocked" else None)
    clock.passes(119)
    assert knocks(web, "web:lead") == []
    clock.passes(2)
    assert column(knocks(web, "web:lead"), "id") == ([] if state == "done" else [task])
    assert task_row(web, task).get("trouble") == (None if state == "done" else "is overdue")


@rule("stalls 1")
def test_a_queue_and_a_blocked_task_come_back_with_a_stalled_task_and_cost_its_assignee_no_wake(web, clock):
    hook, task = at_work(web)
    queued, blocked = give(web, sender="ops:lead"), give(web, "web:db", "ops:lead")
    web.report("web:db", blocked, state="blocked", on=task), hook("stop"), hook("stop")
    assert (ignore_reminders(web, clock, hook, 3), knocks(web, "ops:lead")) == (3, [])
    assert ignore_reminders(web, clock, hook, 1) == 0
    assert sorted(column(knocks(web, "ops:lead"), "id")) == sorted([queued, blocked])
    assert f"waits behind {task[:8]}" in task_row(web, queued)["trouble"]
    assert (ignore_reminders(web, clock, hook, 30), len(with_the_person(web))) == (0, 3)


@rule("stalls 1", "stalls 10")
@pytest.mark.parametrize("is_paused", [False, True])
def test_a_task_that_is_blocked_on_a_paused_agents_work_does_not_stall_with_it(web, clock, is_paused):
    hook, task = at_work(web)
    blocked = give(web, "web:db", "ops:lead")
    web.report("web:db", blocked, state="blocked", on=task), hook("stop"), items(web, "ops:lead")
    if is_paused:
        web.pause("web:api")
    clock.passes(6 * HOUR)
    assert ("trouble" in task_row(web, blocked)) != is_paused
    assert column(knocks(web, "ops:lead"), "id") == ([] if is_paused else [blocked])


@rule("stalls 6")
def test_any_person_may_answer_and_resolve_what_has_reached_the_operator(mail, clock):
    question = ask(mail)
    with refused(mail, "not_allowed"):
        mail.resolve("human:owner", question)
    clock.passes(4 * HALTED)
    assert column(mail.open("human:owner")["owes"], "id") == [question]
    mail.reply("human:owner", question, body="yes")
    assert "if_answered" in items(mail)[0]
    assert mail.resolve("human:owner", question)["resolved_by"] == "human:owner"


@rule("stalls 6")
def test_what_has_reached_a_named_person_is_not_anothers(web, clock):
    question = ask(web, "web:api", "web:lead")
    clock.passes(4 * HALTED)
    with refused(web, "not_allowed"):
        web.resolve("human:other", question)


@rule("stalls 6")
@pytest.mark.parametrize("make", [ask, assign])
def test_a_persons_own_question_or_task_ends_at_that_person(mail, clock, make):
    own = make(mail, sender="human:owner", to="a:dev")
    clock.passes(4 * DEGRADED)
    assert (column(knocks(mail, "human:owner"), "id"), knocks(mail, "human:operator")) == ([own], [])


@rule("stalls 7")
def test_a_stall_shows_everywhere_with_its_cause_and_stays_in_the_log(web, clock):
    def shown():
        return [
            task_row(web, task).get("trouble", ""),
            web.status(agent="web:api")[0].get("trouble", ""),
            web.brief("web:lead")["tasks"][0].get("trouble", ""),
            web.snapshot()["tasks"][0].get("trouble", ""),
            "".join(column(web.doctor()["findings"], "message")),
        ]

    def logged():
        return [event["note"] for event in web.log()["events"] if event["kind"] == "stalled"]

    hook, task = at_work(web)
    hook("stop")
    assert (shown(), logged()) == ([""] * 5, [])
    clock.passes(HALTED)
    assert all("web:api has ended its turn without a report" in each for each in [*shown(), *logged()])
    assert (len(logged()), web.doctor()["ok"]) == (1, False)
    hook("prompt")
    assert (shown(), len(logged())) == ([""] * 5, 1)


@rule("stalls 7", "stalls 6")
def test_doctor_warns_of_work_that_would_reach_a_person_whom_nothing_alerts(mail):
    mail.status()
    assert "warnings" not in mail.doctor()
    assign(mail)
    assert (column(mail.doctor()["warnings"], "code"), mail.doctor()["ok"]) == (["person_unreachable"], True)
    mail.phone("human:owner", "http://127.0.0.1:9")
    assert "pushes to the phone" in mail.doctor()["warnings"][0]["fix"]
    mail.caller["notify"] = True
    assert "warnings" not in mail.doctor()


@rule("stalls 7")
def test_a_report_to_a_lead_that_has_gone_says_so_and_leads_the_person_to_review_it(web, clock):
    lead, (_, task) = running(web, "web:lead"), at_work(web)
    web.report("web:api", task, state="done")
    assert "trouble" not in task_row(web, task)
    lead("end")
    assert "web:lead, who has no conversation" in task_row(web, task)["trouble"]
    clock.passes(HOUR)
    (knock,) = items(web, "human:owner")
    assert all(words in knock["body"] for words in ("is done", "no conversation", "--thread", "resolve", "--reopen"))


@rule("stalls 7")
def test_a_stall_that_nobody_saw_stays_in_the_log_after_its_agent_reports(web, clock):
    task = give(web)
    web.report("web:api", task, state="working"), clock.passes(2 * HOUR), web.report("web:api", task, state="done")
    assert column(web.log(about=task)["events"], "kind") == ["reported", "stalled", "reported", "assigned"]


@rule("person 1")
def test_work_whose_agents_have_all_gone_needs_the_person_at_once(web):
    def shown():
        return [
            [need["why"] for need in web.log(digest=True)["digest"]["needs_you"]],
            [need["why"] for need in web.log(digest=True, agent="web:lead")["digest"]["needs_you"]],
            [need["subject"] for need in web.call(persons_inbox, agent="human:owner")["needs"]],
            [finding["message"].rstrip(".") for finding in web.doctor()["findings"]],
        ]

    lead, worker = running(web, "web:lead"), running(web, "web:api")
    task = give(web)
    worker("end")
    assert shown() == [[]] * 4  # The lead is there to be knocked.
    lead("end")
    sentence = "Nothing is running for the open work of web:api, web:lead. Start the agents, or their `run`, again"
    assert shown() == [[sentence]] * 4
    web.pause()
    assert shown() == [[]] * 4
    web.pause(off=True), web.retract("web:lead", task)
    assert shown() == [[]] * 4


@rule("person 1")
def test_work_that_waits_for_the_person_needs_no_agent_to_run(web):
    worker = running(web, "web:api")
    web.report("web:api", give(web, sender="human:owner"), state="done")
    worker("end")
    assert "agent" not in column(web.log(digest=True)["digest"]["needs_you"], "kind")


@rule("stalls 7")
def test_status_counts_the_further_stalls_of_an_agent(web, clock):
    hook, _ = at_work(web)
    second = give(web)
    hook("tool"), web.report("web:api", second, state="working"), hook("tool")
    hook("stop"), clock.passes(HALTED)
    assert web.status(agent="web:api")[0]["trouble"].endswith("without a report (and 1 more)")


@rule("stalls 2")
def test_a_lead_was_not_idle_while_it_waited_for_its_last_part(mail, clock):
    run = Run(mail, "web:lead", "web:api")
    job = assign(mail, "web:lead", "job", "human:me")
    with run.turn("web:lead"):
        part = assign(mail, "web:api", "part", "web:lead")
    with run.turn("web:api"):
        clock.passes(HALTED + 1)
        mail.report("web:api", part, state="done")
    assert [item["subject"] for item in run.play("web:lead")] == ["Done: part"]
    clock.passes(HALTED + 1)
    assert f"{job[:8]} This task is still yours, with no report (reminder 1 " in run.play("web:lead")[0]["body"]
