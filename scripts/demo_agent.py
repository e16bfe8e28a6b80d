"""One turn of a scripted agent in demo.py. `run` gives it the delivery on stdin, and its name in the environment."""

import json
import os
import sys

from agent_mail import Mailbox

me, box = os.environ["AGENT_MAIL_ID"], Mailbox()
for item in json.load(sys.stdin)["mail"]:
    is_task = item.get("offered")
    if is_task and me == "shop:lead":
        box.report(me, item["task"], state="working")
        table = box.assign(sender=me, to="shop:db", subject="Add the table")
        box.assign(sender=me, to="shop:api", subject="Add the endpoint", after=table["id"])
    elif is_task and me == "shop:api":
        box.report(me, item["task"], state="working")  # It then stops, and ignores its reminders.
    elif is_task:
        box.report(me, item["task"], state="done", body="It has tests.")
    elif item.get("state") == "done" and me == "shop:lead":
        box.resolve(me, item["task"])
        (goal, *others) = sorted(box.tasks(me)["tasks"], key=lambda task: task["assignee"] != me)
        if not others:
            box.report(me, goal["id"], state="done", body="Refunds are in.")
    elif item.get("type") == "knock" and me == "shop:lead":
        for task in box.tasks(me, state="working")["tasks"]:
            if task["assignee"] == "shop:api" and "trouble" in task:
                box.assign(sender=me, move=task["id"], to="shop:db")
