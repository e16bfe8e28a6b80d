"""The answer to `status`: the digest of the last day, in a few lines."""

from __future__ import annotations

from agent_mail.core.operations.log import digest_of
from agent_mail.core.session import Session
from agent_mail.core.views import notices
from agent_mail.model import times
from agent_mail.model.records import Digest, Need
from agent_mail.model.text import one_line, usage
from agent_mail.store import messages, tasks
from agent_mail.store.pauses import Pauses

_ROWS = 4
_SUBJECT = 40


def _need(session: Session, need: Need) -> str:
    if need["kind"] == "agent":
        return need["why"]
    short_id = messages.short_id(session.db, need["id"])
    return f"[{short_id}] {one_line(need['why'], 100)}: {one_line(need['subject'], _SUBJECT)}"


def _last_day(digest: Digest) -> str:
    counts = {
        "finished": digest["finished_total"],
        "decided": digest["decided_total"],
        "stalled": digest["stalled_total"],
        "restarted": digest["restarted_total"],
    }
    parts = [f"{count} {word}" for word, count in counts.items() if count]
    if digest["waited_seconds"]:
        parts.append(f"{times.span(digest['waited_seconds'] * times.SECOND)} halted")
    if spent := digest.get("spent"):
        parts.append(f"turns: {spent['turns']} ({spent['failed']} failed)")
        parts += usage(spent.get("tokens"), spent.get("cost"))
    return f"Last 24 hours: {', '.join(parts) or 'nothing finished'}."


def status(session: Session, person: str) -> str:
    with session.reading() as now:
        digest = digest_of(session, now, now - times.DAY, person, limit=_ROWS)
        total = digest["needs_you_total"]
        lines = [f"Needs you: {total or 'nothing'}.", *(_need(session, need) for need in digest["needs_you"])]
        if total > _ROWS:
            lines.append(f"And {total - _ROWS} more.")
        lines.append(f"Open tasks: {len(tasks.open_now(session.db, now))}.")
        if paused := Pauses(session.db).targets():
            lines.append(f"Paused: {'everyone' if '*' in paused else notices.some(paused)}.")
    lines.append(_last_day(digest))
    lines += [f"Done: {one_line(event.get('subject', ''), _SUBJECT)}" for event in digest["finished"]]
    return "\n".join(lines)
