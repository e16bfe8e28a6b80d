"""The command table. The parser, validation, `describe` and docs/commands.md all come from it.

`brief` texts make up the overview that every agent pays for. In `describe COMMAND` a command's
`detail` follows its brief, and an argument's takes its place.
"""

from __future__ import annotations

MAX_SUBJECT = 1000
MAX_BODY = 1 << 20
MAX_REFS = 100
HARNESSES = ("claude", "codex", "gemini", "cursor")


class Arg:
    """A flag, or a positional if `name` has no dashes. `kind` names its check in validate.py."""

    def __init__(
        self,
        name: str,
        kind: str,
        brief: str,
        detail: str = "",
        *,
        required: bool = False,
        many: bool = False,
        default: object = None,
        choices: tuple[str, ...] = (),
        bounds: tuple[float, float] = (1, float("inf")),
        dest: str = "",
    ) -> None:
        self.name = name
        self.kind = kind
        self.brief = brief
        self.detail = detail
        self.required = required
        self.many = many
        self.default = False if kind == "switch" else default
        self.choices = choices
        self.bounds = bounds
        self.dest = dest or name.lstrip("-").replace("-", "_")
        self.positional = not name.startswith("-")


class Command:
    """`fields` are always printed (of each row, if the result is an array); `sometimes` only as it says."""

    def __init__(
        self,
        brief: str,
        detail: str,
        args: tuple[Arg, ...],
        fields: str,
        examples: tuple[str, ...],
        *,
        sometimes: dict[str, str] | None = None,
        notes: dict[str, str] | None = None,
        item_fields: str = "",
        exclusive: tuple[tuple[str, str], ...] = (),
        mutating: bool = False,
    ) -> None:
        self.brief = brief
        self.detail = detail
        self.args = args
        self.fields = fields.split()
        self.examples = examples
        self.sometimes = sometimes or {}
        self.notes = notes or {}
        self.item_fields = item_fields.split()
        self.exclusive = exclusive
        self.mutating = mutating


def _fields(names: str) -> Arg:
    detail = "Comma-separated keys to keep, in that order."
    return Arg("--fields", "fields", "a,b", detail, choices=tuple(names.split()))


def _limit(default: int, detail: str = "") -> Arg:
    return Arg(
        "--limit",
        "count",
        f"default {default}",
        f"At most this many; {default} by default. {detail}".strip(),
        default=default,
    )


_MESSAGE = "id sender recipient subject body refs reply_to type created read_at acked_at"
_STATUS = "agent unread unacked watching last_seen watch_state released_at coordinator owes awaits"
_ENTRY = (
    "id sender recipient subject blocks default_action delegate created age_seconds returns holders replied next_return"
)
_RECEIPT = "id sender recipient subject type created"
_BRIEF = "agent coordinator watch_state unread unacked owes owes_total awaits awaits_total reports next"

_ONE_HARNESS = f"One of {', '.join(HARNESSES)}."

_YOU = Arg("agent", "caller", "you", "Your identity. By default AGENT_MAIL_ID.", required=True)
_ID = Arg("id", "id", "ID", "A message id, or a unique prefix of 8 or more characters.", required=True)
_NOTE = Arg("--note", "line", "TEXT", "A remark to store with it; 1,000 characters at most.")
_CONTENT = (
    Arg("--body", "body", "TEXT", "The text, 1 MiB at most. `-` reads stdin."),
    Arg(
        "--body-file",
        "path",
        "PATH, or - for stdin",
        "A file in UTF-8, or UTF-16 with a byte-order mark. `-` reads stdin.",
    ),
    Arg("--ref", "ref", "PATH; repeats", "A path that exists, stored absolute. Repeats, 100 times at most.", many=True),
    Arg(
        "--key",
        "key",
        "makes a retry safe",
        "A name for this message. A retry with the same key stores nothing and prints the first receipt.",
    ),
    Arg(
        "--blocks",
        "choice",
        "halted|degraded|none: your state until answered",
        "Your own state until answered: halted, degraded or none. Makes it a question, which returns "
        "to the recipient every 5, 15 or 60 minutes and climbs "
        "the coordinators to a person until you `resolve` it. One recipient only.",
        choices=("halted", "degraded", "none"),
    ),
    Arg("--default-action", "line", "what you do if unanswered", "What you will do without an answer. Needs --blocks."),
    Arg(
        "--delegate",
        "identity",
        "who else may resolve",
        "Who may resolve it for you: by default your coordinator, never the recipient. Needs --blocks.",
    ),
)
_RECEIPT_SOMETIMES = {
    "reachable": "False, when your own watch has returned or was killed: nothing wakes you.",
    "next": "With reachable: the command that makes you reachable.",
    "obligation": "For a question: blocks, default_action, delegate, state, return_seconds, ladder, "
    "and the recipient's watch_state.",
    "duplicate": "True for a retry with the same --key.",
    "notices": "Facts about mail that was sent all the same, each a code and a message: "
    "unknown_recipient (with did_you_mean), recipient_stale, sent_to_self, unknown_parent.",
}
_BRIEF_SOMETIMES = {
    "reports_total": "When not all direct reports are listed; those not armed come first.",
    "known": "False for an identity that the mailbox has never seen.",
    "did_you_mean": "With known: identities spelled almost alike.",
}

COMMANDS = {
    "describe": Command(
        "This manual, or one command in full.",
        "Creates and changes nothing. A storage value that cannot be learnt is null.",
        (Arg("command", "text", "optional", "Prints this command alone, under its name."),),
        "name description usage storage agent_identity content_routing invariants commands",
        ("describe send", "describe"),
    ),
    "send": Command(
        "Send mail. Use --blocks whenever you need an answer.",
        "A receipt means that the message is on disk. The recipient need not exist yet.",
        (
            Arg("--from", "caller", "you", "Your identity. By default AGENT_MAIL_ID.", required=True, dest="sender"),
            Arg(
                "--to",
                "recipients",
                "required: a:b,a:c or 'a:*' or '*' (broadcast)",
                "An identity, a comma list, 'project:*' for its known identities but you, or '*' for a broadcast. "
                "Repeats. Each listed recipient gets its own copy, all or nothing.",
                required=True,
                many=True,
            ),
            Arg("--subject", "line", "required", "1,000 characters at most.", required=True),
            *_CONTENT,
            Arg("--refs", "refs", "JSON array", "A JSON array of strings, stored unchecked. In place of --ref."),
            Arg("--reply-to", "id", "ID", "The id of the parent. Threads the message and acknowledges nothing."),
        ),
        _RECEIPT,
        (
            "send --from web:api --to web:lead --subject 'Drop v1?' --blocks halted",
            "send --from web:lead --to web:api --subject 'Add paging' --body-file task.md --key paging-1",
            "send --from web:lead --to '*' --subject 'Main is frozen'",
        ),
        sometimes={**_RECEIPT_SOMETIMES, "copies": "For a list or a wildcard: each id and recipient."},
        exclusive=(("--body", "--body-file"), ("--ref", "--refs")),
        mutating=True,
    ),
    "reply": Command(
        "Answer in the thread and ack the original.",
        "Goes to the original's sender; for your own message, to its recipient. It resolves nothing.",
        (
            _YOU,
            _ID,
            *_CONTENT,
            Arg("--subject", "line", "TEXT", "By default `Re: ` and the original's subject."),
            Arg("--no-ack", "switch", "leave the original unacked"),
        ),
        _RECEIPT,
        ("reply web:lead ID --body Yes",),
        sometimes=_RECEIPT_SOMETIMES,
        exclusive=(("--body", "--body-file"),),
        mutating=True,
    ),
    "read": Command(
        "Array of knocks, then unread mail, oldest first. Marks it read.",
        "Exactly what reaches stdout becomes read, for you alone. Under the limit, knocks come before "
        "direct mail, and that before broadcasts.",
        (
            _YOU,
            Arg("--all", "switch", "include read mail"),
            Arg(
                "--unacked",
                "switch",
                "read, not acked",
                "What you have read and not acked: the way back after lost output.",
            ),
            Arg("--newest", "switch", "from the recent end", "Takes the limit from the recent end."),
            Arg("--from", "filter", "only this sender", dest="sender"),
            Arg(
                "--thread",
                "id",
                "ID; marks nothing",
                "The whole thread, from the id of any of its messages. Marks nothing.",
            ),
            _limit(20, "A thread is cut only by a limit that you give."),
            Arg("--no-mark-read", "switch", "change nothing"),
            Arg("--ack", "switch", "also ack it"),
            Arg(
                "--envelope",
                "switch",
                "add remaining, next",
                "Prints an object: agent, messages, count, remaining, reachable, next.",
            ),
            _fields(f"{_MESSAGE} obligation next"),
        ),
        _MESSAGE,
        ("read web:api", "read web:api --thread ID", "read web:api --all --newest --limit 5"),
        sometimes={
            "obligation": "On a question and its knocks. On a reply to your question it holds "
            "if_answered, the resolve command; on a knock that asks you, to_answer.",
            "next": "On a knock.",
        },
        notes={
            "type": "direct or broadcast; for a knock return, escalation or confirm.",
            "refs": "A JSON-encoded array, or null.",
            "read_at": "Yours, as it stood before this call; acked_at likewise.",
        },
        exclusive=(
            ("--ack", "--no-mark-read"),
            ("--ack", "--thread"),
            ("--unacked", "--all"),
            ("--unacked", "--thread"),
        ),
    ),
    "watch": Command(
        "Block until read has something. Run it in the background.",
        "Marks nothing read and prints no bodies. A timeout is a result, with exit 0.",
        (
            _YOU,
            Arg(
                "--timeout-minutes",
                "number",
                "5-240, default 55",
                "From 5 to 240; 55 by default.",
                default=55.0,
                bounds=(5, 240),
            ),
            Arg("--once", "switch", "do not block"),
        ),
        "agent messages count timeout reachable next",
        ("watch web:api", "watch web:api --once"),
        sometimes={"truncated": "True when more than the 50 listed are waiting."},
        notes={
            "reachable": "True only if another watch of yours is still armed.",
            "next": "The commands to run, in order.",
        },
        item_fields="id sender subject type created",
        exclusive=(("--once", "--timeout-minutes"),),
    ),
    "ack": Command(
        "Record that you acted on mail.",
        "Only a recipient can. A batch is all or nothing, and a repeat keeps the first time.",
        (
            _YOU,
            Arg("message_id", "id", "one or more", "Ids or unique prefixes of them.", many=True),
            Arg("--all", "switch", "all you have read"),
        ),
        "agent acked_at count message_ids",
        ("ack web:api ID", "ack web:api --all"),
        sometimes={"message_id": "When exactly one id was given."},
        exclusive=(("--all", "message_id"),),
        mutating=True,
    ),
    "resolve": Command(
        "Close your answered question. Nothing else does.",
        "For the asker, its delegate, and the person at the last rung once that is reached. Final, and safe to repeat.",
        (_YOU, _ID, _NOTE),
        "id state resolved_by resolved_at",
        ("resolve web:api ID",),
        mutating=True,
    ),
    "escalate": Command(
        "Move a question one rung up now.",
        "For the asker, its delegate and the highest rung so far. A rung that passes it on is no "
        "longer knocked, but still owes.",
        (_YOU, _ID, _NOTE),
        "id state holders",
        ("escalate web:lead ID",),
        mutating=True,
    ),
    "open": Command(
        "Open questions, worst first.",
        "Changes nothing. With an agent it prints agent, owes, owes_total, awaits and awaits_total "
        "instead. AGENT_MAIL_ID does not narrow it.",
        (
            Arg("agent", "identity", "optional: its owes, awaits", "Only what this agent owes and awaits."),
            _limit(50),
            _fields(_ENTRY),
        ),
        "open total",
        ("open", "open web:lead"),
        notes={
            "holders": "The rungs reached, in order.",
            "replied": "True while a rung has the last word under the question.",
            "next_return": "When a rung is next knocked; null if none will be.",
        },
        item_fields=_ENTRY,
    ),
    "join": Command(
        "Optional: say whom you report to. Prints brief.",
        "Repeatable, and a lead may run it for a worker. The first join sets aside broadcasts more "
        "than a day old. Inside a harness it also tells the hooks who you are.",
        (
            _YOU,
            Arg("--coordinator", "identity", "next rung up", "Whom the agent reports to. Cycles are refused."),
            Arg("--no-coordinator", "switch", "report to nobody"),
        ),
        _BRIEF,
        ("join web:api --coordinator web:lead",),
        sometimes={
            "reports_total": _BRIEF_SOMETIMES["reports_total"],
            "notices": "unknown_recipient for a mistyped coordinator; hooks_identity when this "
            "conversation's hooks changed identity.",
        },
        exclusive=(("--coordinator", "--no-coordinator"),),
        mutating=True,
    ),
    "brief": Command(
        "Where you stand. Run it after a restart or compaction.",
        "Changes nothing. Lists the most pressing few questions, with totals.",
        (_YOU,),
        _BRIEF,
        ("brief web:lead",),
        sometimes=_BRIEF_SOMETIMES,
    ),
    "status": Command(
        "Array of agents. Only watch_state armed can be woken.",
        "Every identity that has sent, been addressed, watched or joined, sorted by name.",
        (
            Arg("--agent", "filter", "one agent", "Only this agent. An unknown one gives []."),
            Arg("--project", "project", "only this project"),
            _fields(_STATUS),
        ),
        _STATUS,
        ("status", "status --project web --fields agent,watch_state"),
        notes={
            "watching": "True while the newest heartbeat is at most 60 s old, armed or not.",
            "last_seen": "The newest heartbeat.",
            "watch_state": "armed: blocked in watch now. released: its watch returned. "
            "stale: its watch was killed. never: it has not watched.",
            "released_at": "Its last clean exit; null while armed.",
        },
    ),
    "search": Command(
        "Array of matching mail, newest first.",
        "Marks nothing. Long bodies are cut to an excerpt unless --fields names body. "
        "`--from` yourself is your sent folder.",
        (
            Arg("text", "line", "words", "Words that must all occur, in any case, in the subject or body.", many=True),
            Arg("--from", "identity", "only this sender", dest="sender"),
            Arg("--to", "recipient", "only this recipient"),
            Arg(
                "--since",
                "time",
                "date, or 2h, 3d",
                "Only mail since a date, an ISO time, or an age in s, m, h, d or w.",
            ),
            _limit(20),
            _fields(_MESSAGE),
        ),
        _MESSAGE,
        ("search paging", "search --from web:lead --since 2h"),
    ),
    "cleanup": Command(
        "Delete old mail. Nothing else does.",
        "Spares open questions and their threads. Also drops watch records past the same age.",
        (
            Arg("--older-than", "count", "required: days", "The age in days, at least 1. Required."),
            Arg(
                "--dry-run",
                "switch",
                "preview",
                "Deletes nothing, and prints dry_run, would_delete, oldest, newest, messages.",
            ),
        ),
        "deleted_count oldest_deleted newest_deleted",
        ("cleanup --older-than 30",),
        sometimes={
            "kept_open": "How many old messages were spared for an open question, if any.",
            "truncated": "True when a preview lists only the first 100.",
        },
        notes={"oldest_deleted": "Absent, like newest_deleted, when nothing was that old."},
        mutating=True,
    ),
    "view": Command(
        "Dashboard for people, not JSON.",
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
        ),
        "",
        ("view --once",),
    ),
    "setup": Command(
        "Install hooks that keep you reachable.",
        "Keeps everything else in the settings file, and changes nothing on a second run.",
        (
            Arg("harness", "choice", "|".join(HARNESSES), _ONE_HARNESS, required=True, choices=HARNESSES),
            Arg("--user", "switch", "all projects", "Writes the user's settings, not this folder's."),
            Arg("--dry-run", "switch", "preview"),
            Arg("--remove", "switch", "uninstall"),
        ),
        "harness path changed steps",
        ("setup claude", "setup codex --dry-run"),
        sometimes={
            "dry_run": "True in a preview.",
            "would_change": "In a preview: whether the file would change.",
            "hooks": "In a preview: the entries that it would write.",
        },
        mutating=True,
    ),
    "hook": Command(
        "Run by a harness, not by you.",
        "Reads the event on stdin, answers in the harness's format, and exits 0 whatever goes wrong.",
        (
            Arg("harness", "choice", "as in setup", _ONE_HARNESS, required=True, choices=HARNESSES),
            Arg(
                "--as",
                "identity",
                "identity",
                "The identity. By default AGENT_MAIL_ID, else the one this conversation joined as.",
            ),
            Arg(
                "--watch",
                "switch",
                "be the watch",
                "Blocks as the watch, then wakes the idle agent (by exit 2 in Claude Code).",
            ),
            Arg(
                "--watched",
                "switch",
                "a hook watches",
                "A --watch hook runs beside this one, so the agent is never asked to arm a watch.",
            ),
        ),
        "",
        ("hook claude",),
    ),
}
