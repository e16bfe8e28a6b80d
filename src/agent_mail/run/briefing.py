"""What an agent is told of its part in a job: where it works, who merges, and what `done` sets off."""

from __future__ import annotations

from agent_mail.base.records import Notice
from agent_mail.mail.notices import notice, some
from agent_mail.run import git
from agent_mail.run.team_file import Options


def _part_in_job(options: Options, agent: str, is_job: bool) -> str:
    lines, check = [], options.check
    others = [each for each in options.profiles if each.agent != agent]
    team = [f"{each.agent} ({each.note})" if each.note else each.agent for each in others]
    if options.worktrees:
        checks = f" if `{check}` passes" if check else ""
        lines += [
            "You work in a git worktree of your own, which holds all that has landed in this job.",
            "Edit files there, and run no git command that writes.",
            f"When you report done and end your turn, agent-mail commits your edits to the job's branch{checks}.",
            "A conflict or a failure comes back to you.",
        ]
    elif check and is_job:
        lines.append(f"When you report done and end your turn, agent-mail runs `{check}`. A failure comes back.")
    if check:
        lines.append(f"You may run `{check}` yourself: exactly so, with nothing else on the line.")
    if is_job and team:
        lines += [
            f"Your team is {', '.join(team)}. A task that you assign is a part of this job.",
            "End your turn to wait for the reports, and report the job done after its parts, which accepts them.",
        ]
        if options.worktrees:
            lines.append("A part starts from what has landed, without your own edits. Use --after if it needs another.")
    return " ".join(lines)


def of_task(options: Options, agent: str, is_job: bool, base_failure: str) -> list[Notice]:
    part = _part_in_job(options, agent, is_job)
    found = [notice("your_part", part)] if part else []
    if base_failure and is_job:
        message = f"The check fails already where this job begins, and the job must end green: {base_failure}"
        found.append(notice("red_base", message))
    return found


def of_place(place: git.TurnFolder) -> list[Notice]:
    found = []
    if place.conflicts:
        message = f"Your edits conflict with work that has landed, in: {some(place.conflicts)}. {git.HOW_TO_RESOLVE}"
        found.append(notice("conflicts", message))
    if place.unprepared:
        found.append(notice("unprepared", f"With your edits, the worktree cannot be prepared: {place.unprepared}"))
    return found
