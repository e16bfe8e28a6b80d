from library import (
    HALTED,
    HOUR,
    ask,
    assign,
    codes,
    items,
    knocks,
    receive,
    refused,
    running,
    send,
    task_row,
    wakes,
    with_the_person,
)
from support import column, rule


@rule("stalls 9")
def test_a_paused_agent_is_told_once_and_then_woken_only_by_a_person(web):
    hook = running(web, "web:api")
    web.pause(), web.pause(), send(web, "web:lead", "web:api")
    assert (hook("tool"), hook("tool"), hook("stop"), wakes(web, "web:api")) == (["Paused"], [], [], False)
    send(web, "human:owner", "web:api", "one thing")
    delivery = receive(web, "web:api", timeout=0)
    assert (column(delivery["mail"]), delivery["remaining"], "next" in delivery) == (["one thing"], 1, False)
    web.pause(off=True)
    assert column(receive(web, "web:api", timeout=0)["mail"]) == ["Resumed", "hi"]


@rule("stalls 9")
def test_an_idle_agent_is_woken_neither_for_the_pause_nor_for_its_end(web):
    web.pause()
    assert not wakes(web, "web:db")
    web.pause(off=True)
    assert items(web, "web:db") == []


@rule("stalls 9")
def test_an_agent_that_signs_as_a_person_wakes_no_paused_agent(web):
    web.pause(), running(web, "web:lead").run(send, web, "human:owner", "web:api")
    assert not wakes(web, "web:api")


@rule("stalls 10")
def test_work_among_paused_agents_lies_still_and_goes_on_where_it_was(web, clock):
    hook, task = running(web, "web:api"), assign(web, "web:api", sender="web:lead", due="2h")
    web.report("web:api", task, state="working"), hook("stop"), hook("stop")
    question = ask(web, "web:db", "web:lead")
    clock.passes(HALTED - 60), web.pause(), clock.passes(10 * HOUR)
    assert (with_the_person(web), web.doctor()["ok"], "trouble" in task_row(web, task)) == ([], True, False)
    assert "paused" in column(web.doctor()["warnings"], "code")
    web.pause(off=True)
    assert "paused" not in column(web.doctor()["warnings"], "code")
    assert (with_the_person(web), knocks(web, "web:lead"), knocks(web, "web:api")) == ([], [], [])
    clock.passes(61)
    assert column(knocks(web, "web:lead"), "id") == [question]
    clock.passes(HALTED)
    assert column(knocks(web, "web:api"), "id") == [task]


@rule("stalls 10")
def test_a_pause_does_not_hide_a_task_that_cannot_start(web):
    first = assign(web, "web:api", sender="human:owner")
    held = assign(web, "web:db", sender="human:owner", after=[first])
    web.retract("human:owner", first), web.pause()
    (need,) = web.log(digest=True)["digest"]["needs_you"]
    assert (need["id"], "cannot start" in need["why"]) == (held, True)


@rule("stalls 10")
def test_the_question_of_an_agent_that_is_not_paused_still_climbs(web, clock):
    question = ask(web, "ops:deploy", "web:lead")
    web.pause("web:*"), clock.passes(4 * HALTED)
    assert (with_the_person(web), knocks(web, "web:lead")) == ([question], [])


@rule("stalls 9")
def test_the_narrowest_pause_counts_and_shows(web):
    def paused():
        return [row["agent"] for row in web.status() if "paused" in row]

    web.join("ops:deploy")
    task = assign(web, "web:api", sender="web:lead")
    assert web.pause("web:*")["changed"] == paused() == ["web:api", "web:db", "web:lead"]
    exempted = web.pause("web:db", off=True)
    assert exempted == {"paused": ["web:*"], "exempt": ["web:db"], "changed": ["web:db"], "resumed": "web:db"}
    assert [codes(send(web, to=agent)) for agent in ("web:api", "web:db")] == [["recipient_paused"], []]
    assert ("paused" in web.brief("web:api"), task_row(web, task)["paused"]) == (True, True)
    assert web.pause()["exempt"] == [] and "web:db" in paused()
    assert (web.pause(off=True)["paused"], paused()) == ([], [])


@rule("stalls 9")
def test_a_pause_that_would_stop_nobody_is_refused(web):
    with refused(web, "not_found", "web:lead"):
        web.pause("web:laed")
    with refused(web, "invalid_value"):
        web.pause("human:owner")
