"""The commands for tasks, questions and an agent's place in the team."""

from __future__ import annotations

from agent_mail.console.contract import Arg, Command
from agent_mail.console.table.shared import (
    CONTENT,
    FROM,
    ID,
    NOTE,
    RECEIPT,
    RECEIPT_SOMETIMES,
    THEN_WAIT,
    YOU,
)
from agent_mail.model.limits import REPORTED

_BRIEF = "agent coordinator watch_state unread unacked owes owes_total awaits awaits_total reports next"
_BRIEF_SOMETIMES = {
    "ack_needed": "False if you use `receive` or hooks, so that `unacked` counts nothing that is left to do.",
    "reports_total": "When not all direct reports are listed; those not armed come first.",
    "note": "What `join --note` stored.",
    "tasks": "Your open tasks, given and taken.",
    "tasks_total": "With tasks.",
    "notices": "mailbox_path; from `join` also unknown_recipient, hooks_identity and name_held.",
    "paused": "Since when you have been paused.",
    "known": "False for an identity that the mailbox has never seen.",
    "did_you_mean": "With known: identities spelled almost alike.",
}

COMMANDS = {
    "assign": Command(
        "posting.assign",
        "Hand out a task. It comes back until you resolve it.",
        "It is delivered as mail. An offered task knocks on its assignee; one that is overdue, blocked, declined, "
        "done or has stalled knocks on you.",
        (
            FROM,
            Arg(
                "--to",
                "recipients",
                "AGENT",
                "One assignee, or 'project:*' to offer it to the first who takes it.",
                many=True,
            ),
            Arg("--subject", "line", "TEXT", "Required for a new task."),
            *CONTENT,
            Arg("--after", "id", "ID", "Delivers it once that task is done, with its report. Repeats.", many=True),
            Arg(
                "--after-resolved",
                "id",
                "ID",
                "Delivers it only once that task has been accepted with `resolve`. Repeats.",
                many=True,
            ),
            Arg("--due", "duration", "45m", "How long from now until it is overdue: 90s, 45m, 2h, 3d."),
            Arg(
                "--path",
                "key",
                "GLOB",
                "Files that it touches. An overlap gives a notice. Repeats.",
                many=True,
                dest="paths",
            ),
            Arg("--reopen", "id", "ID", "Sends that task back to its assignee, with --body as the remark."),
            Arg("--move", "id", "ID", "Hands that task to --to, with its thread."),
            *THEN_WAIT,
        ),
        f"{RECEIPT} state",
        ("assign --from web:lead --to web:api --subject 'Add paging' --due 45m",),
        sometimes=RECEIPT_SOMETIMES,
        exclusive=(("--body", "--body-file"),),
        mutating=True,
        terse=True,
        untyped=("repository",),
    ),
    "report": Command(
        "posting.report",
        "Say where your task stands.",
        "Only the assignee can. `working` takes it, and is quiet; the other states wake the assigner.",
        (
            YOU,
            ID,
            Arg("--state", "choice", "STATE", f"One of {', '.join(REPORTED)}.", required=True, choices=REPORTED),
            Arg("--on", "id", "ID", "With blocked: the question or task that it waits for."),
            *CONTENT,
            *THEN_WAIT,
        ),
        f"{RECEIPT} task state",
        ("report web:api ID --state done --body Merged",),
        sometimes=RECEIPT_SOMETIMES,
        exclusive=(("--body", "--body-file"),),
        mutating=True,
        terse=True,
    ),
    "resolve": Command(
        "plain.resolve",
        "Close your answered question or finished task.",
        "For the asker, its delegate, and a person whom it has reached. Final, and safe to repeat.",
        (
            YOU,
            Arg(
                "id",
                "id",
                "one or more",
                "Ids or unique prefixes; all or nothing.",
                required=True,
                many=True,
                becomes=("ids",),
            ),
            NOTE,
        ),
        "id state resolved_by resolved_at",
        ("resolve web:api ID",),
        sometimes={"ids": "When several were given."},
        mutating=True,
    ),
    "escalate": Command(
        "plain.escalate",
        "Pass a question up to the next coordinator now.",
        "For the asker, its delegate and the highest agent that it has reached. An agent that passes it on gets no "
        "more reminders, but still owes an answer. An agent that it has climbed past can stop its reminders this way.",
        (YOU, ID, NOTE),
        "id state holders",
        ("escalate web:lead ID",),
        sometimes={"notices": "person_unreachable."},
        mutating=True,
    ),
    "join": Command(
        "plain.join",
        "Optional: say whom you report to. Prints brief.",
        "Repeatable, and a lead may run it for a worker. The first join sets aside broadcasts more "
        "than a day old. Inside a harness it also tells the hooks who you are.",
        (
            YOU,
            Arg("--coordinator", "identity", "your lead", "Whom the agent reports to. Cycles are refused."),
            Arg("--no-coordinator", "switch", "report to nobody"),
            Arg("--note", "line", "your role", "Your role and where you are. `brief` and `status` show it."),
            Arg(
                "--take-over", "switch", "take a held name", "Takes the name from the live conversation that holds it."
            ),
        ),
        _BRIEF,
        ("join web:api --coordinator web:lead",),
        sometimes=_BRIEF_SOMETIMES,
        exclusive=(("--coordinator", "--no-coordinator"),),
        mutating=True,
        untyped=("repository", "worktree"),
    ),
    "leave": Command(
        "plain.leave",
        "Retire a name, and pass on its work.",
        "It drops out of 'project:*' and the dashboards. With no successor, those who wait on it are told, and "
        "questions climb past it. A `join` brings it back.",
        (YOU, Arg("--successor", "identity", "AGENT", "Gets its unread mail, tasks, questions owed and reports.")),
        "agent successor moved told",
        ("leave web:api --successor web:lead",),
        mutating=True,
        terse=True,
    ),
    "brief": Command(
        "plain.brief",
        "Where you stand. Run it after a restart or compaction.",
        "Changes nothing. Lists the most pressing few questions, with totals.",
        (YOU,),
        _BRIEF,
        ("brief web:lead",),
        sometimes=_BRIEF_SOMETIMES,
        untyped=("hook_watches",),
    ),
    "describe": Command(
        "describe.run",
        "This manual, or one command in full.",
        "Creates and changes nothing. A storage value that cannot be learnt is null.",
        (
            Arg("command", "name", "optional", "Prints this command alone, under its name."),
            Arg("--short", "switch", "the loop alone", "All that an agent needs to work in a team, in 2,500 bytes."),
        ),
        "name description usage storage agent_identity content_routing invariants commands",
        ("describe send", "describe"),
        exclusive=(("command", "--short"),),
    ),
}
