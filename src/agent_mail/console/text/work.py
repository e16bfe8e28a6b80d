"""The forms for questions and tasks."""

from __future__ import annotations

from agent_mail.console.text import digest, words
from agent_mail.console.text.page import Cell, Page, Row, Style, toned
from agent_mail.model import records as r
from agent_mail.model.obligations import ASKER_LOOKS, TASK_LOOKS, facts_in_words
from agent_mail.model.text import usage

_EVENTS: dict[r.EventKind, Style] = {"resolved": "green", "escalated": "yellow", "stalled": "red", "failed": "red"}


def say_if_cut(page: Page, shown: int, total: int, way: str) -> None:
    if total > shown:
        page.say(f"This shows {shown:,} of {total:,}. {way}", "dim")


def _shared_remarks(work: r.Entry | r.Task) -> list[Cell]:
    remarks = []
    if "trouble" in work:
        remarks.append(Cell(f"It {work['trouble']}.", "red"))
    if work.get("paused"):
        remarks.append(Cell("It is paused.", "yellow"))
    if "via" in work:
        remarks.append(Cell(f"Written by the agent {work['via']}.", "yellow"))
    return remarks


def _question_remarks(entry: r.Entry) -> list[Cell]:
    remarks = _shared_remarks(entry)
    if "deadlock" in entry:
        remarks.append(Cell(f"Deadlock: {', '.join(entry['deadlock'])} wait for each other.", "red"))
    if "alert_failed" in entry:
        remarks.append(Cell(f"The alert failed: {entry['alert_failed']}", "red"))
    if "turn" in entry:
        remarks.append(Cell(f"It is the turn of {entry['turn']}.", "yellow"))
    elif entry["replied"]:
        remarks.append(Cell(f"It has a reply, and {entry['sender']} has not resolved it.", "yellow"))
    if len(entry["holders"]) > 1:
        remarks.append(Cell(f"It has climbed: {' -> '.join(entry['holders'])}", "yellow"))
    remarks += [Cell(choice, "dim") for choice in words.numbered(entry.get("choices", []))]
    if entry["default_action"]:
        remarks.append(Cell(f"If unanswered: {entry['default_action']}", "dim"))
    return remarks


def _questions(page: Page, entries: list[r.Entry], total: int, if_none: str) -> None:
    rows = []
    for entry in entries:
        blocks = toned(entry["blocks"], ASKER_LOOKS[entry["blocks"]])
        cells = (words.short(entry["id"]), blocks, words.age(entry["age_seconds"]), entry["sender"], entry["recipient"])
        rows.append(Row([*cells, entry["subject"]], _question_remarks(entry)))
    page.table(("id", "blocks", "age", "from", "to", "subject"), rows)
    if not entries:
        page.say(if_none)
    say_if_cut(page, len(entries), total, "Raise --limit for more.")


def open_questions(page: Page, result: r.OpenQuestions, now: int) -> None:
    if "open" in result:
        _questions(page, result["open"], result["total"], "No question is open.")
        return
    page.heading(f"{result['agent']} owes an answer to")
    _questions(page, result["owes"], result["owes_total"], "Nothing.")
    page.heading(f"{result['agent']} has asked")
    _questions(page, result["awaits"], result["awaits_total"], "Nothing.")


def _task_remarks(task: r.Task, now: int) -> list[Cell]:
    facts = []
    if "due" in task:
        facts.append(f"due {words.when(task['due'], now)}")
    if "after" in task:
        facts.append(f"after {words.ids(task['after'])}")
    if "after_resolved" in task:
        facts.append(f"after the acceptance of {words.ids(task['after_resolved'])}")
    if "on" in task:
        facts.append(f"blocked on {words.short(task['on'])}")
    if "author" in task:
        facts.append(f"written by {task['author']}")
    facts += facts_in_words(task)
    return [*_shared_remarks(task), Cell("; ".join(facts), "dim")]


def task_table(page: Page, found: list[r.Task], now: int) -> None:
    rows = []
    for task in found:
        state = toned(task["state"], TASK_LOOKS[task["state"]])
        age = words.age(task["age_seconds"]) if "age_seconds" in task else ""
        cells = (words.short(task["id"]), state, age, task.get("assigner", ""), task["assignee"], task["subject"])
        rows.append(Row(cells, _task_remarks(task, now)))
    page.table(("id", "state", "age", "from", "to", "subject"), rows)


def tasks(page: Page, result: r.Tasks, now: int) -> None:
    task_table(page, result["tasks"], now)
    if not result["tasks"]:
        page.say("No tasks.")
    say_if_cut(page, len(result["tasks"]), result["total"], "Raise --limit for more.")


def _turn(event: r.Event) -> str:
    figures = [words.outcome(event), words.age(round(event.get("seconds", 0)))]
    return ", ".join(figures + usage(event.get("tokens"), event.get("cost")))


def _event_row(event: r.Event, now: int) -> Row:
    kind = Cell(event["kind"], _EVENTS.get(event["kind"], ""))
    if event["kind"] == "reported" and "state" in event:
        kind = toned(event["state"], TASK_LOOKS[event["state"]])
    who, to = words.author(event["agent"], event.get("via")), event.get("to", "")
    if event["kind"] == "reminded":
        kind, to = Cell("was reminded"), ""  # Its `to` is the assigner, who has not been troubled.
    cells = (words.ago(event["at"], now), who, kind, to, words.short(event.get("about", "")))
    subject = _turn(event) if event["kind"] == "turn" else event.get("subject", "")
    remarks = [" ".join(event.get("note", "").split()), *facts_in_words(event)]
    remarks += [f"Denied: {tool}" for tool in event.get("denied", ())]
    if "log" in event:
        remarks.append(f"Its output: {event['log']}")
    return Row([*cells, subject], [Cell(remark, "dim") for remark in remarks])


def log(page: Page, result: r.Log, now: int) -> None:
    if "digest" in result:
        digest.morning(page, result["digest"], now)
        return
    page.table(("when", "who", "what", "to", "id", "subject"), [_event_row(each, now) for each in result["events"]])
    if not result["events"]:
        page.say("No events.")
    if "more" in result:
        page.commands("Older: ", [f"{result['more']} --text"])


def resolved(page: Page, result: r.Resolved, now: int) -> None:
    if "ids" in result:
        page.say(f"Resolved {words.ids(result['ids'])}.", "green")
    else:
        how = f"by {result['resolved_by']} {words.ago(result['resolved_at'], now)}"
        page.say(f"{words.short(result['id'])} was resolved {how}.", "green")


def escalated(page: Page, result: r.Escalated, now: int) -> None:
    page.say(f"Escalated {words.short(result['id'])}: {' -> '.join(result['holders'])}.", "green")
