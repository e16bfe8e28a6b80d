"""The forms for questions, tasks and the log."""

from __future__ import annotations

from collections.abc import Callable

from agent_mail.base import environment, records
from agent_mail.base.text import counted, numbered, usage
from agent_mail.person.needs import task_look
from agent_mail.person.sheet import Cell, Row, Sheet, Style, toned
from agent_mail.text import words
from agent_mail.work.obligations import ASKER_LOOKS, TASK_LOOKS, facts_in_words, result_in_words, usage_in_words

_RESTARTS = {"started": "began a new conversation", "reopened": "sent back", "moved": "moved"}
_EVENTS: dict[records.EventKind, Style] = {
    "resolved": "green",
    "escalated": "yellow",
    "refused": "yellow",
    "stalled": "red",
    "failed": "red",
}


def _title(name: str, shown: int, total: int) -> str:
    return f"{name} ({total:,})" if shown == total else f"{name} ({shown:,} of {total:,}; raise --limit for more)"


def _needs(sheet: Sheet, needs: list[records.Need], total: int, now: int) -> None:
    if not needs:
        sheet.say("Nothing needs you.", "green")
        return
    sheet.heading(_title("Needs you", len(needs), total))
    for need, following in zip(needs, [*needs[1:], None], strict=True):
        # Of the others, `why` tells how long.
        age = f" ({words.ago(need['since'], now)})" if need["kind"] in ("mail", "agent") else ""
        subject = f'"{need["subject"]}": ' if need["subject"] else ""
        sheet.say(f"{subject}{need['why']}{age}", "yellow", label="  * ")
        sheet.remark("  ".join(numbered(need.get("choices", []))), indent=4)
        if following is None or following.get("next") != need.get("next"):  # One command fetches all the mail.
            sheet.commands("    ", [f"{command} --text" for command in need.get("next", [])])


def _note(event: records.Event) -> Cell:
    return Cell(" ".join(event.get("note", "").split()), "dim")


def _told(event: records.Event) -> list[str | Cell]:
    return [event.get("subject", ""), _note(event)]


def with_result(subject: str, task: records.TaskFacts) -> str:
    """A task's subject, with what came of it and what it has cost."""
    facts = [result_in_words(task["result"])] if "result" in task else []
    if used := usage_in_words(task):
        facts.append(", ".join(used))
    return f"{subject} ({'; '.join(facts)})" if facts else subject


def _finished(event: records.Event) -> list[str | Cell]:
    state = Cell("accepted", "green") if event.get("state") == "resolved" else Cell("to review", "yellow")
    return [state, with_result(event.get("subject", ""), event), _note(event)]


def _restarted(event: records.Event) -> list[str | Cell]:
    what = _RESTARTS.get(event["kind"], event["kind"])
    return [f"{what}: {event['subject']}" if "subject" in event else what]


def _stalled(event: records.Event) -> list[str | Cell]:
    if event.get("over"):
        return [Cell("over", "green"), event.get("subject", ""), Cell(f"Then: {event.get('note', '')}", "dim")]
    return [Cell("still", "red"), *_told(event)]


def _outcome(event: records.Event) -> str:
    """How a turn ended, with its cause."""
    causes = [event["failure"].replace("_", " ")] if event.get("failure", "error") != "error" else []
    if event.get("status"):
        causes.append(f"status {event['status']}")
    if "signal" in event:
        causes.append(f"signal {event['signal']}")
    return event.get("outcome", "") + (f" ({', '.join(causes)})" if causes else "")


def _failed(event: records.Event) -> list[str | Cell]:
    return [Cell(_outcome(event), "red"), Cell(event.get("note", ""), "dim")]


def _events(
    sheet: Sheet,
    name: str,
    events: list[records.Event],
    total: int,
    cells: Callable[[records.Event], list[str | Cell]],
    now: int,
) -> None:
    if not events:
        return
    rows = []
    for event in events:
        who = words.author(event["agent"], event.get("via"))
        rows.append(Row([f"  {words.ago(event['at'], now)}", who, *cells(event)]))
    sheet.say(_title(name, len(events), total), "bold")
    sheet.table((), rows)


def _spent(sheet: Sheet, spent: records.Spent, now: int) -> None:
    turns = counted(spent["turns"], "turn")
    if spent["failed"]:
        turns += f" ({spent['failed']:,} failed)"
    sheet.say(", ".join([turns, *usage(spent.get("tokens"), spent.get("cost"))]), "bold", label="Spent by run: ")
    if denied := spent.get("denied"):
        sheet.say(_title("Denied to turns", len(denied), spent["denied_total"]), "bold")
        for each in denied:
            sheet.remark(each)
    failures = spent.get("last_failures", [])
    total = spent.get("last_failures_total", len(failures))
    _events(sheet, "Each agent's last failed turn", failures, total, _failed, now)


def _digest(sheet: Sheet, digest: records.Digest, now: int) -> None:
    if paused := digest.get("paused"):
        who = "Everyone" if "*" in paused else ", ".join(paused)
        sheet.say(f"{who}. To go on: {environment.command('pause --off')}", "yellow", label="Paused: ")
    _needs(sheet, digest["needs_you"], digest["needs_you_total"], now)
    sheet.gap()
    sheet.say(f"From {words.ago(digest['since'], now)} until now:", "dim")
    _events(sheet, "Finished", digest["finished"], digest["finished_total"], _finished, now)
    _events(sheet, "Decided", digest["decided"], digest["decided_total"], _told, now)
    _events(sheet, "Stalled", digest["stalled"], digest["stalled_total"], _stalled, now)
    _events(sheet, "Restarted or moved", digest["restarted"], digest["restarted_total"], _restarted, now)
    if not (digest["finished"] or digest["decided"] or digest["stalled"] or digest["restarted"]):
        sheet.say("Nothing was finished, decided, stalled or restarted.")
    if digest["waited"]:
        longest = ", ".join(f"{agent} {words.age(seconds)}" for agent, seconds in digest["waited"].items())
        sheet.say(f"{words.age(digest['waited_seconds'])} ({longest})", "bold", label="Halted on questions: ")
    if "spent" in digest:
        _spent(sheet, digest["spent"], now)


def say_if_cut(sheet: Sheet, shown: int, total: int, way: str) -> None:
    if total > shown:
        sheet.say(f"This shows {shown:,} of {total:,}. {way}", "dim")


def _shared_remarks(work: records.Entry | records.Task) -> list[Cell]:
    remarks = []
    if "trouble" in work:
        remarks.append(Cell(f"It {work['trouble']}.", "red"))
    if work.get("paused"):
        remarks.append(Cell("It is paused.", "yellow"))
    if "via" in work:
        remarks.append(Cell(f"Written by the agent {work['via']}.", "yellow"))
    return remarks


def _question_remarks(entry: records.Entry) -> list[Cell]:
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
    remarks += [Cell(choice, "dim") for choice in numbered(entry.get("choices", []))]
    if entry["default_action"]:
        remarks.append(Cell(f"If unanswered: {entry['default_action']}", "dim"))
    return remarks


def question_table(sheet: Sheet, entries: list[records.Entry], total: int, if_none: str = "Nothing.") -> None:
    rows = []
    for entry in entries:
        blocks = toned(entry["blocks"], ASKER_LOOKS[entry["blocks"]])
        cells = (words.short(entry["id"]), blocks, words.age(entry["age_seconds"]), entry["sender"], entry["recipient"])
        rows.append(Row([*cells, entry["subject"]], _question_remarks(entry)))
    sheet.table(("id", "blocks", "age", "from", "to", "subject"), rows, if_none)
    say_if_cut(sheet, len(entries), total, "Raise --limit for more.")


def open_questions(sheet: Sheet, result: records.OpenQuestions, now: int) -> None:
    if "open" in result:
        question_table(sheet, result["open"], result["total"], "No question is open.")
        return
    sheet.heading(f"{result['agent']} owes an answer to")
    question_table(sheet, result["owes"], result["owes_total"])
    sheet.heading(f"{result['agent']} has asked, or may resolve as delegate")
    question_table(sheet, result["awaits"], result["awaits_total"])


def _task_remarks(task: records.Task, now: int) -> list[Cell]:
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


def task_state(task: records.Task) -> Cell:
    """The state's own name, unless that would mislead."""
    look = task_look(task)
    return toned(look.label if "closed_as" in task or "queued" in task else task["state"], look)


def task_table(sheet: Sheet, found: list[records.Task], now: int) -> None:
    rows = []
    for task in found:
        age = words.age(task["age_seconds"]) if "age_seconds" in task else ""
        cells = (
            words.short(task["id"]),
            task_state(task),
            age,
            task.get("assigner", ""),
            task["assignee"],
            task["subject"],
        )
        rows.append(Row(cells, _task_remarks(task, now)))
    sheet.table(("id", "state", "age", "from", "to", "subject"), rows, "No tasks.")


def tasks(sheet: Sheet, result: records.Tasks, now: int) -> None:
    task_table(sheet, result["tasks"], now)
    say_if_cut(sheet, len(result["tasks"]), result["total"], "Raise --limit for more.")


def _turn(event: records.Event) -> str:
    figures = [_outcome(event), words.age(round(event.get("seconds", 0)))]
    return ", ".join(figures + usage(event.get("tokens"), event.get("cost")))


def _event_row(event: records.Event, now: int) -> Row:
    kind = Cell(event["kind"], _EVENTS.get(event["kind"], ""))
    if event["kind"] == "reported" and "state" in event:
        kind = toned(event["state"], TASK_LOOKS[event["state"]])
    who, to = words.author(event["agent"], event.get("via")), event.get("to", "")
    if event["kind"] == "reminded":
        kind, to = Cell("was reminded"), ""  # Its `to` is the assigner, who has not been troubled.
    cells = (words.ago(event["at"], now), who, kind, to, words.short(event.get("about", "")))
    subject, facts = event.get("subject", ""), facts_in_words(event)
    if event["kind"] == "turn":
        subject, facts = _turn(event), []
    remarks = [_note(event).text, *facts]
    remarks += [f"Denied: {tool}" for tool in event.get("denied", ())]
    if "log" in event:
        remarks.append(f"Its output: {event['log']}")
    return Row([*cells, subject], [Cell(remark, "dim") for remark in remarks])


def log(sheet: Sheet, result: records.Log, now: int) -> None:
    if "digest" in result:
        _digest(sheet, result["digest"], now)
        return
    rows = [_event_row(each, now) for each in result["events"]]
    sheet.table(("when", "who", "what", "to", "id", "subject"), rows, "No events.")
    if "more" in result:
        sheet.commands("Older: ", [f"{result['more']} --text"])


def resolved(sheet: Sheet, result: records.Resolved, now: int) -> None:
    if "ids" in result:
        sheet.say(f"Resolved {words.ids(result['ids'])}.", "green")
    else:
        how = f"by {result['resolved_by']} {words.ago(result['resolved_at'], now)}"
        sheet.say(f"{words.short(result['id'])} was resolved {how}.", "green")
    for report in result.get("reports", []):
        sheet.remark(report["subject"], "bold")
        sheet.quote(report["body"])
    if "released" in result:
        sheet.say(f"{words.ids(result['released'])} can start now.")


def escalated(sheet: Sheet, result: records.Escalated, now: int) -> None:
    sheet.say(f"Escalated {words.short(result['id'])}: {' -> '.join(result['holders'])}.", "green")
