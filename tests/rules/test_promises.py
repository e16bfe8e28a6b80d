"""The promises themselves, checked from the outside after random histories. Each check is shown to be able to fail."""

import pytest
from histories import AGENTS, History
from library import HALTED, HOUR, receive, with_the_person
from support import rule, seeds, slow

from agent_mail import Mailbox
from agent_mail.work import changes, stalls
from agent_mail.work.stalls import Stalls

SEEDS = seeds(12)
# docs/tasks.md: an hour and three reminders, and then an hour for each agent on the ladder.
BOUND = HOUR + 3 * HALTED + len(AGENTS) * HOUR


def waits_behind(task, tasks, questions):
    """What a person who reads the lists would say that the task is waiting for."""
    if task["state"] == "waiting":
        return task.get("after", []) + task.get("after_resolved", [])
    if task["state"] == "blocked":
        return [task.get("on")]
    if task["state"] == "offered":
        return [each["id"] for each in tasks if each["assignee"] == task["assignee"] and each["state"] == "working"]
    if task["state"] == "working":
        own_tasks = [each["id"] for each in tasks if each["assigner"] == task["assignee"]]
        return own_tasks + [each["id"] for each in questions if each["sender"] == task["assignee"]]
    return []


def forgotten(mail, clock, seed):
    """The open work that has reached no person, and waits behind none that has, once all have fallen silent."""
    History(mail, clock, seed).run(70)
    clock.passes(BOUND + 1)
    tasks, questions = mail.tasks(limit=999)["tasks"], mail.open(limit=999)["open"]
    covered = set(with_the_person(mail))
    for _ in tasks:
        covered |= {task["id"] for task in tasks if covered & set(waits_behind(task, tasks, questions))}
    return [row for row in tasks + questions if row["id"] not in covered]


class Beliefs(History):
    """What each agent takes to be its work and its open questions, from nothing but its own mail and its own acts."""

    WEIGHTS = tuple(each for each in History.WEIGHTS if each[0] != "hook")

    def __init__(self, *given):
        super().__init__(*given)
        self.acting, self.waiting = set(), set()

    def on_asked(self, agent, question):
        self.waiting.add((agent, question[:8]))

    def on_acted(self, agent, verb, about):
        self.waiting.discard((agent, about[:8]))
        self.acting.discard((agent, about[:8]))
        if verb in ("working", "blocked"):
            self.acting.add((agent, about[:8]))

    def on_received(self, agent, item):
        if any("--state done" in step for step in item.get("next", ())):
            self.acting.add((agent, item["task"]))
        elif item["subject"].startswith(("Closed:", "Retracted:", "Moved:", "Held:")):
            about = item.get("task") or self.mail.thread(agent, item["id"])[0]["id"][:8]
            self.acting.discard((agent, about))
            self.waiting.discard((agent, about))
        elif "if_answered" in item:
            self.waiting.discard((agent, item["if_answered"].split()[-1]))

    def leave(self):
        self.wake_all()  # A successor would get the unread mail, so it is read first.
        super().leave()

    def wake_all(self):
        for agent in AGENTS:
            while mail := receive(self.mail, agent, timeout=0)["mail"]:
                for item in mail:
                    self.on_received(agent, item)


def misled(mail, clock, seed):
    """Those who act on a task that is not theirs, or wait for an answer, after all that would wake them has."""
    history, found = Beliefs(mail, clock, seed), []
    for _ in range(4):
        history.run(25)
        history.wake_all()
        tasks = mail.tasks(limit=999)["tasks"]
        theirs = {(row["assignee"], row["id"][:8]) for row in tasks if row["state"] != "waiting"}
        unanswered = {row["id"][:8] for row in mail.open(limit=999)["open"] if not row["replied"]}
        found += [each for each in history.acting - theirs if each[0] in AGENTS]
        # One that has left has handed its questions on.
        history.waiting = {each for each in history.waiting if each[0] in AGENTS and each[0] not in history.ever_left}
        found += [each for each in history.waiting if each[1] not in unanswered]
    return found


@rule("stalls 1")
@pytest.mark.parametrize("seed", SEEDS)
def test_when_all_fall_silent_all_open_work_reaches_a_person_or_waits_behind_some_that_has(mail, clock, seed):
    assert forgotten(mail, clock, seed) == []


@rule("stalls 8")
@pytest.mark.parametrize("seed", SEEDS)
def test_nobody_is_left_acting_on_anothers_task_or_waiting_for_an_answer_that_was_given(mail, clock, seed):
    assert misled(mail, clock, seed) == []


@slow
@pytest.mark.parametrize(
    ("check", "owner", "mechanism"),
    [
        (forgotten, stalls, "of_task"),
        (forgotten, Stalls, "_by_state"),
        (misled, changes.ChangeNotices, "_to_those_who_had_it"),
        (misled, changes.ChangeNotices, "of_closed_question"),
    ],
)
def test_each_check_fails_without_its_mechanism(mail, clock, tmp_path, monkeypatch, check, owner, mechanism):
    monkeypatch.setattr(owner, mechanism, lambda *_: None)
    assert any(check(Mailbox(tmp_path / f"{seed}.db"), clock, seed) for seed in range(40))
