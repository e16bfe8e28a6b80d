"""Whoever acts on something, or waits for it, hears when it changes."""

import pytest
from library import (
    HALTED,
    HOUR,
    ask,
    assign,
    codes,
    items,
    knocks,
    read,
    receive,
    refused,
    running,
    send,
    sql,
    task_row,
    wakes,
)
from rules.running import Run
from support import column, rule


def give(mail, to="web:api", subject="job", **more):
    return assign(mail, to, subject, "web:lead", **more)


def heard(mail, agent):
    """The mail that wakes the agent, as subjects and bodies."""
    return [(item["subject"], item["body"]) for item in receive(mail, agent, timeout=0)["mail"]]


@rule("stalls 8")
def test_an_askers_wait_returns_with_the_note_when_a_person_resolves_its_question(web):
    question = ask(web, "web:api", "human:owner")
    web.resolve("human:owner", question, note="use staging")
    assert heard(web, "web:api") == [("Closed: gate?", "use staging")]


@rule("stalls 8")
@pytest.mark.parametrize("in_one_call", [True, False])
def test_an_asker_that_has_its_answer_is_not_woken_again_by_the_closing(web, in_one_call):
    question = ask(web, "web:api", "human:owner")
    web.reply("human:owner", question, body="yes", resolve=in_one_call)
    assert heard(web, "web:api") == [("Re: gate?", "yes")]
    web.resolve("human:owner", question)
    assert not wakes(web, "web:api")


@rule("stalls 8")
@pytest.mark.parametrize("how", ["hook", "report", "read", "never"])
@pytest.mark.parametrize("act", ["move", "retract", "resolve"])
def test_an_assignee_is_told_to_stop_once_if_and_only_if_it_had_the_task(web, how, act):
    hook, task = running(web, "web:api"), give(web)
    if how == "hook":
        hook("tool")
    elif how == "report":
        web.report("web:api", task, state="working")
    elif how == "read":
        items(web, "web:api")
    if act == "move":
        web.assign(sender="web:lead", move=task, to="web:db")
    else:
        getattr(web, act)("web:lead", task, note="not needed")
    told = [subject for subject, _ in heard(web, "web:api") if subject != "job"]
    assert [subject.endswith(": job") for subject in told] == ([] if how == "never" else [True])


@rule("stalls 8")
@pytest.mark.parametrize("note", ["well done", None])
def test_a_note_on_a_done_task_reaches_its_assignee_quietly(web, note):
    task = give(web)
    items(web, "web:api"), web.report("web:api", task, state="done"), web.resolve("web:lead", task, note=note)
    assert (wakes(web, "web:api"), column(items(web, "web:api"), "body")) == (False, [note] if note else [])


@rule("stalls 8")
def test_an_assigner_hears_when_a_person_cancels_its_task_which_no_stranger_may(web, clock):
    task = give(web)
    web.report("web:api", task, state="blocked"), items(web, "web:lead")
    with refused(web, "not_allowed"):
        web.retract("human:other", task)
    clock.passes(HOUR), web.retract("human:owner", task, note="forget it")
    assert heard(web, "web:lead") == [("Closed: job", "forget it")]


@rule("stalls 8")
@pytest.mark.parametrize("how", ["pool", "move"])
def test_a_reply_to_a_task_reaches_whoever_holds_it_now(web, how):
    task = give(web, "web:*" if how == "pool" else "web:api")
    if how == "move":
        web.assign(sender="web:lead", move=task, to="web:db")
    web.report("web:db", task, state="working"), items(web, "web:db")
    web.reply("web:lead", task, body="mind the index")
    assert [(item["body"], item["task"]) for item in items(web, "web:db")] == [("mind the index", task[:8])]
    assert items(web, "web:api") == []


@rule("stalls 8")
@pytest.mark.parametrize("to", ["task", "report"])
def test_a_persons_reply_to_a_blocked_task_reaches_both_sides(web, clock, to):
    task = give(web)
    items(web, "web:api")
    report = web.report("web:api", task, state="blocked")["id"]
    clock.passes(HOUR), items(web, "web:lead")
    web.reply("human:owner", task if to == "task" else report, body="skip it")
    assert heard(web, "web:api")[0][1] == heard(web, "web:lead")[0][1] == "skip it"


@rule("stalls 8")
def test_a_successor_gets_the_answer_and_the_reminders_to_close(web, clock):
    question = ask(web, "web:api", "human:owner")
    web.leave("web:api", successor="web:db")
    assert web.reply("human:owner", question, body="yes")["recipient"] == "web:db"
    assert items(web, "web:db")[0]["if_answered"] == f"agent-mail resolve web:db {question[:8]}"
    clock.passes(HALTED)
    assert column(knocks(web, "web:db"), "type") == ["confirm"]


@rule("stalls 8")
def test_a_successor_that_was_the_delegate_may_not_close_what_it_now_owes(web):
    question = ask(web, "ops:x", "web:api", delegate="web:db")
    web.leave("web:api", successor="web:db")
    with refused(web, "not_allowed"):
        web.resolve("web:db", question)


@rule("stalls 8")
def test_an_assignee_may_not_close_its_task_though_it_is_the_delegate(web):
    task = assign(web, "web:db", sender="web:api")
    web.assign(sender="web:api", move=task, to="web:lead")
    with refused(web, "not_allowed"):
        web.resolve("web:lead", task)


@rule("tasks 7")
@pytest.mark.parametrize(
    ("end", "says"), [("done", "the table is there"), ("declined", "declined"), ("resolve", "why")]
)
def test_a_blocked_assignee_is_woken_by_the_end_of_what_it_is_blocked_on(web, end, says):
    first, second = give(web, "web:db"), give(web)
    items(web, "web:api"), web.report("web:api", second, state="blocked", on=first)
    web.report("web:db", first, state="working")
    assert not wakes(web, "web:api")
    if end == "resolve":
        web.resolve("web:lead", first, note="why")
    else:
        web.report("web:db", first, state=end, body="the table is there")
    ((_, body),) = heard(web, "web:api")
    assert says in body
    if end == "done":
        web.resolve("web:lead", first)
        assert not wakes(web, "web:api")


@rule("tasks 7")
def test_an_assignee_that_is_blocked_on_anothers_question_gets_the_answer(web):
    question, task = ask(web, "web:db", "web:lead"), give(web)
    items(web, "web:api"), web.report("web:api", task, state="blocked", on=question)
    web.reply("web:lead", question, body="on it", interim=True)
    assert not wakes(web, "web:api")
    web.reply("web:lead", question, body="port 8080")
    assert heard(web, "web:api") == [("Re: gate?", "port 8080")]


@rule("tasks 7")
@pytest.mark.parametrize("stage", ["unread", "read", "working"])
def test_when_a_prerequisite_is_reopened_a_follower_waits_again_or_is_warned(web, stage):
    first = give(web, "web:db", "A")
    second = give(web, subject="B", after=[first])
    web.report("web:db", first, state="done", body="old report")
    if stage != "unread":
        assert [item.get("needed_for") for item in items(web, "web:api")] == [None, second[:8]]
    if stage == "working":
        web.report("web:api", second, state="working")
    web.assign(sender="web:lead", reopen=first)
    assert task_row(web, second)["state"] == ("working" if stage == "working" else "waiting")
    assert column(items(web, "web:api")) == {"unread": [], "read": ["Held: B"], "working": ["Check: B"]}[stage]
    web.report("web:db", first, state="done", body="new report")
    again = heard(web, "web:api")
    assert (again[-1][1], len(again)) == ("new report", 1 if stage == "working" else 2)


@rule("tasks 7")
def test_a_task_waits_for_all_of_its_prerequisites_whichever_is_done_first(web):
    first, second = give(web, "web:db"), give(web, "web:db")
    task = give(web, after=[first, second])
    web.report("web:db", second, state="done")
    assert (task_row(web, task)["state"], items(web, "web:api")) == ("waiting", [])


@rule("tasks 7")
def test_a_task_whose_prerequisite_was_declined_and_resolved_is_held_until_its_assigner_decides(web):
    backup = give(web, "web:db", "Back up")
    drop = give(web, subject="Drop table", after=[backup])
    web.report("web:db", backup, state="declined"), web.resolve("web:lead", backup)
    (knock,) = knocks(web, "web:lead")
    assert (knock["id"], items(web, "web:api")) == (drop, [])
    assert f"--reopen {drop}" in knock["body"] and f"retract web:lead {drop}" in knock["body"]
    web.assign(sender="web:lead", move=drop, to="web:db")
    assert task_row(web, drop)["state"] == "waiting"
    web.assign(sender="web:lead", reopen=drop)
    assert "Drop table" in column(items(web, "web:db"))


@rule("tasks 7")
@pytest.mark.parametrize("was_done", [True, False])
def test_a_task_says_when_its_prerequisite_was_resolved_with_no_report(web, was_done):
    first = give(web, "web:db")
    give(web, after=[first])
    if was_done:
        web.report("web:db", first, state="done")
    web.resolve("web:lead", first, note="I did it myself")
    for shown in (read(web, "web:api", mark_read=False)[0], items(web, "web:api")[0]):
        assert ("I did it myself" in str(shown.get("caution"))) is not was_done


@rule("tasks 8")
def test_after_resolved_waits_for_the_review_and_not_for_the_workers_word(web):
    first = give(web, "web:db")
    merge = give(web, subject="Merge", after_resolved=first[:8])
    web.report("web:db", first, state="done", body="branch db")
    assert (task_row(web, merge)["after_resolved"], items(web, "web:api")) == ([first], [])
    web.resolve("web:lead", first)
    assert heard(web, "web:api") == [("Merge", ""), ("Done: job", "branch db")]


@rule("tasks 2")
def test_a_ring_is_refused_and_one_that_is_stored_comes_back(web):
    first = give(web, "web:db")
    second = give(web, after=[first])
    web.report("web:db", first, state="done"), web.report("web:db", first, state="blocked", on=second)
    with refused(web, "cycle"):
        web.assign(sender="web:lead", reopen=second)
    assert knocks(web, "web:lead") == []
    sql(web, "UPDATE obligations SET state = 'waiting', recipient = sender WHERE id = ?", second)
    assert ["waits for itself" in knock["body"] for knock in knocks(web, "web:lead")] == [True, True]


@rule("mail 7")
def test_a_receipt_says_that_its_recipient_has_gone_and_since_when(web, clock):
    hook = running(web, "web:api")
    assert codes(send(web, to="web:api")) == []
    hook("end"), clock.passes(600)
    (notice,) = send(web, to="web:api")["notices"]
    assert (notice["code"], "10m" in notice["message"]) == ("recipient_gone", True)


@rule("mail 7")
def test_a_backlog_shows_in_the_receipt_and_old_mail_says_its_age(web, clock):
    assert not any(codes(send(web, to="web:api")) for _ in range(27))
    send(web, to="web:db", quiet=True), clock.passes(4 * HOUR)
    (notice,) = send(web, to="web:api")["notices"]
    assert (notice["message"], codes(send(web, to="web:db"))) == ("web:api has 27 unread, the oldest for 4h00m.", [])
    assert [item.get("age") for item in items(web, "web:api")] == ["4h00m"] * 27 + [None]


@rule("inbox 6")
def test_a_long_body_is_unread_until_its_last_part_and_never_holds_up_other_mail(web):
    body = "".join(f"line {number}\n" for number in range(4000))
    send(web, to="web:api", body=body)
    seen = items(web, "web:api")[0]["body"]
    with pytest.raises(KeyError), web.receive("web:api", part=f"{web.search()[0]['id']}@{len(seen)}"):
        raise KeyError
    send(web, to="web:api", subject="later")
    later, second = items(web, "web:api")
    assert (later["subject"], second["continues_at"]) == ("later", len(seen))
    seen += second["body"]
    while web.status(agent="web:api")[0]["unread"]:
        seen += items(web, "web:api")[0]["body"]
    assert (seen, items(web, "web:api")) == (body, [])


@rule("inbox 6")
def test_a_hook_brings_the_rest_after_a_compaction_or_at_the_stop_and_an_ack_ends_it(web):
    hook = running(web, "web:api")
    sent = send(web, to="web:api", body="x" * 38_000)["id"]
    assert [hook(kind) for kind in ("tool", "batch", "tool", "tool", "compact", "tool")] == [
        ["hi"],
        [],
        [],
        [],
        [],
        ["hi"],
    ]
    assert hook("stop") == ["hi"]
    web.ack("web:api", sent)
    assert hook("stop") == []


@rule("inbox 6")
def test_mail_that_is_given_back_rings_its_reader(web, monkeypatch):
    rung = []
    send(web, to="web:api")
    monkeypatch.setattr(web.link.bells, "ring", rung.extend)
    with pytest.raises(KeyError), web.receive("web:api"):
        raise KeyError
    assert (rung, column(items(web, "web:api"))) == (["web:api"], ["hi"])


@rule("stalls 8")
def test_a_successor_gets_the_way_to_the_thread_and_the_reports_that_the_task_came_with(web):
    first = give(web, "ops:schema")
    task = give(web, after=[first])
    web.report("ops:schema", first, state="done", body="the report"), items(web, "web:api")
    web.leave("web:api", successor="web:db")
    job, report = items(web, "web:db")
    assert (f"agent-mail read web:db --thread {task[:8]}" in job["body"], report["body"]) == (True, "the report")


@rule("stalls 8")
def test_a_retraction_names_nobody_as_both_told_and_withheld(web):
    task = give(web)
    web.assign(sender="web:lead", reopen=task), items(web, "web:api")
    result = web.retract("web:lead", task)
    assert (result["told"], result["withheld"]) == (["web:api"], [])


@rule("run 20")
def test_a_members_no_to_a_pools_task_does_not_reach_the_assigner_as_a_declined_task(mail, clock):
    run = Run(mail, "web:api", "web:db")
    task = assign(mail, "web:*", "part", "web:lead")
    for state in ("declined", "done"):
        clock.passes(2)
        (agent,) = run.look()
        with run.turn(agent):
            mail.report(agent, task, state=state, body="My word.")
    passed, done = items(mail, "web:lead")
    assert [(each["state"], each["subject"]) for each in (passed, done)] == [
        ("offered", "Offered: part"),
        ("done", "Done: part"),
    ]
    assert passed["body"] == f"{passed['from']} does not take it, and it stays open to the rest of web:*. My word."


@rule("run 9")
def test_a_worker_whose_job_is_cancelled_in_its_turn_is_told_once_and_not_to_go_on(mail):
    run = Run(mail, "web:lead", "web:api")
    job = assign(mail, "web:lead", "job", "human:me")
    with run.turn("web:lead"):
        assign(mail, "web:api", "part", "web:lead")
    run.look(), mail.pause("web:api", now=True)
    run.finish("web:api", "stopped")
    mail.pause("web:api", off=True)
    assert column(run.items("web:api")) == ["Resumed", "part"]
    assert mail.retract("human:me", job)["ended_turns"] == ["web:api"]
    run.finish("web:api", "stopped")
    (told,) = run.items("web:api")
    assert told["type"] == "closed" and told["body"].startswith("It is cancelled. Stop work on it.")


@rule("tasks 10")
def test_a_wait_after_a_task_that_comes_after_very_many_names_them_all(mail):
    earlier = [assign(mail) for _ in range(110)]
    receipt = mail.assign(sender="a:lead", to="a:qa", subject="s", after=earlier[:100], after_resolved=earlier[100:])
    assert receive(mail, "a:lead", timeout=0, after=receipt)["waits_for"] == [each[:8] for each in earlier]


@rule("tasks 1")
@pytest.mark.parametrize(("state", "closed_as"), [("declined", "declined"), ("working", "working"), ("done", None)])
def test_a_task_that_was_resolved_without_being_done_says_so(mail, state, closed_as):
    task = assign(mail)
    mail.report("a:dev", task, state=state), mail.resolve("a:lead", task)
    assert mail.tasks(all=True)["tasks"][0].get("closed_as") == closed_as
