"""A job on real git that is cut short at any step, and goes on."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scratch_git import API, DB, LEAD, sh
from support import ROOT, rule

from agent_mail.run import git
from agent_mail.run.git import calls

CHANGES = {"update-ref", "read-tree", "update-index", "clean", "init", "fetch"}
MOST_STEPS = 42


class Killed(BaseException):
    pass


def kill_after_changes(monkeypatch, is_killed):
    """Between two changes, every point leaves the same state. Returns the list of the changes so far."""
    steps = []

    def wrap(owner, name, is_change):
        real = getattr(owner, name)

        def wrapped(*words, **options):
            result = real(*words, **options)
            if is_change(words):
                steps.append(name)
                if is_killed(len(steps)):
                    raise Killed
            return result

        monkeypatch.setattr(owner, name, wrapped)

    wrap(calls.Git, "call", lambda words: words[1] in CHANGES)
    wrap(os, "replace", lambda words: True)
    wrap(git.worktrees, "run_command", lambda words: True)
    wrap(git.files, "point", lambda words: True)
    return steps


def until_done(function, *words):
    while True:
        try:
            return function(*words)
        except Killed:
            continue


def play(shop):
    """A conflict, a lie, a move, stray edits and a moving base. Each edit appends, so one that lands twice shows."""
    repo = until_done(git.open_repository, str(shop.folder), None, "touch wrote; test ! -e broken", "touch made")
    branch = until_done(git.open_job, repo, "job", "Add refunds").branch
    shop.repo = repo

    def turn(agent, task, line):
        sh(until_done(git.begin, repo, agent, "job", task).folder, line)

    def land(agent, task):
        return until_done(git.land, repo, agent, "job", task, next(shop.claims), task)

    before = shop.checkout()
    turn(API, "one", "echo one >>b; echo one >>one; touch broken")
    turn(DB, "two", "echo two >>b; echo two >>two")
    assert land(DB, "two")[2:6] == (["b", "two"], 2, 0, "passed")
    assert land(API, "one").reason == "conflict"
    sh(f"{shop.folder}-web-api", "echo stray >stray")
    turn(DB, "one", "grep '^<<<' b; grep -v '^[<=>]' b | sort >new; mv new b")
    assert land(DB, "one").reason == "check"
    turn(API, "one", "rm broken")
    assert land(API, "one")[2:6] == (["b", "one"], 2, 0, "passed")
    assert shop.checkout() == before
    shop.sh("echo p >p; git add p; git commit -qm p; echo unsaved >a")
    assert land(API, "job")[2:6] == (["b", "one", "two"], 4, 0, "passed")
    assert until_done(git.land_job, repo, "job") is None
    until_done(git.tidy, repo, ["job"])
    assert shop.sh("cat a b one two p").split() == ["unsaved", "b", "one", "two", "one", "two", "p"]
    assert shop.sh(f"git status --short; git branch --list {branch}") == "M a"
    assert sorted(shop.sh("git log --format=%s").split()) == ["1", "job", "one", "p", "two"]
    assert shop.saved("stray") == ["stray"]


@rule("jobs 18")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_a_job_that_is_killed_again_and_again_ends_the_same(shop, monkeypatch, seed):
    dice = random.Random(seed)
    steps = kill_after_changes(monkeypatch, lambda _: dice.random() < 0.08)
    play(shop)
    assert len(steps) > 100


@rule("jobs 18")
@pytest.mark.slow
@pytest.mark.parametrize("step", range(1, MOST_STEPS + 1))
def test_each_call_of_a_job_is_killed_at_each_step_and_the_job_ends_the_same(shop, monkeypatch, step):
    """Every call is killed once, after that many of its changes."""
    steps = kill_after_changes(monkeypatch, lambda count: count == step)
    repeat = until_done

    def counting_anew(function, *words):
        steps.clear()
        result = repeat(function, *words)
        assert step < MOST_STEPS or len(steps) < MOST_STEPS
        return result

    monkeypatch.setitem(globals(), "until_done", counting_anew)
    play(shop)


def wait_for(path):
    while not path.exists():
        time.sleep(0.02)


@rule("jobs 18")
def test_a_landing_that_is_killed_or_stopped_in_its_check_can_be_repeated(shop):
    check = "test -e ~/quick || { touch ~/begun; sleep 600; }"
    begun = shop.folder.parent / "home" / "begun"
    repo = shop.open(check=check)
    shop.turn(API, "part", "echo c >c")
    call = f"git.land(git.open_repository('.', check={check!r}), {API!r}, 'job', 'part', 'claim', 'Do it')"
    code = f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r}); from agent_mail.run import git; {call}"
    with subprocess.Popen([sys.executable, "-c", code], cwd=shop.folder) as child:
        wait_for(begun)
        assert shop.turn(DB, "other", "test ! -e c")
        child.send_signal(signal.SIGKILL)
    begun.unlink()
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        landing = pool.submit(git.land, repo._replace(stop=stop), API, "job", "part", "claim", "Do it")
        wait_for(begun)
        stop.set()
        assert isinstance(landing.exception(), git.Stopped)
    shop.sh(f"touch ~/quick; touch -t 200001010000 .git/refs/heads/{shop.branch}.lock")
    assert git.land(repo, API, "job", "part", "claim", "Do it").files == ["c"]


@rule("jobs 18")
def test_two_runs_share_a_job(shop):
    def work(name):
        repo = git.open_repository(str(shop.folder), check="true")
        git.open_job(repo, "job", "Add refunds")
        sh(git.begin(repo, f"web:{name}", "job", name).folder, f"touch {name}")
        return git.land(repo, f"web:{name}", "job", name, "claim", name).files

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, "wxyz")) == [["w"], ["x"], ["y"], ["z"]]
    shop.open()
    assert shop.do(LEAD, "job").files == list("wxyz")
