"""The forms for setting up and looking after a mailbox."""

from __future__ import annotations

from agent_mail.console.text import plain, words
from agent_mail.console.text.page import Page, Row, Style
from agent_mail.model import records as r
from agent_mail.model.text import counted

_SETUP_KEYS = (
    "harness",
    "harnesses",
    "path",
    "files",
    "written",
    "deleted",
    "changed",
    "dry_run",
    "would_change",
    "hooks",
    "code",
    "error",
)
_DOCTOR_KEYS = (
    "ok",
    "path",
    "remote",
    "findings",
    "warnings",
    "hooks",
    "repaired",
    "salvaged",
    "kept",
    "copies",
    "authorized_keys",
)


def _one_setup(page: Page, result: r.Json) -> None:
    name = result["harness"]
    if "error" in result:
        page.say(f"{name}: failed", "red")
    elif result.get("would_change"):
        page.say(f"{name}: would change", "yellow")
    elif result["changed"]:
        page.say(f"{name}: changed", "green")
    else:
        page.say(f"{name}: nothing to change")
    write, delete = ("Would write", "Would delete") if result.get("dry_run") else ("Wrote", "Deleted")
    for verb, key in ((write, "written"), (delete, "deleted")):
        for path in result.get(key, []):
            page.say(path, label=f"  {verb} ")


def setup(page: Page, result: r.Json, now: int) -> None:
    everywhere = result.get("harnesses", [])
    eventful = [each for each in everywhere if "error" in each or each.get("would_change") or each["changed"]]
    for each in eventful:
        _one_setup(page, each)
        plain.rest(page, each, _SETUP_KEYS)
    # There is a result for each worktree, so a name can come many times.
    if unchanged := {each["harness"] for each in everywhere} - {each["harness"] for each in eventful}:
        page.say(f"{', '.join(sorted(unchanged))}: nothing to change")
    if "harness" in result:
        _one_setup(page, result)
    page.gap()
    if "allowed" in result:
        page.say(f"{counted(len(result['allowed']), 'mail command')} can run without a prompt.")
    plain.rest(page, result, (*_SETUP_KEYS, "allowed", "steps"))
    if result["steps"]:
        page.heading("What is left to do")
    for number, step in enumerate(result["steps"], 1):
        page.say(step, label=f"{number}. ")


def _findings(page: Page, findings: list[r.Finding], label: str, style: Style) -> None:
    for finding in findings:
        page.gap()
        page.say(finding["message"], style, label=label)
        page.commands("  Fix: ", [finding["fix"]])


def doctor(page: Page, result: r.Diagnosis, now: int) -> None:
    mailbox = result.get("remote", result["path"])
    if result["ok"]:
        page.say(f"Nothing is wrong with {mailbox}", "green")
    else:
        page.say(f"Found {counted(len(result['findings']), 'problem')} with {mailbox}", "red")
    _findings(page, result["findings"], "- ", "red")
    _findings(page, result.get("warnings", []), "Warning: ", "yellow")
    page.gap()
    if "hooks" in result:
        page.say(f"Hooks in this folder: {', '.join(result['hooks']) or 'none'}.")
    if result.get("repaired"):
        page.say(f"Repaired: {', '.join(result['repaired'])}.", "green")
    if "salvaged" in result:
        page.say(f"Salvaged {counted(result['salvaged'], 'message')}.")
    if "kept" in result:
        page.say(f"The file as it was is kept at {result['kept']}")
    for path in result.get("copies", []):
        page.say(f"The file as it was before an upgrade is kept at {path}")
    plain.rest(page, result, _DOCTOR_KEYS)
    if "authorized_keys" in result:
        page.gap()
        page.say("To let an agent on another machine in, add this to ~/.ssh/authorized_keys:", "dim")
        page.commands("  ", [result["authorized_keys"]])


def backup(page: Page, result: r.Saved, now: int) -> None:
    page.say(f"Saved {counted(result['messages'], 'message')} to {result['path']}", "green")


def restore(page: Page, result: r.Saved, now: int) -> None:
    page.say(f"Restored {counted(result['messages'], 'message')} to {result['path']}", "green")
    if "kept" in result:
        page.say(f"What it held before is kept at {result['kept']}")


def _deleted_mail(page: Page, result: r.Cleaned, now: int) -> None:
    if "would_delete" in result:
        span = f"from {words.ago(result['oldest'], now)} to {words.ago(result['newest'], now)}"
        page.say(f"This would delete {counted(result['would_delete'], 'message')}, {span}.", "yellow")
        rows = [Row([words.short(each["id"]), each["sender"], each["subject"]]) for each in result["messages"]]
        page.table(("id", "from", "subject"), rows)
        if result.get("truncated"):
            page.say(f"Only the first {len(rows)} are shown.", "dim")
    elif result["deleted_count"]:
        span = f"from {words.ago(result['oldest_deleted'], now)} to {words.ago(result['newest_deleted'], now)}"
        page.say(f"Deleted {counted(result['deleted_count'], 'message')}, {span}.", "green")
    else:
        page.say("There is no mail to delete.")


def cleanup(page: Page, result: r.Cleaned, now: int) -> None:
    _deleted_mail(page, result, now)
    if "unread" in result:
        page.say(f"Nobody had read {result['unread']:,} of them.", "yellow")
    if "kept_open" in result:
        page.say(f"Open questions and tasks keep {counted(result['kept_open'], 'old message')}.")
    if "kept_unread" in result:
        page.say(f"Kept {counted(result['kept_unread'], 'old unread message')}. --unread deletes those too.")
    for path in result.get("deleted_copies", []):
        page.say(f"Deleted the copy {path}")
    for path in result.get("would_delete_copies", []):
        page.say(f"This would delete the copy {path}", "yellow")
