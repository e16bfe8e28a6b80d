"""Stands in for Claude Code in team_job.py: one turn of an agent that does the least which its release teaches.

Where the lead merges, as in 0.8.0, an agent also reports `working` and commits, and the lead resolves each part.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

LEAD = "shop:lead"
WORKERS = ["shop:api", "shop:db", "shop:docs"]
TEXT = "The refund stops at what was paid, and a test shows that for each currency. " * 3


class Turn:
    def __init__(self, lead_merges, prompt):
        self.lead_merges = lead_merges
        self.me = os.environ["AGENT_MAIL_ID"]
        self.cost = Counter(turns=1, bytes=len(prompt.encode()))
        # A model remembers these in its conversation.
        self.job, self.finished = Path.home() / "job", Path.home() / "finished"

    def mail(self, *words):
        receipt = subprocess.check_output(["agent-mail", *words])
        self.cost.update({"mail calls": 1, "bytes": len(receipt)})

    def git(self, *words):
        subprocess.run(["git", *words], check=True, capture_output=True)
        self.cost["git calls"] += 1

    def take(self, task):
        if self.lead_merges:
            self.mail("report", task, "--state", "working")
        if self.me == LEAD:
            self.job.write_text(task)
            self.finished.mkdir()
            for worker in WORKERS:
                self.mail("assign", "--to", worker, "--subject", "Your share of the refunds", "--body", TEXT)
            return
        Path(self.me.partition(":")[2]).write_text(TEXT)
        if self.lead_merges:
            self.git("add", ".")
            self.git("commit", "-m", "Add refunds")
        self.mail("report", task, "--state", "done", "--body", TEXT)

    def hear_of(self, part, worker):
        if self.lead_merges:
            self.git("merge", "--no-edit", worker.replace(":", "-"))
            self.mail("resolve", part)
        (self.finished / worker).touch()
        if len(list(self.finished.iterdir())) == len(WORKERS):
            self.mail("report", self.job.read_text(), "--state", "done", "--body", TEXT)


def main(who_merges, *flags):
    prompt = sys.stdin.read()
    (session,) = re.findall(r"--(?:resume|session-id)=(\S+)", " ".join(flags))
    print(json.dumps({"type": "system", "subtype": "init", "session_id": session}), flush=True)
    turn = Turn(who_merges == "lead", prompt)
    for fenced in re.findall(r"^<agent-mail.*>\n(.*)\n</agent-mail", prompt, re.MULTILINE):
        for item in json.loads(fenced)["mail"]:
            if item.get("offered"):
                turn.take(item["task"])
            elif item.get("state") == "done":
                turn.hear_of(item["task"], item["from"])
    with open(Path.home() / "ledger", "a") as ledger:
        ledger.write(json.dumps(turn.cost) + "\n")
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "Done.", "session_id": session}
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
