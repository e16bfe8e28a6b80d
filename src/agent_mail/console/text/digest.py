"""The form for `log --digest`: the morning on one screen."""

from __future__ import annotations

from collections.abc import Callable

from agent_mail import environment
from agent_mail.console.text import words
from agent_mail.console.text.page import Cell, Page, Row
from agent_mail.model import records as r
from agent_mail.model.text import counted, usage

_RESTARTS = {"started": "began a new conversation", "reopened": "sent back", "moved": "moved"}


def _title(name: str, shown: int, total: int) -> str:
    return f"{name} ({total:,})" if shown == total else f"{name} ({shown:,} of {total:,}; raise --limit for more)"


def _needs(page: Page, needs: list[r.Need], total: int, now: int) -> None:
    if not needs:
        page.say("Nothing needs you.", "green")
        return
    page.heading(_title("Needs you", len(needs), total))
    for need, following in zip(needs, [*needs[1:], None], strict=True):
        # Of the others, `why` tells how long.
        age = f" ({words.ago(need['since'], now)})" if need["kind"] in ("mail", "agent") else ""
        subject = f'"{need["subject"]}": ' if need["subject"] else ""
        page.say(f"{subject}{need['why']}{age}", "yellow", label="  * ")
        page.remark("  ".join(words.numbered(need.get("choices", []))), indent=4)
        if following is None or following.get("next") != need.get("next"):  # One command fetches all the mail.
            page.commands("    ", [f"{command} --text" for command in need.get("next", [])])


def _told(event: r.Event) -> list[str | Cell]:
    return [event.get("subject", ""), Cell(" ".join(event.get("note", "").split()), "dim")]


def _finished(event: r.Event) -> list[str | Cell]:
    state = Cell("accepted", "green") if event.get("state") == "resolved" else Cell("to review", "yellow")
    return [state, *_told(event)]


def _restarted(event: r.Event) -> list[str | Cell]:
    what = _RESTARTS.get(event["kind"], event["kind"])
    return [f"{what}: {event['subject']}" if "subject" in event else what]


def _stalled(event: r.Event) -> list[str | Cell]:
    if event.get("over"):
        return [Cell("over", "green"), event.get("subject", ""), Cell(f"Then: {event.get('note', '')}", "dim")]
    return [Cell("still", "red"), *_told(event)]


def _failed(event: r.Event) -> list[str | Cell]:
    return [Cell(words.outcome(event), "red"), Cell(event.get("note", ""), "dim")]


def _events(
    page: Page, name: str, events: list[r.Event], total: int, cells: Callable[[r.Event], list[str | Cell]], now: int
) -> None:
    if not events:
        return
    rows = []
    for event in events:
        who = words.author(event["agent"], event.get("via"))
        rows.append(Row([f"  {words.ago(event['at'], now)}", who, *cells(event)]))
    page.say(_title(name, len(events), total), "bold")
    page.table((), rows)


def _costs(page: Page, digest: r.Digest, now: int) -> None:
    if digest["waited"]:
        longest = ", ".join(f"{agent} {words.age(seconds)}" for agent, seconds in digest["waited"].items())
        page.say(f"{words.age(digest['waited_seconds'])} ({longest})", "bold", label="Halted on questions: ")
    if spent := digest.get("spent"):
        amounts = [counted(spent["turns"], "turn")]
        if spent["failed"]:
            amounts[0] += f" ({spent['failed']:,} failed)"
        amounts += usage(spent.get("tokens"), spent.get("cost"))
        page.say(", ".join(amounts), "bold", label="Spent by run: ")
        if denied := spent.get("denied"):
            page.say(_title("Denied to turns", len(denied), spent["denied_total"]), "bold")
            for each in denied:
                page.remark(each)
        failures = spent.get("last_failures", [])
        _events(
            page,
            "Each agent's last failed turn",
            failures,
            spent.get("last_failures_total", len(failures)),
            _failed,
            now,
        )


def morning(page: Page, digest: r.Digest, now: int) -> None:
    if paused := digest.get("paused"):
        who = "Everyone" if "*" in paused else ", ".join(paused)
        page.say(f"{who}. To go on: {environment.command('pause --off')}", "yellow", label="Paused: ")
    _needs(page, digest["needs_you"], digest["needs_you_total"], now)
    page.gap()
    page.say(f"From {words.ago(digest['since'], now)} until now:", "dim")
    _events(page, "Finished", digest["finished"], digest["finished_total"], _finished, now)
    _events(page, "Decided", digest["decided"], digest["decided_total"], _told, now)
    _events(page, "Stalled", digest["stalled"], digest["stalled_total"], _stalled, now)
    _events(page, "Restarted or moved", digest["restarted"], digest["restarted_total"], _restarted, now)
    if not (digest["finished"] or digest["decided"] or digest["stalled"] or digest["restarted"]):
        page.say("Nothing was finished, decided, stalled or restarted.")
    _costs(page, digest, now)
