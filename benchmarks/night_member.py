"""Stands in for Claude Code in night.py: one turn of a scripted lead or worker, which prints that harness's events.

It acts only on the jobs that its mail names, and notes what happens in a ledger that `run` knows nothing of.
"""

import fcntl
import json
import os
import random
import re
import signal
import sys
import time
from pathlib import Path

from agent_mail import Mailbox

PERSON = "human:operator"
LEAD = "week:lead"
WORKERS = ["week:w1", "week:w2", "week:w3"]
FAILING_MEMBER = "week:failing"
TEAM = [LEAD, *WORKERS, FAILING_MEMBER]
# The share of turns that meet each fault.
FAULTS = {"killed": 0.04, "hung": 0.02, "failed": 0.03, "silent": 0.05}
DOLLARS_A_TURN = 0.4
TOKENS_A_TURN = 1000


def note(folder, what, **more):
    with open(folder / "ledger", "a") as file:
        file.write(json.dumps({"what": what, "at": time.time(), **more}) + "\n")


def title(task):
    """Of "Job 007a: plain", that is 007, a and plain. A job has no letter."""
    return re.fullmatch(r"Job (\d+)(\w?): (.*)", task["subject"]).groups()


def mail_in(prompt):
    fences = re.findall(r"^<agent-mail: .*>\n(.*)\n</agent-mail>", prompt, re.MULTILINE)
    return [item for fence in fences for item in json.loads(fence)["mail"]]


def write(path, text):
    """Whole or not at all, so that any loss on a full disk is the fault of `run`."""
    draft = Path.home() / f"draft-{os.getpid()}"
    draft.write_text(text)
    draft.replace(path)


def edit_changes(*more):
    """Every part adds a line to this one file, so parts conflict. Both sides are kept."""
    lines = [line for line in Path("CHANGES").read_text().splitlines() if line[0] not in "<=>"]
    write("CHANGES", "".join(f"{line}\n" for line in dict.fromkeys([*lines, *more])))


class Turn:
    def __init__(self, folder, flags, prompt):
        self.folder, self.prompt = folder, prompt
        self.me, self.box = os.environ["AGENT_MAIL_ID"], Mailbox()
        (self.session,) = re.findall(r"--(?:resume|session-id)=(\S+)", " ".join(flags))
        self.mail = mail_in(prompt)
        self.jobs = sorted(set(re.findall(r"Job (\d+)", json.dumps(self.mail))))
        (self.fault,) = random.choices([*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())])
        if (folder / "calm").exists():
            self.fault = None

    def note(self, what, **more):
        note(self.folder, what, agent=self.me, jobs=self.jobs, **more)

    def emit(self, **event):
        print(json.dumps({**event, "session_id": self.session}), flush=True)

    def say(self, text, **more):
        self.emit(type="assistant", message={"content": [{"type": "text", "text": text}]}, **more)

    def end(self, text, http_status=None):
        """Claude Code's totals are those of the whole conversation."""
        paid = self.folder / f"paid-{self.session}"
        with open(paid, "a") as file:
            file.write("" if http_status else ".")
        turns = paid.stat().st_size
        usage = {"outputTokens": TOKENS_A_TURN, "costUSD": DOLLARS_A_TURN}
        self.emit(
            type="result",
            subtype="success",
            is_error=http_status is not None,
            api_error_status=http_status,
            result=text,
            total_cost_usd=turns * DOLLARS_A_TURN,
            modelUsage={"model": {key: turns * value for key, value in usage.items()}},
            model_usage_since_last_result={} if http_status else {"model": usage},
        )
        sys.exit(1 if http_status else 0)

    def fail(self, what):
        self.note(what)
        self.say("API Error: 500 Internal server error", error="unknown", api_error_status=500)
        self.end("API Error: 500 Internal server error", 500)

    def heed_usage_limit(self):
        resets_at = max((int(path.suffix[1:]) for path in self.folder.glob("limit.*")), default=0)
        if time.time() < resets_at:
            self.note("limited", until=resets_at)
            allowance = {"status": "rejected", "resetsAt": resets_at, "isUsingOverage": False}
            self.emit(type="rate_limit_event", rate_limit_info=allowance)
            self.say("You've hit your limit", error="rate_limit", api_error_status=429)
            self.end("You've hit your limit", 429)

    def stumble(self, chance):
        """A turn that is to be killed, to hang or to fail does so at one of these places."""
        if self.fault in (None, "silent") or random.random() > chance:
            return
        if self.fault == "failed":
            self.fail("failed")
        self.note(self.fault)
        if self.fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(3600)

    def work(self, part):
        number, letter, kind = title(part)
        is_false = letter == "a" and (kind == "never mended" or (kind == "false claim" and "refusals" not in part))
        write(f"parts/{number}{letter}", "BROKEN\n" if is_false else "sound\n")
        self.stumble(0.3)
        edit_changes(number + letter)
        self.box.report(self.me, part["id"], state="done", body="The tests pass.")

    def has_answer(self, job):
        subject = f"{job['subject']}?"
        terms = {"blocks": "halted", "choices": ["Yes", "No"], "key": subject}
        asked = self.box.send(sender=self.me, to=PERSON, subject=subject, **terms)
        for question in self.box.open(self.me)["awaits"]:
            if question["id"].startswith(asked["id"]):
                if not question["replied"]:
                    return False
                self.box.resolve(self.me, question["id"])
        return True

    def lead(self, job, parts):
        number, _, kind = title(job)
        if kind == "question" and not self.has_answer(job):
            return
        for place, letter in list(enumerate("ab"))[len(parts) :]:
            to = WORKERS[(int(number) + place) % len(WORKERS)]
            if (kind, letter) == ("failing member", "a"):
                to = FAILING_MEMBER
            self.box.assign(sender=self.me, to=to, subject=f"Job {number}{letter}: {kind}")
            self.stumble(0.3)
        for part in parts:
            if "without a report" in part.get("trouble", ""):
                self.box.assign(sender=self.me, reopen=part["id"])
        states = [part["state"] for part in parts]
        if "blocked" in states:
            self.box.report(self.me, job["id"], state="blocked", body="A part cannot pass the check.")
        elif states == ["done", "done"]:
            edit_changes()
            self.box.report(self.me, job["id"], state="done", body="Merged. The tests pass.")

    def act(self):
        tasks = [task for task in self.box.tasks(self.me, limit=1000)["tasks"] if title(task)[0] in self.jobs]
        own = [task for task in tasks if task["assignee"] == self.me]
        if self.me == FAILING_MEMBER or any(
            task["subject"].endswith("failing lead") for task in own if self.me == LEAD
        ):
            self.fail("hopeless")
        if self.fault == "silent":
            self.note("silent")
            return
        for task in own:
            if task["state"] == "working" and self.me == LEAD:
                self.lead(task, [part for part in tasks if part.get("job") == task["id"]])
            elif task["state"] == "working":
                self.work(task)

    def take(self):
        """What a model is sent is the whole conversation, so that is the size which is noted."""
        with open(self.folder / f"lock-{self.me}", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.note("overlap")
            with open(self.folder / f"conversation-{self.session}", "ab") as conversation:
                conversation.write(f"{self.prompt}\n".encode())
                self.note("began", session=self.session, prompt_bytes=conversation.tell())
            self.emit(type="system", subtype="init")
            self.heed_usage_limit()
            self.say("I will look at the mail.")
            self.stumble(0.3)
            self.act()
            self.stumble(1)
            self.note("ended", subjects=[item["subject"] for item in self.mail])
            self.end("That is all for now.")


if __name__ == "__main__":
    Turn(Path(sys.argv[1]), sys.argv[2:], sys.stdin.read()).take()
