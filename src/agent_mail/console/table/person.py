"""The commands for setting up a team and looking on."""

from __future__ import annotations

from agent_mail.console.contract import Arg, Command
from agent_mail.console.table.shared import (
    MESSAGE,
    ONE_HARNESS,
    fields,
    limit,
)
from agent_mail.harness import HARNESSES
from agent_mail.model.limits import TASK_STATES

_STATUS = "agent unread unacked watching last_seen watch_state released_at coordinator owes awaits activity"
_ENTRY = (
    "id sender recipient subject blocks default_action delegate created age_seconds returns holders replied next_return"
)
_HEADLESS = ("claude", "codex", "gemini", "copilot", "opencode", "pi")

COMMANDS = {
    "setup": Command(
        "setup.run",
        "Install hooks that keep agents reachable.",
        "Keeps everything else in the settings file, and changes nothing on a second run.",
        (
            Arg(
                "harness",
                "choice",
                "optional",
                f"{ONE_HARNESS} Naming one sets up this folder. Naming several, or none for all that are "
                "installed, sets up every worktree.",
                many=True,
                choices=tuple(HARNESSES),
            ),
            Arg("--user", "switch", "all projects", "Writes the user's settings, not this folder's."),
            Arg("--dry-run", "switch", "preview"),
            Arg("--remove", "switch", "uninstall"),
            Arg("--no-permissions", "switch", "allow nothing", "Adds no rule that allows the everyday mail commands."),
        ),
        "harness path changed steps",
        ("setup claude", "setup codex --dry-run"),
        notes={"harness": "Unless exactly one is named, it prints `harnesses`, one such result each, and `steps`."},
        sometimes={
            "allowed": "The commands that now run without a prompt.",
            "files": "Every file that it manages, when there are several.",
            "written": "The files that it wrote, or in a preview would write.",
            "deleted": "The files that it deleted because nothing else was in them, or in a preview would delete.",
            "dry_run": "True in a preview.",
            "would_change": "In a preview: whether the file would change.",
            "hooks": "In a preview: the entries that it would write.",
        },
        mutating=True,
    ),
    "run": Command(
        "run.run",
        "Start an agent's turn when mail comes.",
        "It stays in the foreground, and prints for a person. An idle agent has no process: each turn is one headless "
        "run of its harness, which continues the same conversation.",
        (
            Arg(
                "agent",
                "identities",
                "names",
                "The agents. Further ones report to the first, unless they have a coordinator.",
                required=True,
                many=True,
            ),
            Arg(
                "--harness",
                "choice",
                "what runs them",
                f"One of {', '.join(_HEADLESS)}. Without it, the words after `--` are a program.",
                choices=_HEADLESS,
            ),
            Arg("--worktrees", "switch", "one each", "Gives each further agent a git worktree and a branch."),
            Arg(
                "--task",
                "body",
                "TEXT",
                "Assigns this from human:operator to the first agent, once. `run` ends when it is reported done, or "
                "with status 1 if it is declined.",
            ),
            Arg("--max-turns", "count", "N", "The most turns of each agent in an hour.", default=60),
            Arg("--turn-timeout", "duration", "45m", "A longer turn is ended, and has failed.", default="1h"),
            Arg(
                "--budget",
                "number",
                "USD",
                "No turn starts once the agents together have cost this much. The harness must report its cost.",
                bounds=(0, 1_000_000),
            ),
            Arg(
                "words",
                "words",
                "after --",
                "After `--`: the harness's further flags, or a program, which gets each delivery as JSON on stdin.",
                many=True,
            ),
        ),
        "",
        (
            "run web:lead web:api --harness claude --worktrees --task 'Add refunds' -- --permission-mode acceptEdits",
            "run ci:tests -- ./run-tests.sh",
        ),
        mutating=True,
        terse=True,
    ),
    "doctor": Command(
        "doctor.run",
        "Check the mailbox, the clock, alerts and hooks.",
        "Changes nothing, and exits 1 if anything is wrong, other than stalled work or hooks that are missing or not "
        "yet listening. Each finding has its fix.",
        (
            Arg(
                "--repair", "switch", "mend it", "Keeps a copy, rebuilds all derived data, and salvages a damaged file."
            ),
            Arg(
                "--allow", "patterns", "NAME", "The names for the `authorized_keys` line. Repeats.", many=True, own=True
            ),
        ),
        "ok path findings",
        ("doctor",),
        sometimes={
            "remote": "The value of AGENT_MAIL_REMOTE.",
            "hooks": "From the command line: the harnesses that have our hooks in this folder.",
            "authorized_keys": "On the mailbox's own machine: the line that limits an ssh key to some names. "
            "`--text` shows it only with --allow.",
            "warnings": "A pause, or open work that would alert nobody, each with its fix. They leave ok true.",
            "copies": "The copies that upgrades have saved.",
            "kept": "After a repair: the copy.",
            "repaired": "After a repair: the codes of the findings that it mended.",
            "salvaged": "After a repair of a damaged file: how many messages could be read.",
        },
        terse=True,
    ),
    "view": Command(
        "view.run",
        "A person's live inbox, not JSON.",
        "Who is stuck, on whom, and for how long. Looking marks nothing read.",
        (
            Arg(
                "--as",
                "person",
                "human:NAME",
                "The person who answers and resolves. By default human:operator.",
                default="human:operator",
                dest="person",
            ),
            Arg("--project", "project", "only this project"),
            Arg("--once", "switch", "one frame", "Prints one frame, as does a stdout that is not a terminal."),
            Arg("--ascii", "switch", "ASCII only"),
            Arg(
                "--web",
                "switch",
                "in a browser",
                "Serves one live page until stopped, and prints its address, which is new each time. "
                "On a terminal it opens the browser.",
            ),
            Arg("--port", "port", "N", "With --web: the port on 127.0.0.1. By default that of the last run."),
            Arg(
                "--keep-secret",
                "switch",
                "keep the address",
                "With --web: the same address at each start, for a proxy or a machine of your own.",
            ),
            Arg("--new-secret", "switch", "change the address", "With --web: replaces the address that is kept."),
            Arg(
                "--allow-host",
                "name",
                "NAME",
                "With --web: a proxy's host name that the page also answers to. Repeats.",
                many=True,
            ),
        ),
        "",
        ("view --once",),
        exclusive=(("--web", "--once"), ("--web", "--ascii")),
    ),
    "status": Command(
        "plain.status",
        "Array of agents. Only watch_state armed can be woken.",
        "Every identity that has sent, been addressed, watched or joined, sorted by name.",
        (
            Arg("--agent", "filter", "one agent", "Only this agent. An unknown one gives []."),
            Arg("--project", "project", "only this project"),
            fields(f"{_STATUS} note left trouble paused"),
        ),
        _STATUS,
        ("status", "status --project web --fields agent,watch_state"),
        sometimes={
            "note": "What `join --note` stored.",
            "left": "When it left.",
            "trouble": "Why work that it holds lies still.",
            "paused": "Since when it has been paused.",
        },
        notes={
            "activity": "busy in a turn, idle, waiting_on_person or gone; null where no hook or watch can tell.",
            "watching": "True while the newest heartbeat is at most 60 s old, armed or not.",
            "last_seen": "The newest heartbeat.",
            "watch_state": "armed: blocked in watch now. released: its watch returned. "
            "stale: its watch was killed. never: it has not watched.",
            "released_at": "Its last clean exit; null while armed.",
        },
    ),
    "open": Command(
        "plain.open",
        "Open questions, worst first.",
        "Changes nothing. With an agent it prints agent, owes, owes_total, awaits and awaits_total "
        "instead. AGENT_MAIL_ID does not narrow it.",
        (
            Arg("agent", "identity", "optional: its owes, awaits", "Only what this agent owes and awaits."),
            limit(50),
            fields(f"{_ENTRY} choices turn deadlock alert_failed trouble via paused"),
        ),
        "open total",
        ("open", "open web:lead"),
        notes={
            "open": "When they apply also choices, turn (after a counter-question), deadlock, alert_failed, "
            "trouble (why it lies still), via (the agent that asked under a person's name) and paused.",
            "holders": "Those whom it has reached, in order.",
            "replied": "True while the newest reply is from one of the holders.",
            "next_return": "When the next reminder is due; null if none is.",
        },
        item_fields=_ENTRY,
    ),
    "tasks": Command(
        "plain.tasks",
        "Open tasks, most pressing first.",
        "Changes nothing.",
        (
            Arg("agent", "identity", "optional", "Only those that this agent gave or was given."),
            Arg("--project", "project", "only this project"),
            Arg("--state", "choice", "STATE", f"One of {', '.join(TASK_STATES)}.", choices=TASK_STATES),
            Arg("--path", "key", "FILE", "Only those that touch this file."),
            Arg("--all", "switch", "closed ones too"),
            limit(20),
        ),
        "tasks total",
        ("tasks web:lead",),
        notes={
            "tasks": "When they apply also due, trouble (why it lies still), after, after_resolved, on, paths, "
            "author (who wrote it, if its assigner inherited it), "
            "via (the agent that assigned it under a person's name) and paused."
        },
        item_fields="id subject assignee state assigner age_seconds",
        terse=True,
    ),
    "log": Command(
        "plain.log",
        "What happened, newest first.",
        "Lists the events of questions, tasks, the team and its conversations. Changes nothing.",
        (
            Arg("--since", "time", "date, or 12h", "Only events since a date, an ISO time, or an age such as 12h."),
            Arg("--agent", "filter", "one agent", "Only what this agent did, or what was addressed to it."),
            Arg("--project", "project", "only this project"),
            Arg("--about", "id", "ID", "Only the history of this question or task."),
            Arg("--limit", "count", "default 50", "At most this many; 50 by default."),
            Arg("--before", "instant", "from `more`", "Only events before this point. `more` gives it."),
            Arg(
                "--digest",
                "switch",
                "one summary",
                "Sums up the last day, or the time from --since, with 5 rows in each list unless --limit is given.",
            ),
        ),
        "events",
        ("log --since 12h", "log --about ID"),
        sometimes={
            "more": "The command that lists the older events.",
            "digest": "With --digest, in place of the events: since; needs_you (all that needs a person now, each with "
            "`next`), finished, decided, stalled and restarted, each with its _total; waited and waited_seconds "
            "(time spent halted on questions); and spent (by `run`, with last_failures).",
        },
        notes={
            "events": "When they apply also to, about, subject, note, state and via. A turn of `run` has outcome, "
            "seconds, tokens and cost. In the digest, `over` says whether a stall has ended."
        },
        item_fields="at kind agent",
        terse=True,
    ),
    "search": Command(
        "plain.search",
        "Array of matching mail, newest first.",
        "Marks nothing. Long bodies are cut to an excerpt unless --fields names body. "
        "`--from` yourself is your sent folder.",
        (
            Arg(
                "text",
                "line",
                "words",
                "Words that must all occur, in any case, in the subject or body.",
                many=True,
                becomes=("words",),
            ),
            Arg("--from", "identity", "only this sender", dest="sender"),
            Arg("--to", "recipient", "only this recipient", becomes=("recipient",)),
            Arg(
                "--since",
                "time",
                "date, or 2h, 3d",
                "Only mail since a date, an ISO time, or an age in s, m, h, d or w.",
            ),
            limit(20),
            fields(f"{MESSAGE} via meant_for"),
        ),
        MESSAGE,
        ("search paging", "search --from web:lead --since 2h"),
        sometimes={
            "via": "The agent that wrote it under a person's name.",
            "meant_for": "To whom it was written, if another has inherited it.",
        },
        untyped=("whole",),
    ),
    "pause": Command(
        "plain.pause",
        "For a person: stop agents at a safe point, or resume them.",
        "A paused agent is told once. After that only a person's mail wakes it, and other mail waits. "
        "Work among paused agents neither stalls nor climbs.",
        (
            Arg("target", "audience", "optional", "An agent, or 'project:*'. By default all agents."),
            Arg("--off", "switch", "resume", "Resumes them, and delivers the mail that waited."),
        ),
        "paused exempt changed",
        ("pause 'web:*'", "pause --off"),
        notes={
            "paused": "All that is paused now: agents, projects as project:*, or * for everyone.",
            "exempt": "Those within them that have been resumed.",
            "changed": "The agents that this call paused or resumed.",
        },
        sometimes={"resumed": "With --off, while others stay paused: the agent or project that you named."},
        untyped=("person",),
        mutating=True,
        terse=True,
    ),
    "phone": Command(
        "plain.phone",
        "Push what needs a person to an ntfy topic.",
        "Its text then leaves this machine, and an open topic is only as private as its name.",
        (
            Arg("person", "person", "human:NAME", "The person.", required=True),
            Arg(
                "url",
                "url",
                "URL",
                "A server, such as https://ntfy.sh, on which a topic is made. Or a topic, "
                "which must be hard to guess unless it needs a token.",
            ),
            Arg("--off", "switch", "remove the topic"),
            Arg("--test", "switch", "send a push now"),
            Arg("--typed", "switch", "take typed answers", "Takes typed answers even on a topic that needs no token."),
        ),
        "person phone typed_answers notices",
        ("phone human:operator --off",),
        sometimes={"url": "If only a server was given: the topic to subscribe to."},
        mutating=True,
        terse=True,
    ),
}
