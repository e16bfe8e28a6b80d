"""Stands in for Claude Code in the README's job. The lead hands out two parts, and web:api first claims falsely."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ME = os.environ["AGENT_MAIL_ID"]


def mail(*words):
    return json.loads(subprocess.check_output(["agent-mail", *words]))


def take(item):
    if ME == "web:lead":
        for worker in ("web:api", "web:db"):
            mail("assign", "--to", worker, "--subject", "Your share of the refunds")
        return
    is_careless = ME == "web:api" and not Path("api.txt").exists()
    Path(f"{ME.partition(':')[2]}.txt").write_text("broken\n" if is_careless else "sound\n")
    mail("report", item["task"], "--state", "done", "--body", "The tests pass.")


def finish_after_the_parts():
    job, *parts = sorted(mail("tasks", ME)["tasks"], key=lambda task: task["assignee"] != ME)
    if job["state"] == "working" and all(part["state"] == "done" for part in parts):
        mail("report", job["id"], "--state", "done", "--body", "Refunds work.")


(session,) = re.findall(r"--(?:resume|session-id)=(\S+)", " ".join(sys.argv))
print(json.dumps({"type": "system", "subtype": "init", "session_id": session}), flush=True)
for delivery in re.findall(r"^<agent-mail: .*>\n(.*)\n</agent-mail>", sys.stdin.read(), re.MULTILINE):
    for item in json.loads(delivery)["mail"]:
        if item.get("offered"):
            take(item)
        elif item.get("state") == "done":
            finish_after_the_parts()
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "", "session_id": session}))
