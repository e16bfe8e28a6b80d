"""The conformance arms, in real time.

Each goes through the real `send`, and asserts on a blocked `watch` waking and `read` delivering. That
is as close to "the model took a turn" as this tool can see.
"""

import subprocess

import pytest
from support import column, instant, local_only, result_of, rule, still_blocked, until

# With no knock ever derived, and no switch in the product.
DISABLED = "from agent_mail.team import agents; agents.may_have_knocks = lambda *_: False"


@pytest.fixture
def t(request):
    """Long enough for a wake, a read and a new watch, even on a loaded machine."""
    return 3 if request.config.getoption("--backend") == "module" else 4


def next_knock(box, watch, agent, question, patience):
    """(type, seconds after the question), once the blocked watch has woken for it."""
    try:
        watch.wait(patience)
    except subprocess.TimeoutExpired:
        raise AssertionError("no knock came") from None
    assert question["id"] in column(result_of(watch)["messages"], "id")
    (knock,) = [row for row in box.read(agent) if row["type"] != "direct"]
    assert knock["id"] == question["id"]
    woke = instant(box.value("SELECT max(released_at) FROM watch_sessions WHERE agent = ?", agent))
    assert woke >= instant(knock["created"])
    return knock["type"], round(instant(knock["created"]) - instant(question["created"]), 3)


def arm_a(box, t):
    box.join("a:dev", "a:lead")
    question = box.ask(every=t)
    box.read("a:lead", "--ack")
    box.ok("reply", "a:lead", question["id"], "--body", "will look later")
    assert box.fails("resolve", "a:lead", question["id"])["code"] == "not_allowed"
    kind, after = next_knock(box, box.watch("a:lead"), "a:lead", question, 3 * t)
    assert (kind, after % t) == ("return", 0)


def arm_c(box, t):
    box.join("a:lead", "a:boss")
    boss, person = box.watch("a:boss"), box.watch("human:operator")
    question = box.ask(every=t)
    box.read("a:lead")
    for n in (1, 2, 3):
        assert next_knock(box, box.watch("a:lead"), "a:lead", question, 3 * t) == ("return", n * t)
    assert next_knock(box, boss, "a:boss", question, 3 * t) == ("escalation", 4 * t)
    assert person.poll() is None
    assert next_knock(box, person, "human:operator", question, 6 * t) == ("escalation", 8 * t)


@rule("questions 2")
def test_arm_a_read_acked_and_replied_to_it_still_returns(box, t):
    arm_a(box, t)


@rule("questions 7")
@pytest.mark.parametrize("resolver", ["a:dev", "a:deputy"])
def test_arm_b_once_resolved_it_never_returns_at_any_rung(box, resolver):
    box.join("a:lead", "a:boss")
    question = box.ask("a:dev", "a:lead", "--delegate", "a:deputy", every=0.2)
    box.ok("resolve", resolver, question["id"])
    assert column(box.read("a:lead"), "type") == ["direct"]
    assert column(box.read("a:dev")) == ([] if resolver == "a:dev" else ["Closed: gate?"])
    watches = [box.watch(agent) for agent in ("a:lead", "a:boss", "human:operator", "a:dev", "a:deputy")]
    assert still_blocked(watches[0], 2.5)
    assert [watch.poll() for watch in watches] == [None] * 5


@rule("questions 2")
def test_arm_c_silence_returns_evenly_then_climbs_to_a_person(box, t):
    arm_c(box, t)


@rule("questions 2")
def test_arm_d_the_same_knocks_come_with_and_without_the_read(box, t):
    asked = {"a:reader": box.ask(to="a:reader", every=t), "a:idler": box.ask(to="a:idler", every=t)}
    box.read("a:reader")
    for n in (1, 2):
        assert next_knock(box, box.watch("a:reader"), "a:reader", asked["a:reader"], 3 * t) == ("return", n * t)
        # Unread mail wakes a watch at once, so this one is asked until its knock shows. The limit
        # then takes the knock alone, and the question stays unread.
        until(lambda: box.ok("watch", "a:idler")["count"] == 2)
        (knock,) = box.read("a:idler", "--limit", "1")
        assert round(instant(knock["created"]) - instant(asked["a:idler"]["created"]), 3) == n * t
    assert box.status("a:idler")["unread"] == 1


@rule("questions 2")
@pytest.mark.parametrize("arm", [arm_a, arm_c])
@local_only
def test_control_without_the_mechanism_the_arm_fails(box, arm):
    box.program = box.patched(DISABLED)
    with pytest.raises(AssertionError, match="no knock came"):
        arm(box, 0.5)


@rule("questions 4")
def test_it_climbs_with_the_asker_and_recipient_gone_and_nothing_else_running(box):
    box.join("a:lead", "a:boss")
    question = box.ask(every=0.75)
    assert next_knock(box, box.watch("a:boss"), "a:boss", question, 20)[0] == "escalation"
    assert instant(box.status("a:boss")["released_at"]) >= instant(question["created"]) + 3
    assert next_knock(box, box.watch("human:operator"), "human:operator", question, 20) == ("escalation", 6)
