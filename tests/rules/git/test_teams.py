"""Scripted teams on real git, with the mailbox and the landing of `run`. Each edit adds a line of its own."""

import collections
import contextlib
import itertools
import random
import re
from pathlib import Path

import pytest
from rules.git.test_kills import Killed, kill_after_changes
from rules.running import Run
from support import rule, seeds, slow

from agent_mail import MailError
from agent_mail.run import git
from agent_mail.run.claim_worker import ClaimWorker
from agent_mail.run.git import landing, tasks, worktrees
from agent_mail.run.screen import Screen
from agent_mail.run.team_file import Options, Profile
from agent_mail.run.worker import Shared
from agent_mail.work import jobs

ME, LEAD, WORKERS = "human:me", "web:lead", ["web:api", "web:db"]
MARKER = re.compile(r"(?m)^(<{7}|={7}|>{7}).*\n")
CONFLICT = re.compile(r"(?ms)^<{7}.*^>{7}[^\n]*\n")


def both_sides(conflict):
    """Git joins conflicts that lie close together, and then shows the lines between them on each side."""
    return "".join(dict.fromkeys(MARKER.sub("", conflict[0]).splitlines(keepends=True)))


class World:
    def __init__(self, mail, clock, shop, monkeypatch, seed):
        self.mail, self.clock, self.shop, self.random = mail, clock, shop, random.Random(seed)
        self.lands, self.numbers, self.screen = seed % 2 == 1, itertools.count(), Screen()
        self.written, self.cancelled, self.seen = collections.defaultdict(list), set(), collections.Counter()
        self.base_at_claim, self.is_calm, self.checked = {}, False, None
        shop.sh("echo first >shared; git add .; git commit -qm 2; git branch trunk; echo unsaved >>b")
        self.repo = git.open_repository(str(shop.folder), "trunk", "touch wrote; test ! -e broken", lands=self.lands)
        self.jobs = [mail.assign(sender=ME, to=LEAD, subject=f"Job {number}")["id"] for number in (1, 2)]
        kill_after_changes(monkeypatch, lambda _: self.happens(0.01, "kill"))
        check = worktrees.run_command
        monkeypatch.setattr(worktrees, "run_command", lambda *words: self.meddle(self.checked) or check(*words))
        self.start()

    def start(self):
        self.run = Run(self.mail, LEAD, *WORKERS, checks="tasks", repository="shop", max_turns=999)
        options = Options([Profile(LEAD, None, [])], land=self.lands)
        self.shared = Shared(self.run.terms, options, self.screen, self.mail.link.path, self.repo)

    def happens(self, chance, what):
        does = not self.is_calm and self.random.random() < chance
        self.seen[what] += does
        return does

    def rows(self):
        return sorted(self.mail.tasks(all=True, limit=99)["tasks"], key=lambda row: row["subject"])

    def meddle(self, task=None):
        """What a person does, at any moment and also during a check."""
        if self.happens(0.1, "moved base"):
            line = f"git commit-tree -p trunk -m {next(self.numbers)} trunk^{{tree}}"
            self.shop.sh(f"git update-ref refs/heads/trunk $({line})")
        parts = [row for row in self.rows() if "job" in row and task in (None, row["id"])]
        for row in (row for row in parts if row["state"] not in ("resolved", "retracted")):
            with contextlib.suppress(MailError):
                if self.happens(0.2 if task else 0.02, "cancellation"):
                    self.mail.retract(LEAD, row["id"])
                    self.cancelled.add(row["id"])
                elif self.happens(0.06, "move"):
                    self.mail.assign(sender=LEAD, move=row["id"], to=self.random.choice(WORKERS))
                elif row["state"] == "blocked":
                    self.mail.assign(sender=LEAD, reopen=row["id"])

    def edit(self, folder, task):
        shared, line = folder / "shared", f"line {next(self.numbers)}\n"
        if MARKER.search(shared.read_text()):
            self.seen["conflict"] += 1
            if self.happens(0.5, "markers left"):
                return
            shared.write_text(CONFLICT.sub(both_sides, shared.read_text()))
        with (shared if self.random.random() < 0.7 else folder / task).open("a") as file:
            file.write(line)
        self.written[task].append(line)
        (folder / "broken").unlink(missing_ok=True)
        if self.happens(0.2, "lie"):
            (folder / "broken").touch()

    def play(self, agent, order):
        if job := order["job"]:
            self.shared.open_job(self.run.box, self.repo, agent, job)
        place = git.begin(self.repo, agent, job and job["id"], job and order["task"])
        rows = {row["id"]: row for row in self.rows()}
        task = rows.get(order["task"])
        with self.run.turn(agent):
            if task and task["state"] == "working" and not order["stop"]:
                if agent == LEAD and not self.written[task["id"]]:
                    for worker in [*WORKERS, self.random.choice(WORKERS)]:
                        self.mail.assign(sender=LEAD, to=worker, subject=f"Part {next(self.numbers)}")
                self.edit(Path(place.folder), task["id"])
                if self.happens(0.1, "kill"):
                    raise Killed
                if not self.happens(0.15, "silence"):
                    with contextlib.suppress(MailError):
                        self.mail.report(agent, task["id"], state="done")
                        self.base_at_claim[task["id"]] = self.shop.sh("git rev-parse trunk")
            git.save(self.repo, agent)

    def step(self):
        self.clock.passes(60)
        self.run.look()
        self.checked, due = None, [*self.run.open, *self.run.news["claims"]]
        for agent in self.random.sample(due, len(due)):
            self.run.look()
            if agent in self.run.open:
                self.play(agent, self.run.open[agent])
            elif claim := self.run.news["claims"].get(agent):
                self.checked = claim["task"]
                ClaimWorker(self.shared, Profile(agent, None, []), claim).run()
        self.meddle()

    def work(self):
        for number in range(150):
            self.is_calm = number > 60
            jobs = [row for row in self.rows() if row["id"] in self.jobs and row["state"] != "done"]
            if not jobs:
                return
            for job in (row for row in jobs if row["state"] == "blocked"):
                self.mail.assign(sender=ME, reopen=job["id"])
            try:
                self.step()
            except Killed:
                self.mail.link.caller["conversations"] = []
                self.run.kill()
                self.start()
        raise AssertionError("the jobs did not end")

    def judge(self, row, rows):
        commit = row["result"]["commit"]
        text, names = self.shop.sh(f"git grep -h '' {commit}") + "\n", self.shop.sh(f"git ls-tree --name-only {commit}")
        assert "broken" not in names and "wrote" not in names, "a red commit, or the check's output, has landed"
        assert not MARKER.search(text), "markers have landed"
        for task in (each["id"] for each in rows if row["id"] in (each["id"], each.get("job"))):
            times = 0 if task in self.cancelled else 1
            assert [line for line in self.written[task] if text.count(line) != times] == [], "lost, twice or cancelled"
        if row["id"] in self.jobs:
            assert self.repo.home.contains(commit, self.base_at_claim[row["id"]]), "it lacks what the base had gained"
            assert (row["result"]["check"], self.repo.home.contains("trunk", commit)) == ("passed", self.lands)
            assert row["result"].get("merged") == ("trunk" if self.lands else None)


def play(mail, clock, shop, monkeypatch, seed):
    world = World(mail, clock, shop, monkeypatch, seed)
    before = shop.checkout()
    try:
        world.work()
    finally:
        world.run.end()
        world.screen.close()
    rows = world.rows()
    for row in rows:
        assert (row["state"] == "retracted") == (row["id"] in world.cancelled), "a part was dropped"
        if row["state"] != "retracted":
            world.judge(row, rows)
    assert shop.checkout() == before
    assert not [each for each in mail.log(limit=999)["events"] if "waits to land" in each.get("subject", "")]
    return world


@rule("jobs 18")
@pytest.mark.parametrize("seed", seeds(4))
def test_what_lands_is_green_and_has_all_reported_work_once(mail, clock, shop, monkeypatch, seed):
    seen = play(mail, clock, shop, monkeypatch, seed).seen
    assert all(seen[what] for what in ("kill", "move", "cancellation", "lie")), "it has tried too little"


@slow
@rule("jobs 18")
@pytest.mark.parametrize(
    ("owner", "name", "nothing", "seed"),
    [
        (landing, "_judge", lambda *_: ("passed", ()), 0),
        (landing, "_marked", lambda *_: [], 3),
        (ClaimWorker, "_confirm", lambda *_: None, 0),
        (ClaimWorker, "_move_base", lambda *_: None, 3),
        (tasks, "_save", lambda *_: "", 3),
        (landing._Claim, "is_whole_job", False, 2),
        (jobs, "why_not_done", lambda *_: None, 0),
    ],
)
def test_it_fails_without_each_mechanism(mail, clock, shop, monkeypatch, owner, name, nothing, seed):
    monkeypatch.setattr(owner, name, nothing)
    with pytest.raises(AssertionError):
        play(mail, clock, shop, monkeypatch, seed)
