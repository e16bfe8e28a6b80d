"""The forms for setting up and looking after a mailbox."""

from __future__ import annotations

from agent_mail.base import records
from agent_mail.base.text import counted
from agent_mail.person.sheet import Row, Sheet, Style
from agent_mail.text import words

_SETUP_KEYS = "harness harnesses path files written deleted changed dry_run would_change hooks code error allowed steps"
_DOCTOR_KEYS = "ok path remote findings warnings hooks repaired salvaged kept copies authorized_keys"


def _one_setup(sheet: Sheet, result: records.Json) -> None:
    name = result["harness"]
    if "error" in result:
        sheet.say(f"{name}: failed", "red")
    elif result.get("would_change"):
        sheet.say(f"{name}: would change", "yellow")
    elif result["changed"]:
        sheet.say(f"{name}: changed", "green")
    else:
        sheet.say(f"{name}: nothing to change")
    write, delete = ("Would write", "Would delete") if result.get("dry_run") else ("Wrote", "Deleted")
    for verb, key in ((write, "written"), (delete, "deleted")):
        for path in result.get(key, []):
            sheet.say(path, label=f"  {verb} ")


def setup(sheet: Sheet, result: records.Json, now: int) -> None:
    everywhere = result.get("harnesses", [])
    eventful = [each for each in everywhere if "error" in each or each.get("would_change") or each["changed"]]
    for each in eventful:
        _one_setup(sheet, each)
        words.rest(sheet, each, _SETUP_KEYS.split())
    # There is a result for each worktree, so a name can come many times.
    if unchanged := {each["harness"] for each in everywhere} - {each["harness"] for each in eventful}:
        sheet.say(f"{', '.join(sorted(unchanged))}: nothing to change")
    if "harness" in result:
        _one_setup(sheet, result)
    sheet.gap()
    if "allowed" in result:
        sheet.say(f"{counted(len(result['allowed']), 'mail command')} can run without a prompt.")
    words.rest(sheet, result, _SETUP_KEYS.split())
    if result["steps"]:
        sheet.heading("What is left to do")
    for number, step in enumerate(result["steps"], 1):
        sheet.say(step, label=f"{number}. ")


def _findings(sheet: Sheet, findings: list[records.Finding], label: str, style: Style) -> None:
    for finding in findings:
        sheet.gap()
        sheet.say(finding["message"], style, label=label)
        sheet.commands("  Fix: ", [finding["fix"]])


def doctor(sheet: Sheet, result: records.Diagnosis, now: int) -> None:
    mailbox = result.get("remote", result["path"])
    if result["ok"]:
        sheet.say(f"Nothing is wrong with {mailbox}", "green")
    else:
        sheet.say(f"Found {counted(len(result['findings']), 'problem')} with {mailbox}", "red")
    _findings(sheet, result["findings"], "- ", "red")
    _findings(sheet, result.get("warnings", []), "Warning: ", "yellow")
    sheet.gap()
    if "hooks" in result:
        sheet.say(f"Hooks in this folder: {', '.join(result['hooks']) or 'none'}.")
    if result.get("repaired"):
        sheet.say(f"Repaired: {', '.join(result['repaired'])}.", "green")
    if "salvaged" in result:
        sheet.say(f"Salvaged {counted(result['salvaged'], 'message')}.")
    if "kept" in result:
        sheet.say(f"The file as it was is kept at {result['kept']}")
    for path in result.get("copies", []):
        sheet.say(f"The file as it was before an upgrade is kept at {path}")
    words.rest(sheet, result, _DOCTOR_KEYS.split())
    if "authorized_keys" in result:
        sheet.gap()
        sheet.say("To let an agent on another machine in, add this to ~/.ssh/authorized_keys:", "dim")
        sheet.commands("  ", [result["authorized_keys"]])


def backup(sheet: Sheet, result: records.Saved, now: int) -> None:
    sheet.say(f"Saved {counted(result['messages'], 'message')} to {result['path']}", "green")


def restore(sheet: Sheet, result: records.Saved, now: int) -> None:
    sheet.say(f"Restored {counted(result['messages'], 'message')} to {result['path']}", "green")
    if "kept" in result:
        sheet.say(f"What it held before is kept at {result['kept']}")


def _deleted_mail(sheet: Sheet, result: records.Cleaned, now: int) -> None:
    if "would_delete" in result:
        span = f"from {words.ago(result['oldest'], now)} to {words.ago(result['newest'], now)}"
        sheet.say(f"This would delete {counted(result['would_delete'], 'message')}, {span}.", "yellow")
        rows = [Row([words.short(each["id"]), each["sender"], each["subject"]]) for each in result["messages"]]
        sheet.table(("id", "from", "subject"), rows)
        if result.get("truncated"):
            sheet.say(f"Only the first {len(rows)} are shown.", "dim")
    elif result["deleted_count"]:
        span = f"from {words.ago(result['oldest_deleted'], now)} to {words.ago(result['newest_deleted'], now)}"
        sheet.say(f"Deleted {counted(result['deleted_count'], 'message')}, {span}.", "green")
    else:
        sheet.say("There is no mail to delete.")


def cleanup(sheet: Sheet, result: records.Cleaned, now: int) -> None:
    _deleted_mail(sheet, result, now)
    if "unread" in result:
        sheet.say(f"Nobody had read {result['unread']:,} of them.", "yellow")
    if "kept_open" in result:
        sheet.say(f"Open questions and tasks keep {counted(result['kept_open'], 'old message')}.")
    if "kept_unread" in result:
        sheet.say(f"Kept {counted(result['kept_unread'], 'old unread message')}. --unread deletes those too.")
    for path in result.get("deleted_copies", []):
        sheet.say(f"Deleted the copy {path}")
    for path in result.get("would_delete_copies", []):
        sheet.say(f"This would delete the copy {path}", "yellow")
