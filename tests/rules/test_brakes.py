"""What starts a turn of `run`, what holds one back, and what its end does. Time is a value."""

import pytest
from rules.running import Run
from support import column, rule

from agent_mail.base import times
from agent_mail.run.brakes import Budget
from agent_mail.run.printed import storable

DAY = 86400


@pytest.fixture
def start(web):
    started = []

    def make(*agents, **limits):
        started.append(Run(web, *(agents or ["web:api"]), **limits))
        return started[-1]

    yield make
    for run in started:
        run.end()


def send(mail, to="web:api", sender="ci:bot", subject="hi", **more):
    return mail.send(sender=sender, to=to, subject=subject, **more)["id"]


def assign(mail, to="web:api", sender="web:lead"):
    return mail.assign(sender=sender, to=to, subject="job")["id"]


def events(mail, kind):
    return [event for event in mail.log(limit=1000)["events"] if event["kind"] == kind][::-1]


def asked(mail):
    return [row for row in mail.open()["open"] if row["recipient"].startswith("human:")]


def status(mail, agent="web:api"):
    return next(row for row in mail.status() if row["agent"] == agent)


def wait_of(run, clock, agent="web:api"):
    """Lets the time pass that the agent is held for, and checks that it gets no turn a moment sooner."""
    if agent in run.look():
        return 0
    seconds = (run.news["members"][agent]["until"] - clock.now) / times.SECOND
    clock.passes(seconds - 0.1)
    assert agent not in run.look()
    clock.passes(0.2)
    assert agent in run.look()
    return round(seconds)


@rule("run 4")
def test_a_failed_turn_backs_off_to_ten_minutes_until_one_ends_well(web, start, clock):
    run, waits = start(), []
    send(web)
    for _ in range(7):
        run.play("web:api", "failed", "open_elsewhere")
        waits.append(wait_of(run, clock))
    assert waits == [1, 4, 16, 64, 256, 600, 600]
    assert run.play("web:api")[0]["again"] == 7
    send(web)
    assert "again" not in run.play("web:api", "failed")[0] and wait_of(run, clock) == 1


@rule("run 10")
def test_mail_that_is_set_aside_takes_turns_and_backs_off_to_ten_minutes(web, start, clock):
    run, waits = start(), []
    send(web, subject="bad"), send(web, subject="good")
    for _ in range(3):
        wait_of(run, clock)
        assert column(run.play("web:api", "failed")) == ["bad", "good"]
    assert column(run.play("web:api", "failed")) == ["bad"]
    assert (wait_of(run, clock), column(run.play("web:api"))) == (1, ["good"])
    for _ in range(7):
        waits.append(wait_of(run, clock))
        assert column(run.play("web:api", "failed")) == ["bad"]
        send(web, subject="other")
        assert column(run.play("web:api")) == ["other"]
    assert waits == [0, 4, 16, 64, 256, 600, 600]


@rule("run 4")
def test_a_finish_that_is_repeated_is_recorded_once_and_leaves_the_next_turn_alone(web, start):
    run = start()
    send(web)
    run.play("web:api", cost=1)
    first = run.open
    send(web, subject="next")
    run.look()
    run.open = first
    run.finish("web:api", cost=1)
    assert (len(events(web, "turn")), status(web)["unread"], run.state("web:api")) == (1, 1, "working")


@rule("run 13")
def test_the_hourly_limit_lifts_when_its_oldest_turn_is_an_hour_old(web, start, clock):
    run = start(max_turns=2)
    for _ in range(2):
        send(web)
        run.play("web:api")
        clock.passes(50)
    assert asked(web) == []
    send(web)
    assert (run.state("web:api"), len(asked(web)), wait_of(run, clock)) == ("at_max_turns", 1, 3500)
    run.finish("web:api")
    send(web)
    assert (wait_of(run, clock), asked(web)) == (50, [])


@rule("run 13")
def test_a_turn_in_which_run_was_killed_is_counted_and_logged(web, start):
    send(web)
    for _ in range(2):
        run = start(max_turns=2, budget=100)
        assert run.look() == ["web:api"]
        run.pulse("web:api", cost=3)
        run.kill()
    assert start(max_turns=2).state("web:api") == "at_max_turns"
    assert [(event["outcome"], event["cost"]) for event in events(web, "turn")] == [("lost", 3)] * 2


@rule("run 13")
def test_a_budget_outlasts_a_change_of_the_team_and_a_persons_choice_grants_it_again(web, start):
    run = start(budget=2)
    send(web)
    run.play("web:api", "timeout", cost=2)
    run.end()
    run = start("web:db", budget=2)
    send(web, "web:db")
    assert run.state("web:db") == "over_budget"
    (question,) = asked(web)
    web.reply("human:owner", question["id"], choice=2)
    web.reply("web:lead", question["id"], choice=1, quiet=True)
    web.caller["identity"] = "web:lead"
    web.reply("human:owner", question["id"], choice=1, quiet=True)
    web.caller["identity"] = None
    assert run.state("web:db") == "over_budget"
    web.reply("human:owner", question["id"], choice=1)
    assert run.handout("web:db")["cap"] == 2 and asked(web) == []
    assert not [item for item in run.items("web:db") if item["from"] == "human:owner" and "via" not in item]
    run.finish("web:db", cost=2)
    send(web, "web:db")
    assert run.state("web:db") == "over_budget" and "$4.00 of its budget of $4.00" in asked(web)[0]["subject"]


@rule("run 13")
def test_running_turns_share_what_is_left_and_a_capped_one_goes_on_while_more_is(web, start):
    run = start("web:api", "web:db", budget=8)
    send(web), send(web, "web:db")
    assert [run.handout(agent)["cap"] for agent in ("web:api", "web:db")] == [4, 4]
    run.finish("web:api", "capped", "cap")
    assert run.state("web:api") == "queued" and asked(web) == []
    run.finish("web:db", cost=1)
    assert run.handout("web:api")["cap"] == 1.5
    assert Budget(allowed=8, spent=2, reserved=5).share(2) == 1
    assert [run.pulse("web:api", cost=cost) for cost in (1, 1.5, 2.5, 3)] == [1.5, 2.5, 3, 3]
    run.finish("web:api", "capped", "cap", cost=3)
    assert (run.state("web:api"), len(asked(web)), events(web, "failed")) == ("over_budget", 1, [])


@rule("run 13")
def test_the_runs_of_a_project_share_its_budget_and_a_killed_one_holds_none_back(web, start):
    first, second = start(budget=8), start("web:db", budget=8)
    send(web, ["web:api", "web:db"])
    assert [first.handout("web:api")["cap"], second.handout("web:db")["cap"]] == [4, 4]
    first.pulse("web:api", cost=1), first.kill(), second.finish("web:db", cost=4)
    send(web, "web:db")
    assert second.handout("web:db")["cap"] == 1.5


@rule("run 13")
def test_the_users_own_cap_is_not_granted_anew_by_a_retry(web, start, clock):
    run = start(own_cap=1)
    send(web)
    run.play("web:api", "timeout", cost=0.75)
    clock.passes(2)
    assert run.handout("web:api")["cap"] == 0.25
    run.finish("web:api", "capped", "cap", cost=0.25)
    run.kill()
    run = start(own_cap=1)
    assert run.state("web:api") == "at_cap"
    web.reply("human:owner", asked(web)[0]["id"], choice=1)
    assert run.handout("web:api")["cap"] == 1
    run.finish("web:api", cost=0.5)
    send(web)
    assert run.handout("web:api")["cap"] == 1
    run.finish("web:api", "capped", "own_cap")
    assert run.state("web:api") == "at_cap"


@rule("run 13")
@pytest.mark.parametrize("is_notional", [False, True])
def test_the_default_budget_is_for_any_24_hours_and_spares_a_subscription(web, start, clock, is_notional):
    run = start(budget=100, is_daily=True, purse="web daily")
    send(web)
    run.play("web:api", cost=100, is_notional=is_notional)
    send(web)
    clock.passes(DAY - 1)
    assert run.state("web:api") == ("working" if is_notional else "over_budget")
    clock.passes(2)
    assert run.handout("web:api")["cap"] == (None if is_notional else 100) and asked(web) == []


@rule("run 14")
def test_the_most_pressing_mail_goes_first_and_nobody_starves(web, start, clock):
    run = start("web:lead", "web:api", "web:db", max_parallel=1)
    send(web, "web:lead")
    assert run.look() == ["web:lead"]
    send(web, "web:api"), run.look(), send(web, "web:db", "human:owner")
    order = []
    while "web:api" not in order:
        run.finish(*run.look())
        order += run.look()
        send(web, "web:lead" if order[-1] == "web:db" else "web:db", "human:owner")
        clock.passes(120)
    assert order[0] == "web:db" and 5 < len(order) < 12


@rule("run 14")
def test_no_amount_of_newer_mail_makes_a_persons_less_pressing(web, start):
    run = start("web:api", "web:db", max_parallel=1)
    send(web, "web:db", blocks="none"), send(web, sender="human:owner")
    for _ in range(25):
        send(web)
    assert run.look() == ["web:api"]


@rule("run 10")
def test_other_mail_that_gets_through_alone_does_not_end_the_failing_of_a_task(web, start, clock):
    run, task = start(harness=None), assign(web)
    run.play("web:api")
    for minute in range(195):
        if minute % 15 == 0:
            send(web)
        clock.passes(60)
        if run.look():
            run.finish("web:api", "failed" if any("ids" in item for item in run.items("web:api")) else "ok")
    assert task in column(run.news["for_people"], "id")


@rule("run 14")
@pytest.mark.parametrize("terms", [{}, {"blocks": "none"}])
def test_a_ring_of_plain_mail_is_slowed_and_one_of_questions_is_not(web, start, clock, terms):
    ring = ["web:lead", "web:api", "web:db"]
    run, played = start(*ring), 0
    send(web, ring[0])
    while played < 20 and (running := run.look()):
        played += 1
        send(web, ring[played % 3], running[0], **terms)
        run.finish(running[0])
    assert played == (20 if terms else 12)
    if not terms:
        assert (run.state(ring[0]), wait_of(run, clock, ring[0])) == ("slowed", 300)


@rule("run 11")
def test_a_usage_limit_holds_all_agents_of_the_harness_until_its_reset_and_blames_no_mail(web, start, clock):
    run = start("web:api", "web:db")
    for _ in range(5):
        send(web)
        run.play("web:api", "failed", "limit", clock.now + 2 * times.HOUR)
        send(web, "web:db")
        assert (run.state("web:db"), status(web, "web:db")["until"][:16]) == (
            "limited",
            times.iso(clock.now + 2 * times.HOUR)[:16],
        )
        assert wait_of(run, clock, "web:db") == 7200 and "web:api" in run.look()
        run.finish("web:db")
    assert (len(run.items("web:api")), run.items("web:api")[0]["again"]) == (5, 5)
    assert not [row for row in asked(web) if "on mail" in row["subject"]]


@rule("run 11")
def test_a_limit_with_no_reset_is_probed_by_one_turn_at_a_time(web, start, clock):
    team = ["web:lead", "web:api", "web:db"]
    run = start(*team)
    send(web, team)
    for agent in run.look():
        run.finish(agent, "failed", "limit")
    for wait in (1, 4, 16):
        clock.passes(wait - 0.1)
        assert run.look() == []
        clock.passes(0.2)
        (probe,) = run.look()
        run.finish(probe, "failed", "limit")
    clock.passes(65)
    (probe,) = run.look()
    run.pulse(probe, has_answer=True)
    assert sorted(run.look()) == sorted(team)


@rule("run 6")
def test_a_turn_takes_its_task_and_nobody_is_woken_while_it_works(web, start, clock):
    run = start("web:lead", "web:api")
    assign(web)
    (item,) = run.play("web:api", "failed")
    clock.passes(2)
    again = run.items("web:api")[-1]
    assert item["when_done"] == again["when_done"] and not {"state", "next"} & {*item, *again}
    assert item["offered"] and again["offered"]
    for _ in range(120):
        clock.passes(60)
        run.pulse("web:api")
        assert run.look() == ["web:api"]
    (task,) = web.tasks()["tasks"]
    assert (task["state"], "trouble" in task, status(web, "web:lead")["unread"]) == ("working", False, 0)


@rule("run 6")
def test_a_task_that_waits_for_a_running_turn_is_not_called_not_taken(web, start, clock):
    run = start("web:lead", "web:api")
    send(web), run.look(), assign(web)
    for _ in range(55):
        clock.passes(120)
        run.pulse("web:api")
        assert run.look() == ["web:api"]
    assert "trouble" not in web.tasks()["tasks"][0]


@rule("run 6")
def test_a_working_report_from_a_turn_is_an_event_and_no_unread_mail_for_a_person(web, start):
    run = start()
    task = assign(web, sender="human:owner")
    run.look()
    web.report("web:api", task, state="working", body="Halfway.")
    assert (status(web, "human:owner")["unread"], events(web, "reported")[-1]["note"]) == (0, "Halfway.")
    web.report("web:api", task, state="done")
    assert status(web, "human:owner")["unread"] == 1


@rule("run 4")
def test_a_good_result_settles_its_mail_and_what_lingers_is_ended_once_mail_waits(web, start, clock):
    run = start()
    send(web), run.look(), run.pulse("web:api", good_results=1)
    send(web, quiet=True)
    clock.passes(25)
    assert (run.state("web:api"), run.open["web:api"]["stop"], status(web)["unread"]) == ("lingering", None, 1)
    send(web, subject="more")
    assert run.look() and run.open["web:api"]["stop"]
    run.kill()
    assert column(start().items("web:api")) == ["hi", "more"]
    assert column(events(web, "turn"), "outcome") == ["ok"]


@rule("run 4")
def test_mail_is_known_only_to_the_conversation_that_was_prompted_with_it(web, start, clock):
    run, known = start(), []
    history = {"id": "one", "is_greeted": True, "failed_resumes": 0, "tokens": 0, "cost": 0}
    send(web)
    for prompted in (None, "other", "one"):
        run.play("web:api", "failed", "limit", history=history, prompted=prompted)
        clock.passes(20)
        known.append(len(run.handout("web:api")["known"]))
    assert known == [0, 0, 1]


@rule("run 9")
def test_pause_now_ends_the_turn_and_only_later_mail_of_a_person_starts_one(web, start):
    run = start("web:api", "web:db")
    send(web, ["web:api", "web:db"], "human:owner", "before"), run.look()
    assert "ended_turns" not in web.pause("web:db")
    assert web.pause("web:api", now=True)["ended_turns"] == ["web:api"]
    assert run.look() and [bool(run.open[agent]["stop"]) for agent in ("web:api", "web:db")] == [True, False]
    run.finish("web:api", "stopped"), run.finish("web:db")
    assert (run.look(), events(web, "failed")) == ([], [])
    send(web, sender="human:owner", subject="after")
    assert column(run.items("web:api")) == ["after"]
    assert web.pause(now=True)["ended_turns"] == ["web:api"]
    run.finish("web:api", "stopped")
    assert run.look() == []
    web.pause(off=True)
    assert {"before", "after"} <= set(column(run.items("web:api")))


@rule("run 9")
def test_work_that_pause_now_has_cut_short_goes_on_when_the_pause_ends(web, start):
    run = start()
    task = assign(web)
    run.look(), web.report("web:api", task, state="working"), web.pause(now=True)
    run.finish("web:api", "stopped")
    web.pause(off=True)
    assert column(run.items("web:api")) == ["Resumed"]


@rule("run 9")
@pytest.mark.parametrize("act", ["retract", "resolve", "move"])
def test_a_task_that_is_taken_away_ends_its_turn_and_no_other(web, start, act):
    run = start("web:api", "web:db")
    task = assign(web, sender="human:owner")
    send(web, "web:db"), run.look()
    assert "ended_turns" not in web.retract("web:lead", assign(web))
    if act == "move":
        receipt = web.assign(sender="human:owner", move=task, to="web:db")
    else:
        receipt = getattr(web, act)("human:owner", task)
    assert receipt["ended_turns"] == ["web:api"]
    assert run.look() and [bool(run.open[agent]["stop"]) for agent in ("web:api", "web:db")] == [True, False]
    run.finish("web:api", "stopped")
    assert not [item for item in run.items("web:api") if "when_done" in item]


@rule("run 9")
def test_cancelling_a_blocked_task_ends_the_turn_that_has_its_answer(web, start):
    run, task = start(), assign(web)
    with run.turn("web:api"):
        web.report("web:api", task, state="blocked", body="Which table?")
    web.reply("web:lead", task, body="Orders."), run.look()
    assert web.retract("web:lead", task)["ended_turns"] == ["web:api"]


@rule("run 4")
def test_the_mailbox_takes_the_end_of_a_turn_whatever_the_model_has_said(web, start):
    run = start()
    send(web, sender="human:owner")
    run.play("web:api", final_text=storable("".join(map(chr, range(0xE000)))))
    assert (status(web)["unread"], status(web, "human:owner")["unread"]) == (0, 1)


@rule("run 7")
def test_a_spoken_answer_goes_to_the_person_only_for_plain_mail_and_if_nothing_was_sent(web, start):
    run = start()

    def replies(act):
        act()
        run.play("web:api", final_text="Forty-two.")
        with web.read("human:owner") as mail:
            return [(each["body"], each["reply_to"]) for each in mail]

    question = send(web, sender="human:owner")
    assert replies(lambda: None) == [("Forty-two.", question)]
    acked = send(web, sender="human:owner")
    assert replies(lambda: (run.look(), web.ack("web:api", acked))) == [("Forty-two.", acked)]
    beside_runs_own = send(web, sender="human:owner")
    run.look(), send(web, "human:other", "web:api", key="told-1")
    assert replies(lambda: None) == [("Forty-two.", beside_runs_own)]
    assert replies(lambda: send(web)) == []
    assert replies(lambda: (send(web, sender="human:owner"), run.look(), send(web, "web:db", "web:api"))) == []
    assert replies(lambda: assign(web, sender="human:owner")) == []
    assert replies(lambda: send(web, sender="human:owner", blocks="none")) == []


@rule("run 10")
@pytest.mark.parametrize(("blocks", "climbs"), [("none", True), ("degraded", False)])
def test_a_task_that_is_blocked_on_a_slow_question_reaches_a_person_in_the_stated_time(web, clock, blocks, climbs):
    task = assign(web)
    web.report("web:api", task, state="blocked", on=send(web, "web:db", "web:api", blocks=blocks))
    clock.passes(195 * 60)
    needs = column(web.log(digest=True)["digest"]["needs_you"], "id")
    assert [task.startswith(each) for each in needs] == [climbs]


@rule("run 1")
def test_a_program_gets_the_id_of_each_task_and_question_that_it_is_reminded_of(web, start, clock):
    run = start(harness=None)
    given = sorted([assign(web)[:8], send(web, sender="web:lead", blocks="degraded")[:8]])
    assert not any("ids" in item for item in run.play("web:api"))
    clock.passes(16 * 60)
    assert [sorted(item["ids"]) for item in run.items("web:api")] == [given]


@rule("run 22")
def test_what_a_person_has_answered_is_not_printed_again_by_the_next_run(web, start):
    question = send(web, to="human:me", sender="web:api", blocks="halted")
    first = start()
    first.look()
    assert column(first.news["for_people"], "id") == [question]
    first.end()
    web.reply("human:me", question, body="Yes")
    second = start()
    second.look()
    assert second.news["for_people"] == []
