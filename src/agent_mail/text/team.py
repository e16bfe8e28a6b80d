"""The forms for agents and people."""

from __future__ import annotations

from fnmatch import fnmatchcase

from agent_mail.base import environment, records
from agent_mail.base.text import counted
from agent_mail.person.sheet import Cell, Row, Sheet, toned
from agent_mail.team.states import STATES, WATCH_LOOKS, Look
from agent_mail.text import words, work
from agent_mail.work.obligations import ASKER_LOOKS


def _watch(state: str) -> Cell:
    return toned(state, WATCH_LOOKS[state])


def _status_row(agent: records.Status, now: int) -> Row:
    is_only_paused = "paused" in agent and STATES[agent["state"]].tone == "good"
    state = Look("paused", "warn") if is_only_paused else STATES[agent["state"]]
    cells: list[str | Cell] = [agent["agent"], toned(state.label, state), _watch(agent["watch_state"])]
    cells += [str(number or "") for number in (agent["unread"], agent["owes"], agent["awaits"])]
    cells += [words.ago(agent["last_seen"], now), agent["coordinator"] or ""]
    remarks = [Cell(agent.get("note", ""), "dim")]
    if doing := agent.get("doing"):
        remarks.append(Cell(f"Its turn began {words.ago(doing['since'], now)}, with {doing['cause']}", "dim"))
        if "step" in doing and "steps" not in doing:
            remarks.append(Cell(f"Last step: {doing['step']}", "dim"))
    if "trouble" in agent:
        remarks.append(Cell(agent["trouble"], "red"))
    if "paused" in agent:
        remarks.append(Cell(f"It was paused {words.ago(agent['paused'], now)}.", "yellow"))
    if "until" in agent:
        remarks.append(Cell(f"It goes on at {agent['until']}.", "yellow"))
    if "left" in agent:
        remarks.append(Cell(f"It left {words.ago(agent['left'], now)}.", "yellow"))
    return Row(cells, remarks)


def status(sheet: Sheet, result: list[records.Status], now: int) -> None:
    heads = ("agent", "doing", "watch", "unread", "owes", "awaits", "seen", "reports to")
    sheet.table(heads, [_status_row(agent, now) for agent in result], "No agents.")
    for agent in result:
        if steps := agent.get("doing", {}).get("steps"):
            sheet.heading("Its last steps")
            for step in steps:
                sheet.message("  ", step, "")


def _questions(sheet: Sheet, title: str, questions: list[records.BriefQuestion], total: int) -> None:
    if not questions:
        return
    rows = []
    for each in questions:
        blocks = toned(each["blocks"], ASKER_LOOKS[each["blocks"]])
        parties = (each.get("sender", ""), each.get("recipient", ""))
        cells = (words.short(each["id"]), blocks, words.age(each["age_seconds"]), *parties, each["subject"])
        rows.append(Row(cells, [Cell("It has a reply.", "yellow")] if each.get("replied") else []))
    sheet.heading(title)
    sheet.table(("id", "blocks", "age", "from", "to", "subject"), rows)
    work.say_if_cut(sheet, len(questions), total, "`open` lists the rest.")


def _introduce(sheet: Sheet, result: records.Brief) -> None:
    agent = result["agent"]
    if result.get("known") is False:
        sheet.say(f"This mailbox has never seen {agent}.", "yellow")
    else:
        sheet.say(f"{agent} reports to {result['coordinator'] or 'nobody'}.", "bold")
    if "did_you_mean" in result:
        sheet.say(f"Did you mean {' or '.join(result['did_you_mean'])}?", "yellow")
    sheet.remark(result.get("note", ""), "dim")
    sheet.say(f"It has {counted(result['unread'], 'unread message')}. {WATCH_LOOKS[result['watch_state']].label}")


def brief(sheet: Sheet, result: records.Brief, now: int) -> None:
    _introduce(sheet, result)
    if "paused" in result:
        sheet.say(f"It was paused {words.ago(result['paused'], now)}.", "yellow")
    _questions(sheet, "It owes an answer to", result["owes"], result["owes_total"])
    _questions(sheet, "It has asked, or may resolve as delegate", result["awaits"], result["awaits_total"])
    if tasks := result.get("tasks"):
        sheet.heading("Tasks")
        work.task_table(sheet, tasks, now)
        work.say_if_cut(sheet, len(tasks), result.get("tasks_total", 0), "`tasks` lists the rest.")
    if reports := result["reports"]:
        sheet.heading("Reporting to it")
        sheet.table(("agent", "watch"), [Row([each["agent"], _watch(each["watch_state"])]) for each in reports])
        work.say_if_cut(sheet, len(reports), result.get("reports_total", 0), "`status` lists the rest.")


def left(sheet: Sheet, result: records.Left, now: int) -> None:
    sheet.say(f"{result['agent']} has left.", "green")
    if result["successor"]:
        moved = ", ".join(f"{what}: {number:,}" for what, number in result["moved"].items() if number)
        sheet.say(f"{result['successor']} takes over ({moved or 'nothing was open'}).")
    if result["told"]:
        sheet.say(f"Told {', '.join(result['told'])}.")


def _pause(target: str, exempt: list[str]) -> str:
    who = "all agents" if target == "*" else target
    spared = [each for each in exempt if fnmatchcase(each, target)]
    return f"{who} except {', '.join(spared)}" if spared else who


def paused(sheet: Sheet, result: records.Paused, now: int) -> None:
    pauses = "; ".join(_pause(target, result["exempt"]) for target in result["paused"])
    if "resumed" in result:
        sheet.say(f"{result['resumed']} may work.", "green")
        sheet.say(f"Still paused: {pauses}.", "yellow")
    elif pauses:
        sheet.say(f"Paused: {pauses}.", "yellow")
    else:
        sheet.say("No agent is paused.", "green")
    if ended := result.get("ended_turns"):
        sheet.say(f"It ended the turns of {', '.join(ended)}.")
    if result["changed"]:
        sheet.say(f"This call changed {', '.join(result['changed'])}.")
    if pauses:
        sheet.commands("To resume everyone: ", [environment.command("pause --off")])


def phone(sheet: Sheet, result: records.Phone, now: int) -> None:
    if not result["phone"]:
        sheet.say(f"{result['person']} has no phone.")
        return
    typed = "Typed answers are taken." if result["typed_answers"] else "Typed answers are not taken."
    sheet.say(f"Alerts for {result['person']} go to a phone. {typed}", "green")
    if "url" in result:
        sheet.commands("Subscribe to this topic in the ntfy app: ", [result["url"]])
