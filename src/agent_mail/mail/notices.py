"""Facts that a receipt reports about mail that was sent all the same. They say who will really hear it."""

from __future__ import annotations

import os

from agent_mail.base import names, times
from agent_mail.base.db import Database
from agent_mail.base.session import Session, Step
from agent_mail.team import agents, states
from agent_mail.team.agents import Pauses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Notice
    from agent_mail.team.agents import RosterRow

_IDLE = 3 * times.DAY
_BACKLOG = times.HOUR
_NAMED = 5
_OLDEST_UNREAD = """SELECT CAST(created AS TEXT) FROM messages m INDEXED BY unread_mail
    WHERE recipient = ? AND read_at IS NULL AND recipient <> '*' AND sender <> recipient
    AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND quiet) ORDER BY rowid LIMIT 1"""


def notice(code: str, message: str) -> Notice:
    return {"code": code, "message": message}


def some(found: list[str], total: int | None = None) -> str:
    """The first few, and how many more there are. `total` counts those that were left out already."""
    named = found[:_NAMED]
    more = (total or len(found)) - len(named)
    return f"{', '.join(named)} and {more} more" if more else ", ".join(named)


def meant(db: Database, typed: str, caller: str | None = None, slips_only: bool = False) -> list[str]:
    """The identities that `typed` may be a slip for; none if it has ever acted itself."""
    if agents.get(db, typed).get("active"):
        return []
    return names.near(typed, agents.active(db), caller, slips_only)


def about_name(db: Database, typed: str | None, caller: str) -> list[Notice]:
    if not typed or not (alike := meant(db, typed, caller)):
        return []
    message = f"{typed} has never sent, read, watched or joined. Did you mean {alike[0]}?"
    return [{**notice("unknown_recipient", message), "did_you_mean": alike[0]}]


def about_stranger(db: Database, assignee: str, caller: str) -> list[Notice]:
    """Mail may wait for an agent that starts later, but whoever assigns expects work. `about_name` covers a slip."""
    if names.is_person(assignee) or agents.get(db, assignee).get("active") or meant(db, assignee, caller):
        return []
    message = f"{assignee} has never sent, read, watched or joined. The task waits until an agent of that name starts."
    return [notice("unknown_recipient", message)]


def _silence(session: Session, agent: str, facts: RosterRow, now: int) -> int:
    """How long ago it last acted, if that is long; else 0."""
    if names.is_person(agent) or now - facts["seen"] <= _IDLE:
        return 0
    last_beat = session.watches(agent, now).describe()["last_seen"]
    acts = [times.parse(at) or 0 for at in (facts["joined_at"], last_beat, *agents.last_acts(session.db, agent))]
    last = max(facts["seen"], *acts)
    return now - last if last and now - last > _IDLE else 0


def _about_absence(session: Session, recipient: str, facts: RosterRow, now: int) -> Notice | None:
    """That an agent which has been here is no longer, by the oldest sign of that."""
    if silence := _silence(session, recipient, facts, now):
        unread, _ = agents.counts(session.db, recipient)
        message = f"{recipient} was last seen {times.span(silence)} ago, and had {unread} unread."
        return notice("recipient_idle", message)
    watches = session.watches(recipient, now)
    if watches.state == "stale":
        return notice("recipient_stale", f"The watch of {recipient} was killed, so this will not wake it.")
    verdict = states.verdict(session, recipient, now, watches)
    if verdict.is_gone:
        since = times.span(now - verdict.since)
        return notice("recipient_gone", f"{recipient} has been gone for {since}. This waits until it starts again.")
    return None


def _about_backlog(db: Database, recipient: str, now: int) -> list[Notice]:
    sent_at = times.parse(db.value(_OLDEST_UNREAD, (recipient,)))
    if not sent_at or now - sent_at < _BACKLOG:
        return []
    unread, _ = agents.counts(db, recipient)
    return [notice("recipient_behind", f"{recipient} has {unread} unread, the oldest for {times.span(now - sent_at)}.")]


def _about_one(session: Session, sender: str, recipient: str, pauses: Pauses, now: int) -> list[Notice]:
    facts = agents.get(session.db, recipient)
    if recipient == sender:
        return [notice("sent_to_self", "No inbox shows an agent its own mail, so nobody will read this.")]
    if facts.get("left_at"):
        instead = f" Its successor is {facts['successor']}." if facts["successor"] else ""
        return [notice("recipient_left", f"{recipient} has left, and reads this only if it joins again.{instead}")]
    if doubt := about_name(session.db, recipient, sender):
        return doubt
    if pauses.since(recipient) is not None:
        is_heard = names.is_person(sender) and not states.true_author(session, sender)
        outcome = "A person's mail still wakes it." if is_heard else "This waits until it is resumed."
        state = "is paused" if facts.get("active") else "has never acted, and is paused"
        return [notice("recipient_paused", f"{recipient} {state}. {outcome}")]
    if facts.get("active") and (absence := _about_absence(session, recipient, facts, now)):
        return [absence]
    if facts.get("unread") and not names.is_person(recipient):
        return _about_backlog(session.db, recipient, now)
    return []


def _other_projects(db: Database, sender: str) -> list[Notice]:
    own = names.project_of(sender)
    others = sorted({names.project_of(agent) for agent in agents.active(db)} - {own, "human"})
    if not others or own == "human":
        return []
    return [notice("other_projects", f"'*' also reached the projects {some(others)}. For yours alone, use '{own}:*'.")]


def about_recipients(session: Session, sender: str, recipients: list[str], is_team: bool, now: int) -> list[Notice]:
    """For a whole team, or past a few, those of one kind are counted in one notice."""
    if recipients == ["*"]:
        return _other_projects(session.db, sender)
    pauses = Pauses(session.db)
    if len(recipients) == 1:
        return _about_one(session, sender, recipients[0], pauses, now)
    by_code: dict[str, dict[str, Notice]] = {}
    for recipient in recipients:
        for fact in _about_one(session, sender, recipient, pauses, now):
            by_code.setdefault(fact["code"], {})[recipient] = fact
    summaries = {
        "recipient_idle": f"have been silent for days. To retire one: {session.word(Step('leave', 'AGENT'))}",
        "recipient_stale": "have a killed watch, so this will not wake them.",
        "recipient_left": "have left.",
        "recipient_gone": "have no conversation any more, so nothing reads this until they start again.",
        "recipient_behind": "have left mail unread for an hour or more.",
        "recipient_paused": "are paused, so this waits until they are resumed.",
        "unknown_recipient": "have never acted, and are named much like another agent.",
    }
    found = []
    for code, facts in by_code.items():
        is_of_team = is_team and code in ("recipient_idle", "recipient_paused")
        if len(facts) > _NAMED or (is_of_team and len(facts) > 1):
            who = f"{len(facts)} of {len(recipients)} recipients ({some(list(facts))})"
            found.append(notice(code, f"{who} {summaries[code]}"))
        else:
            found += facts.values()
    return found


def about_path(session: Session) -> list[Notice]:
    """A path with `~` or with no root names another file from each folder."""
    spelled = session.caller["spelled"]
    if not spelled or os.path.isabs(spelled):
        return []
    why = "`~` is not expanded" if spelled.startswith("~") else "it is relative to the working folder"
    fix = "Agents in other folders get another mailbox. Give an absolute path."
    return [notice("mailbox_path", f"AGENT_MAIL_DB={spelled} is {session.path}: {why}. {fix}")]
