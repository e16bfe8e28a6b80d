"""Photograph `view --web` after a staged night, for docs/page.png. Run it with the Python of .envs/check-*.

A further word is a folder for more pictures: every view, light on a desktop and dark on a phone. POSIX only.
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

OWNER = "human:operator"
WORKERS = {"api": "Endpoints and paging", "db": "Migrations", "tests": None, "ui": "Invoice screens"}
QUESTION = """Cursor paging cannot work with v1's page numbers. Two clients still call `/v1/invoices`:

- the finance export, about 40 times a day
- the old Android app, 3 times last week

```
GET /v2/invoices?after=inv_8f3a&limit=50
```"""


def at(minutes_ago: int) -> None:
    times.now = lambda: time.time_ns() // 1000 - minutes_ago * 60_000_000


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
    return {"question": question, "task": screens}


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

        def photograph(address: str, path: Path, width: int = 1180, scheme: str = "light") -> None:
            page = browser.new_page(viewport={"width": width, "height": 760}, color_scheme=scheme, locale="en-GB")
            page.goto(f"{url}#/{address}")
            page.locator("h2").last.wait_for()
            page.get_by_text("Loading").first.wait_for(state="detached")
            page.screenshot(path=path)
            page.close()

        photograph(f"inbox/{ids['question']}", ROOT / "docs" / "page.png")
        views = {name: name for name in ("inbox", "tasks", "team", "mail", "history", "timeline")}
        views |= {name: f"inbox/{each}" for name, each in ids.items()}
        views |= {"agent": "agent/web:db", "write": "write?kind=task&to=web:apu"}
        for folder in map(Path, sys.argv[1:]):
            for name, address in views.items():
                photograph(address, folder / f"{name}-desktop.png")
                photograph(address, folder / f"{name}-phone.png", 380, "dark")


if __name__ == "__main__":
    main()
