"""What `doctor` says of the open questions and tasks."""

from __future__ import annotations

from collections import Counter

from agent_mail.core.session import Session
from agent_mail.core.state import visibility
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import needs, notices, questions
from agent_mail.model.ladder import Standing
from agent_mail.model.records import Finding
from agent_mail.model.steps import Step
from agent_mail.model.text import counted


def _deserted(session: Session, today: Obligations, work: list[Standing]) -> list[Finding]:
    fix = f"Their mail and their work are still there. {session.word(Step('status'))} shows who has gone."
    found = needs.of_deserted_work(session, today, work, None)
    return [{"code": "work_stalled", "message": f"{need.why}.", "fix": fix} for need in found]


def _stalled(session: Session, today: Obligations, work: list[Standing]) -> list[Finding]:
    stalled = [each for each in work if (trouble := today.trouble(each)) and trouble.is_stall]
    if not stalled:
        return []
    first = stalled[0]
    message = f"{first.obligation.id[:8]}: {questions.plight(today, first)}."
    if len(stalled) > 1:
        message += f" {counted(len(stalled) - 1, 'more has', 'more have')} stalled."
    fix = f"Look at that agent. {session.word(Step('tasks'))} gives each cause."
    return [{"code": "work_stalled", "message": message, "fix": fix}]


def _unalerted(session: Session, work: list[Standing], now: int) -> list[Finding]:
    found: list[Finding] = []
    for person, count in Counter(climb.person for climb in work).items():
        if deaf := notices.about_person(session, person, now):
            some_work = counted(count, "open question or task", "open questions or tasks")
            message = f"{some_work} would end at {person}, whom nothing alerts."
            fix = f"Run {session.word(Step('phone', person, 'URL'))}, or set AGENT_MAIL_NOTIFY."
            if deaf[0].get("needs_watch"):
                fix = "Start an agent, a watch or a dashboard. Any of them pushes to the phone."
            found.append({"code": "person_unreachable", "message": message, "fix": fix})
    return found


def _paused(session: Session, today: Obligations) -> list[Finding]:
    """A pause stops every alarm, so a forgotten one must show."""
    if not (targets := today.pauses.targets()):
        return []
    verb = "is" if len(targets) == 1 else "are"
    who = "Every agent is" if "*" in targets else f"{notices.some(targets)} {verb}"
    message = f"{who} paused, so that work neither moves nor comes back."
    return [{"code": "paused", "message": message, "fix": session.word(Step("pause", off=True))}]


def of_open_work(session: Session, now: int) -> tuple[list[Finding], list[Finding]]:
    """What has stalled, and as warnings, a pause and what would reach a person unnoticed."""
    today = Obligations(session, now)
    work = [each for each in today.open("both") if visibility.sees_obligation(session, each)]
    attended = [each for each in work if not needs.gone_from(today, each)]
    stalled = _deserted(session, today, work) + _stalled(session, today, attended)
    return stalled, _paused(session, today) + _unalerted(session, work, now)
