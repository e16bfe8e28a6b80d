"""A week under `run`: a scripted team works through a queue of jobs on a real git repository, while things go wrong.

Turns are killed, hang, fail and end with no report. Claims are false, parts conflict, the base moves, the account
reaches its usage limit, the disk fills up, and `run` itself is killed. Some work never succeeds. The person only
answers questions.

The mailbox's intervals are seconds instead of minutes. The back-off and the limits are the real ones. It needs Linux,
since the disk is a tmpfs in a mount namespace of its own.
"""

import argparse
import contextlib
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "src"))

from night_checks import CHECK, INTERVALS, broken_promises, figures, is_about, is_hopeless
from night_member import LEAD, PERSON, TEAM, WORKERS, note, title

from agent_mail import Mailbox

SOURCE = Path(__file__).resolve().parent.parent / "src"
# What goes wrong in a job, by its number in each 25. The others are plain.
KINDS = {
    **dict.fromkeys((1, 6, 11, 16, 21), "false claim"),
    **dict.fromkeys((2, 13), "question"),
    3: "failing member",
    8: "never mended",
    18: "failing lead",
}
# `run` is killed only in this share of the jobs, so that one process lasts long enough to show a leak.
SHARE_WITH_KILLS = 0.2
LIMIT_SECONDS = 8
FULL_DISK_SECONDS = 5
# It gives up when no job has begun or ended for this long.
PATIENCE_SECONDS = 240


class Week:
    """The mailbox, the home folder and the repository are on `disk`. What the benchmark notes is beside it."""

    def __init__(self, folder, jobs, is_calm):
        self.folder, self.jobs, self.is_calm = folder, jobs, is_calm
        self.disk = folder / "disk"
        self.checkout, self.clone = self.disk / "shop", folder / "colleague"
        self.process = None
        self.answered = set()

    def git(self, *words, folder=None):
        return subprocess.check_output(["git", *words], cwd=folder or self.checkout, text=True).strip()

    def script(self, name, line):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)

    def make_machine(self):
        """The PATH has no harness but the stand-in."""
        for name in ("disk", "bin"):
            (self.folder / name).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "week", self.disk], check=True)
        for name in ("git", "sh", "grep", "tr", "date"):
            (self.folder / "bin" / name).symlink_to(shutil.which(name))
        member = [sys.executable, str(Path(__file__).resolve().with_name("night_member.py")), str(self.folder)]
        self.script("claude", f'exec {shlex.join(member)} "$@"')
        self.script("agent-mail", f'exec {shlex.quote(sys.executable)} -m agent_mail "$@"')
        alert = """printf '{"what": "alert", "at": %s, "alert": %s}\\n' "$(date +%s)" "$(tr -d \\\\n)" """
        self.script("alert", f"{alert} >>{shlex.quote(str(self.folder / 'ledger'))}")
        for name in ("ledger", *(["calm"] if self.is_calm else [])):
            (self.folder / name).touch()
        os.environ.clear()
        os.environ.update(
            PATH=str(self.folder / "bin"),
            HOME=str(self.disk),
            PYTHONPATH=str(SOURCE),
            AGENT_MAIL_DB=str(self.disk / "mail.db"),
            AGENT_MAIL_RETURN_SECONDS=",".join(map(str, INTERVALS)),
            AGENT_MAIL_NOTIFY="alert",
        )
        self.box = Mailbox()

    def make_repository(self):
        """The person has unsaved work on a branch of their own, and a colleague pushes to `main`."""
        (self.disk / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
        (self.checkout / "parts").mkdir(parents=True)
        for name in ("CHANGES", "parts/first"):
            (self.checkout / name).write_text("first\n")
        for words in ("init -q -b main", "add .", "commit -qm Start", "switch -qc mine"):
            self.git(*words.split())
        self.git("clone", "-qb", "main", ".", self.clone)
        for name in ("CHANGES", "parts/unsaved"):
            (self.checkout / name).write_text("BROKEN, and unsaved\n")

    def queue_jobs(self):
        for number in range(self.jobs):
            kind = "plain" if self.is_calm or number == self.jobs - 1 else KINDS.get(number % 25, "plain")
            self.box.assign(sender=PERSON, to=LEAD, subject=f"Job {number:03}: {kind}")

    def start(self):
        """Returns once it is at work, since it refuses to start on a full disk."""
        flags = ["--harness", "claude", "--worktrees", "--base", "main", "--land", "--check", CHECK]
        command = ["agent-mail", "run", *TEAM, *flags, "--turn-timeout", "10s"]
        with open(self.folder / "printed", "ab") as printed:
            size = printed.tell()
            self.process = subprocess.Popen(command, stdout=printed, stderr=printed, cwd=self.checkout)
        while self.process.poll() is None and b"waits for mail" not in (self.folder / "printed").read_bytes()[size:]:
            time.sleep(0.1)

    def kill_run(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()
            note(self.folder, "restart")
            self.start()

    def send_note(self):
        """Plain mail never knocks, so only its lease keeps it from being lost."""
        subject = f"Note {time.time()}"
        self.box.send(sender="week:cron", to=random.choice([LEAD, *WORKERS]), subject=subject)
        note(self.folder, "note", subject=subject)

    def move_base(self):
        line = f"colleague {time.time()}"
        while True:
            self.git("fetch", "-q", folder=self.clone)
            self.git("reset", "-q", "--hard", "origin/main", folder=self.clone)
            with open(self.clone / "CHANGES", "a") as file:
                file.write(f"{line}\n")
            self.git("commit", "-qam", line, folder=self.clone)
            if subprocess.run(["git", "push", "-q"], cwd=self.clone, check=False).returncode == 0:
                break  # Otherwise a job has landed meanwhile.
        note(self.folder, "push", line=line)

    def reach_usage_limit(self):
        (self.folder / f"limit.{int(time.time()) + LIMIT_SECONDS}").touch()
        self.send_note()
        time.sleep(LIMIT_SECONDS)

    def fill_disk(self):
        """What `run` frees is taken again."""
        note(self.folder, "full disk")
        until = time.monotonic() + FULL_DISK_SECONDS
        with open(self.disk / "ballast", "wb", buffering=0) as ballast:
            while time.monotonic() < until:
                try:
                    ballast.write(bytes(1 << 20))
                except OSError:
                    time.sleep(0.05)
        (self.disk / "ballast").unlink()

    def faults_of(self, number):
        """They come by the work that is done, so that a slow machine meets as many as a fast one."""
        if self.is_calm or number == self.jobs - 1:
            return []
        is_due = {
            self.send_note: True,
            self.move_base: number % 2 == 0,
            self.kill_run: number <= SHARE_WITH_KILLS * self.jobs,
            self.reach_usage_limit: number % 10 == 1,
            self.fill_disk: number % 5 == 2,
        }
        due = [fault for fault in is_due if is_due[fault]]
        return random.sample(due, len(due))

    def ledger(self):
        return [json.loads(line) for line in (self.folder / "ledger").read_text().split("\n")[:-1]]

    def alerts(self):
        return [entry["alert"] for entry in self.ledger() if entry["what"] == "alert"]

    def answer_questions(self):
        """The first choice grants as much again, or tries again."""
        for alert in self.alerts():
            if alert.get("choices") and alert["id"] not in self.answered:
                self.box.reply(PERSON, alert["id"], choice=1)
                self.answered.add(alert["id"])
                note(self.folder, "answer", subject=alert["subject"])

    def tasks(self):
        return self.box.tasks(all=True, limit=10_000)["tasks"]

    def with_person(self, tasks):
        """The numbers of the jobs that have alerted the person, and that the digest still lists as needing them."""
        alerted = {alert["id"] for alert in self.alerts()}
        needs = [need for need in self.box.log(digest=True, limit=1000)["digest"]["needs_you"] if need["id"] in alerted]
        return {title(task)[0] for task in tasks if any(is_about(need, task) for need in needs)}

    def ended_jobs(self):
        tasks = self.tasks()
        hopeless = {title(task)[0] for task in tasks if is_hopeless(task)}
        done = {title(task)[0] for task in tasks if "job" not in task and task["state"] == "done"}
        return done | (hopeless & self.with_person(tasks))

    def note_memory(self):
        pid = self.process.pid
        with contextlib.suppress(OSError):  # That `run` has ended is a broken promise of its own.
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            note(self.folder, "memory", process=pid, mb=pages * os.sysconf("SC_PAGESIZE") / 1e6)

    def has_unread_notes(self):
        return not all(each["read_at"] for each in self.box.search(sender="week:cron", limit=1000))

    def go_through(self):
        begun, ended, faults = set(), set(), []
        moved_at = time.monotonic()
        while self.process.poll() is None and time.monotonic() - moved_at < PATIENCE_SECONDS:
            time.sleep(random.uniform(0, 2))
            self.answer_questions()
            for number in sorted({job for entry in self.ledger() for job in entry.get("jobs", [])} - begun):
                begun.add(number)
                faults += self.faults_of(int(number))
                moved_at = time.monotonic()
            for number in self.ended_jobs() - ended:
                ended.add(number)
                self.note_memory()
                moved_at = time.monotonic()
            if faults:
                faults.pop(0)()
            elif len(ended) == self.jobs and not self.has_unread_notes():
                return

    def persons_files(self):
        files = {str(path): path.read_text() for path in [self.checkout / "CHANGES", *self.checkout.glob("parts/*")]}
        return {**files, "status": self.git("status", "--porcelain=v2", "--branch")}

    def look_at(self, commit):
        """In the colleague's clone, with the check itself."""
        self.git("checkout", "-qf", commit, folder=self.clone)
        return {
            "passes": subprocess.run(CHECK, shell=True, cwd=self.clone, check=False).returncode == 0,
            "parts": sorted(path.name for path in self.clone.glob("parts/*")),
            "changes": (self.clone / "CHANGES").read_text().splitlines(),
        }

    def live(self):
        """Returns the facts that the checks need."""
        self.make_machine()
        self.make_repository()
        self.queue_jobs()
        before, began = self.persons_files(), time.monotonic()
        self.start()
        try:
            self.go_through()
            tasks, status = self.tasks(), self.process.poll()
            with_person, seconds = self.with_person(tasks), time.monotonic() - began
        finally:
            self.process.terminate()
            self.process.wait()
        self.git("fetch", "-q", folder=self.clone)
        results = {task["result"]["commit"] for task in tasks if task.get("result", {}).get("check") == "passed"}
        return {
            "seconds": seconds,
            "status": status,
            "tasks": tasks,
            "with_person": with_person,
            "ledger": self.ledger(),
            "events": self.box.log(limit=1_000_000)["events"],
            "commits": {commit: self.look_at(commit) for commit in results},
            "main": self.look_at("origin/main"),
            "is_checkout_kept": self.persons_files() == before,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--calm", action="store_true", help="with no faults, for comparison")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside is None:
        folder = tempfile.mkdtemp(prefix="week-")
        command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv, "--inside", folder]
        status = subprocess.run(command, check=False).returncode
        if status == 0:
            shutil.rmtree(folder)
        return status
    week = Week(Path(args.inside), args.jobs, args.calm)
    facts = week.live()
    broken = broken_promises(facts)
    print(json.dumps(figures(facts)), *(f"BROKEN: {promise}" for promise in broken), sep="\n")
    if broken:
        shutil.copytree(week.disk, week.folder / "disk at the end", ignore=shutil.ignore_patterns("*-wake"))
        print(f"The disk, the ledger and what `run` printed are in {week.folder}.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
