"""One turn of a scripted agent in demo.py. `run` gives it the delivery on stdin, and its name in the environment."""

import json
import os
import sys
from pathlib import Path

from agent_mail import Mailbox

me, box = os.environ["AGENT_MAIL_ID"], Mailbox()


def take(task: str, text: str) -> None:
    if me == "shop:lead":
        table = box.assign(sender=me, to="shop:db", subject="Add the table")
        box.assign(sender=me, to="shop:api", subject="Add the endpoint", after=table["id"])
    elif me == "shop:db":
        box.report(me, task, state="done", body="It has tests.")
    elif me == "shop:api":
        box.report(me, task, state="working")  # It then stops, and ignores its reminders.
    elif me == "pay:lead":
        box.assign(sender=me, to="pay:api", subject="Write refund()")
    elif me == "pay:api":
        was_refused = "FAILED" in text
        amount = "min(amount, paid)" if was_refused else "amount"
        Path("refunds.py").write_text(f"def refund(amount, paid):\n    return {amount}\n")
        box.report(me, task, state="done", body="It stops at what was paid." if was_refused else "Tests pass.")


def finish_after_the_parts() -> None:
    (job, *parts) = sorted(box.tasks(me)["tasks"], key=lambda task: task["assignee"] != me)
    if all(part["state"] == "done" for part in parts):
        box.report(me, job["id"], state="done", body="Refunds are in.")


for item in json.load(sys.stdin)["mail"]:
    if item.get("offered"):
        take(item["task"], item["body"])
    elif item.get("state") == "done" and me.endswith(":lead"):
        finish_after_the_parts()
    elif item.get("type") == "knock" and me == "shop:lead":
        for task in box.tasks(me, state="working")["tasks"]:
            if task["assignee"] == "shop:api" and "trouble" in task:
                box.assign(sender=me, move=task["id"], to="shop:db")
