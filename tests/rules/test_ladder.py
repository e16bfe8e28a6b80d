"""The schedule's arithmetic, with `now` as a value."""

import pytest
from support import rule

from agent_mail.work.ladder import Climb, Start, default_delegate, rungs
from agent_mail.work.obligations import Escalation, Question

T = 300_000_000
START = 1_800_000_000_000_001
TEAM = {"a:lead": "a:boss"}


def question(recipient="a:lead", delegate=None, *steps):
    parties = {"sender": "a:dev", "recipient": recipient, "delegate": delegate}
    return Question(id="id", asked=START, interval=T, escalations=steps, **parties)


def climb(asked, coordinators, now):
    return Climb(asked, rungs(asked.recipient, coordinators), now, Start(asked.asked))


def timeline(asked, agent, until=10, replied=None, coordinators=TEAM):
    """The knocks, in intervals, of an agent that sleeps until told to and takes each at once."""
    taken, was_rung, seen = 0, False, []
    now = begin = max([START, *(step.at for step in asked.escalations)])
    while now is not None and now <= START + until * T:
        assert now == begin or climb(asked, coordinators, now - 1).knock(agent, taken, was_rung, replied)[0] is None
        knock, now = climb(asked, coordinators, now).knock(agent, taken, was_rung, replied)
        if knock:
            taken, was_rung = knock.due, was_rung or knock.kind != "confirm"
            seen.append((knock.kind, (knock.due - START) / T))
    return seen


@rule("questions 2")
def test_returns_are_flat_and_each_rung_comes_after_three():
    assert timeline(question(), "a:lead") == [("return", n) for n in range(1, 11)]
    assert timeline(question(), "a:boss") == [("escalation", n) for n in range(4, 11)]
    assert timeline(question(), "human:operator", until=99) == [("escalation", 8)]
    assert timeline(question(), "a:dev") == timeline(question(), "a:stranger") == []


@pytest.mark.parametrize(
    ("elapsed", "holders"), [(-T, 1), (4 * T - 1, 1), (4 * T, 2), (8 * T - 1, 2), (8 * T, 3), (999 * T, 3)]
)
def test_holders_change_at_the_very_microsecond(elapsed, holders):
    assert climb(question(), TEAM, START + elapsed).holders == ["a:lead", "a:boss", "human:operator"][:holders]


@rule("questions 3")
def test_missed_intervals_give_one_knock_and_keep_the_beat():
    knock, coming = climb(question(), TEAM, START + 100 * T + 5).knock("a:lead", 0, False, None)
    assert (knock.kind, knock.due, coming) == ("return", START + 100 * T, START + 101 * T)


@rule("questions 5")
@pytest.mark.parametrize("passed", [True, False])
def test_an_escalation_by_hand_moves_the_rungs_above(passed):
    asked = question("a:lead", None, Escalation(1, START + T // 2, "a:lead" if passed else "a:dev", passed, None))
    assert timeline(asked, "a:lead", 2) == ([] if passed else [("return", 1), ("return", 2)])
    assert timeline(asked, "a:boss", 2) == [("escalation", 0.5), ("escalation", 1.5)]
    assert timeline(asked, "human:operator") == [("escalation", 4.5)]


@rule("questions 6")
def test_a_reply_brings_confirmations_and_moves_no_return():
    replied, asked = START + T * 3 // 2, question(delegate="a:deputy")
    assert timeline(asked, "a:dev", 4, replied) == [("confirm", n) for n in (2, 3, 4)]
    assert timeline(asked, "a:deputy", 5, replied) == [("confirm", 4), ("confirm", 5)]
    assert timeline(asked, "a:lead", 10, replied) == timeline(asked, "a:lead")
    assert timeline(question(delegate="a:boss"), "a:boss", 5, replied) == [("escalation", 4), ("confirm", 5)]


@rule("questions 4")
def test_a_question_to_a_person_knocks_once():
    assert timeline(question("human:owner"), "human:owner", 99) == [("return", 1)]
    assert climb(question("human:owner"), {}, START + 2 * T).next_return is None


def test_the_ladder_ends_at_the_first_person_and_survives_a_planted_cycle():
    assert rungs("a:x", {"a:x": "human:a", "human:a": "human:b"}) == ["a:x", "human:a"]
    assert rungs("a:x", {"a:x": "a:y", "a:y": "a:x"}) == ["a:x", "a:y", "human:operator"]
    assert [default_delegate("a:lead", to, TEAM) for to in ("a:qa", "a:boss")] == ["a:boss", None]
