"""Photograph `view --web` after a staged night, for docs/page.png. Run it with the Python of .envs/check-*.

A further word is a folder for more pictures: every view, light and dark, on a desktop and on a phone.
It needs POSIX.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tools
from environments import ROOT
from playwright.sync_api import sync_playwright
from scratch import COMMAND, scratch_environment

sys.path.insert(0, str(ROOT / "src"))

from agent_mail import Mailbox
from agent_mail.base import times
from agent_mail.team.events import Act
from agent_mail.work import claims, store

OWNER = "human:operator"
WORKERS = {"api": "Endpoints and paging", "db": "Migrations", "tests": None, "ui": "Invoice screens"}
QUESTION = """Cursor paging cannot work with v1's page numbers. Two clients still call `/v1/invoices`:

- the finance export, about 40 times a day
- the old Android app, 3 times last week

```
GET /v2/invoices?after=inv_8f3a&limit=50
```"""


REPORT = """Refunds work end to end, and **17 new tests** cover them.

- [x] Partial refunds, up to what was paid
- [ ] Webhooks, which need a key for staging"""
PATCH = """diff --git a/billing/refunds.py b/billing/refunds.py
@@ -12,4 +12,6 @@ from billing.money import Cents
 def refund(invoice: Invoice, amount: Cents) -> Refund:
-    raise NotImplementedError
+    if amount > invoice.paid - invoice.refunded:
+        raise TooMuch(invoice, amount)
+    return Refund.create(invoice, amount)
 \n \ndiff --git a/tests/test_refunds.py b/tests/test_refunds.py
new file mode 100644
@@ -0,0 +1,3 @@
+def test_more_than_was_paid_is_refused(invoice):
+    with pytest.raises(TooMuch):
+        refund(invoice, invoice.paid + 1)
"""
RESULT = {
    "branch": "agent-mail/add-refunds-3f9c1e",
    "commit": "8be0d44c5a1f27e9b3d6a0c4f8e2b7d19a5c3e60",
    "files": ["billing/refunds.py", "tests/test_refunds.py"],
    "added": 6,
    "removed": 1,
    "check": "passed",
}


def at(minutes_ago: int) -> None:
    times.now = lambda: time.time_ns() // 1000 - minutes_ago * 60_000_000


def stage_job(box: Mailbox) -> str:
    """A job as `run` leaves it, with the turns that it took."""
    at(240)
    job = box.assign(sender=OWNER, to="web:lead", subject="Add refunds")["id"]
    parts = [("web:db", "Store refunds", 1), ("web:api", "Refund endpoint", 0)]
    ids = [box.assign(sender="web:lead", to=agent, subject=subject)["id"] for agent, subject, _ in parts]
    session = box.link
    for minutes, (agent, _, refusals), part in zip((200, 150), parts, ids, strict=True):
        at(minutes)
        box.report(agent, part, state="done")
        box.resolve("web:lead", part)
        with session.writing() as now:
            session.db.execute("UPDATE obligations SET job = ?, refusals = ? WHERE id = ?", (job, refusals, part))
            store.add_usage(session.db, part, job, turns=2, tokens=81_000, cost=1.2)
            Act(session, now, agent).record("turn", outcome="ok", seconds=1500, tokens=81_000, cost=1.2)
            Act(session, now - 30 * times.MINUTE, agent).record("turn", outcome="failed", seconds=4, status=1)
    at(35)
    claim = box.report("web:lead", job, state="working", body=REPORT)["id"]
    with session.writing() as now:
        claims.accept(Act(session, now, "web:lead"), store.task(session.db, job, now), claim, RESULT, PATCH, False)
    return job


def stage(box: Mailbox) -> dict[str, str]:
    """A night's work. Returns the ids that the pictures open."""

    def assign(to: str, subject: str, sender: str = "web:lead", **more: object) -> str:
        return box.assign(sender=sender, to=f"web:{to}", subject=subject, **more)["id"]

    def ask(sender: str, to: str, subject: str, blocks: str = "halted", **more: object) -> str:
        return box.send(sender=f"web:{sender}", to=f"web:{to}", subject=subject, blocks=blocks, **more)["id"]

    at(540)
    box.join("web:lead", coordinator=OWNER, note="Splitting the billing module")
    for name, note in WORKERS.items():
        box.join(f"web:{name}", coordinator="web:lead", note=note)
    schema, paging = assign("db", "Add the refunds table"), assign("api", "Page the invoice list")
    screens = assign("ui", "Invoice page", OWNER, body="List, filter and download.", due="12h")
    assign("ui", "Refund dialog", OWNER, after_resolved=[screens])
    for name, task in (("db", schema), ("api", paging), ("ui", screens)):
        box.report(f"web:{name}", task, state="working")
    for start, end, sender, subject, answer in (
        (500, 455, "ui", "Which currency format?", "ISO codes, no symbols."),
        (410, 340, "db", "Are refunds ever partial?", "Yes. Store an amount."),
    ):
        at(start)
        question = ask(sender, "lead", subject)
        at(end)
        box.reply("web:lead", question, body=answer)
        box.resolve(f"web:{sender}", question)
    at(250)
    box.report("web:db", schema, state="done", body="It is called `refunds`.")
    box.resolve("web:lead", schema)
    box.report("web:db", assign("db", "Backfill last year's refunds"), state="working")
    job = stage_job(box)
    at(87)
    terms = {"choices": ["Drop v1", "Keep v1 until March"], "default_action": "Keep v1, and page v2 only"}
    question = ask("api", "lead", "May I drop the v1 endpoints?", body=QUESTION, **terms)
    box.report("web:api", paging, state="blocked", on=question)
    at(80)
    box.escalate("web:lead", question, note="A product decision: finance depends on that export.")
    at(26)
    ask("tests", "db", "Which fixture has refunds?", "degraded")
    box.send(sender="web:lead", to=OWNER, subject="Staging was down for ten minutes", body="It is back.")
    at(9)
    done = "Merged.\n\n1. The list pages by cursor.\n2. Downloads are PDF only."
    box.report("web:ui", screens, state="done", body=done, refs=["ui/invoices.tsx", "ui/invoices.test.tsx"])
    at(0)
    for name in ("lead", *WORKERS):
        with box.read(f"web:{name}", limit=99):
            pass
    return {"question": question, "task": screens, "job": job}


@contextlib.contextmanager
def morning() -> Iterator[tuple[str, dict[str, str]]]:
    """The page's address and the staged ids. The agents are listening, but one was killed."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        env = {**scratch_environment(folder), "HOME": folder}

        def start(*words: str) -> subprocess.Popen:
            process = cleanup.enter_context(subprocess.Popen([*COMMAND, *words], env=env, stdout=subprocess.PIPE))
            cleanup.callback(process.kill)
            return process

        box = Mailbox(env["AGENT_MAIL_DB"])
        ids = stage(box)
        watches = [start("watch", f"web:{name}") for name in ("db", "api", "tests", "ui")]
        while box.status(agent="web:db")[0]["watch_state"] == "never":
            time.sleep(0.1)
        watches[0].kill()
        yield json.loads(start("view", "--web", "--as", OWNER).stdout.readline())["url"], ids


def main() -> None:
    with morning() as (url, ids), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tools.find("chromium"))

        def photograph(address: str, path: Path, width: int = 1280, scheme: str = "light", remark: str = "") -> None:
            page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme, locale="en-GB")
            page.goto(f"{url}#/{address}")
            page.locator("h2").last.wait_for()
            page.get_by_text("Loading").first.wait_for(state="detached")
            if remark:
                page.get_by_role("button", name="Remark on line 13").first.click()
                page.keyboard.type(remark)
                page.locator(".thread .scroll").evaluate("pane => pane.scrollTo(0, 0)")
            page.screenshot(path=path)
            page.close()

        photograph(f"inbox/{ids['job']}", ROOT / "docs" / "page.png", remark="Two requests can both pass this check.")
        views = {name: name for name in ("inbox", "tasks", "team", "mail", "history", "timeline")}
        views |= {name: f"inbox/{each}" for name, each in ids.items()}
        views |= {"agent": "agent/web:db", "write": "write?kind=task&to=web:apu"}
        for folder in map(Path, sys.argv[1:]):
            for name, address in views.items():
                for scheme in ("light", "dark"):
                    photograph(address, folder / f"{name}-desktop-{scheme}.png", scheme=scheme)
                    photograph(address, folder / f"{name}-phone-{scheme}.png", 380, scheme)


if __name__ == "__main__":
    main()
