"""The commands for sending and getting mail."""

from __future__ import annotations

from agent_mail.console.contract import Arg, Command
from agent_mail.console.table.shared import (
    CONTENT,
    FROM,
    ID,
    MESSAGE,
    NOTE,
    RECEIPT,
    RECEIPT_SOMETIMES,
    THEN_WAIT,
    TIMEOUT,
    YOU,
    fields,
    limit,
)
from agent_mail.model.limits import BLOCKS

_TERMS = (
    Arg(
        "--blocks",
        "choice",
        "halted|degraded|none: your state until answered",
        "Your own state until answered: halted, degraded or none. Makes it a question, which returns "
        "to the recipient at the interval that `describe` states, and climbs "
        "the coordinators to a person until you `resolve` it. One recipient only.",
        choices=BLOCKS,
    ),
    Arg("--default-action", "line", "what you do if unanswered", "What you will do without an answer. Needs --blocks."),
    Arg(
        "--delegate",
        "identity",
        "who else may resolve",
        "Who may resolve it for you: by default your coordinator, never the recipient. Needs --blocks.",
    ),
    Arg("--quiet", "switch", "wakes nobody", "Wakes nobody, and comes with the next delivery. Not for a question."),
)

COMMANDS = {
    "receive": Command(
        "taking.receive",
        "Get your mail, most pressing first. It needs no ack.",
        "At most 8,000 bytes; the rest stays unread. The order is a person's mail, answers and questions, knocks, "
        "direct mail, broadcasts. With --wait it is a watch, and a timeout is exit 0 with no mail.",
        (
            YOU,
            Arg("--wait", "switch", "until mail comes", own=True),
            TIMEOUT,
            Arg("--part", "part", "from `more`", "ID@OFFSET, as in an item's `more`: the next part of a long body."),
        ),
        "mail remaining",
        ("receive web:api --wait", "receive web:api"),
        sometimes={
            "next": "The command to run, when more waits or a wait has timed out.",
            "notices": "not_your_mail: under hooks or `run`, a look at a person's mail or another live agent's marks "
            "nothing, and does not wait.",
            "paused": "True while you are paused: only a person's mail comes.",
            "held": "Knocks that are due, and come merged once the shortest interval has passed.",
        },
        notes={
            "mail": "Other keys only when they say something: type (knock, broadcast, cc, interim, retraction, "
            "resolved, pause), to, reply_to, refs, blocks, default_action, choices, choice, to_answer, if_answered, "
            "task, offered (true on a task for you to take), state, due (from now), due_at, paths, "
            "caution (know this before you begin), needed_for (your task "
            "that waited for this report), replaces, via (the agent that wrote under a person's name), meant_for "
            "(whose mail you inherited), age (if an hour or more), continues_at (where a later part starts), "
            "more, next, ids (what a knock is about, for a program under `run`)."
        },
        item_fields="id from subject body",
        exclusive=(("--part", "--wait"), ("--part", "--timeout")),
        untyped=("wait", "timeout", "budget"),
    ),
    "send": Command(
        "posting.send",
        "Send mail. Use --blocks whenever you need an answer.",
        "A receipt means that the message is on disk. The recipient need not exist yet.",
        (
            FROM,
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
            *CONTENT,
            *_TERMS,
            Arg(
                "--choice",
                "option",
                "an option; repeats",
                "An option to pick from. Give 2 to 6. Needs --blocks.",
                many=True,
                dest="choices",
            ),
            *THEN_WAIT,
            Arg("--replaces", "id", "ID", "Retracts that message of yours in the same step."),
            Arg(
                "--refs",
                "refs",
                "JSON array",
                "A JSON array of strings, stored unchecked. In place of --ref.",
                becomes=("refs",),
            ),
            Arg("--reply-to", "id", "ID", "The id of the parent. Threads the message and acknowledges nothing."),
        ),
        RECEIPT,
        (
            "send --from web:api --to web:lead --subject 'Drop v1?' --blocks halted",
            "send --from web:api --to web:lead --subject Done --body - <<'EOF'\nRun `make test` in $HOME/web.\nEOF",
            "send --from web:lead --to web:api --subject 'Add paging' --body-file task.md --key paging-1",
            "send --from web:lead --to '*' --subject 'Main is frozen'",
        ),
        sometimes=RECEIPT_SOMETIMES,
        exclusive=(("--body", "--body-file"), ("--ref", "--refs")),
        mutating=True,
    ),
    "reply": Command(
        "posting.reply",
        "Answer in the thread and ack the original.",
        "Goes to the original's sender; for your own message, to its recipient. Only --resolve closes anything.",
        (
            YOU,
            ID,
            *CONTENT,
            *_TERMS,
            Arg(
                "--choice",
                "option",
                "N",
                "Picks option N. With --blocks it offers an option instead, and repeats.",
                many=True,
                becomes=("choice", "choices"),
            ),
            Arg("--interim", "switch", "no answer yet", "Says that you are on it. It counts as no answer."),
            Arg("--resolve", "switch", "close my question", "Also closes your question that ID answers."),
            *THEN_WAIT,
            Arg("--subject", "line", "TEXT", "By default `Re: ` and the original's subject."),
            Arg("--no-ack", "off", "leave the original unacked", dest="ack"),
        ),
        RECEIPT,
        ("reply web:lead ID --body Yes",),
        sometimes={**RECEIPT_SOMETIMES, "resolved": "With --resolve: the question's id."},
        exclusive=(("--body", "--body-file"),),
        mutating=True,
    ),
    "read": Command(
        "taking.read",
        "Array of knocks, then unread mail, oldest first. Marks it read.",
        "Exactly what reaches stdout becomes read, for you alone. Knocks take at most half of a full limit, "
        "and direct mail comes before broadcasts. Inside a harness, with no --limit, it stops at 8,000 bytes.",
        (
            YOU,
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
            limit(20, "A thread is cut only by a limit that you give."),
            Arg("--no-mark-read", "off", "change nothing", dest="mark_read"),
            Arg("--ack", "switch", "also ack it"),
            Arg(
                "--envelope",
                "switch",
                "add remaining, next",
                "Prints an object: agent, messages, count, remaining, reachable, next.",
                becomes=("envelope",),
            ),
            fields(f"{MESSAGE} obligation next retracted via meant_for caution"),
        ),
        MESSAGE,
        ("read web:api", "read web:api --thread ID", "read web:api --all --newest --limit 5"),
        sometimes={
            "obligation": "On a question and its knocks. On a reply to your question it holds "
            "if_answered, the resolve command; on a knock that asks you, to_answer.",
            "next": "On a knock.",
            "via": "The agent that wrote it under a person's name.",
            "meant_for": "To whom it was written, if you have inherited it.",
            "caution": "On a task: what you must know before you begin. On another's mail: that nothing was marked.",
            "retracted": "In a thread, on a message that was retracted: the sender's note.",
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
        untyped=("budget",),
    ),
    "watch": Command(
        "taking.watch",
        "Block until read has something. Run it in the background.",
        "Marks nothing read and prints no bodies. A timeout is a result, with exit 0.",
        (
            YOU,
            Arg(
                "--timeout-minutes",
                "number",
                "5-240, default 55",
                "From 5 to 240; 55 by default.",
                default=55.0,
                bounds=(5, 240),
                becomes=("timeout",),
            ),
            Arg("--once", "switch", "do not block", becomes=("timeout",)),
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
        "plain.ack",
        "Record that you acted on mail.",
        "Only a recipient can. A batch is all or nothing, and a repeat keeps the first time.",
        (
            YOU,
            Arg("message_id", "id", "one or more", "Ids or unique prefixes of them.", many=True, becomes=("ids",)),
            Arg("--all", "switch", "all you have read"),
        ),
        "agent acked_at count message_ids",
        ("ack web:api ID", "ack web:api --all"),
        sometimes={"message_id": "When exactly one id was given."},
        exclusive=(("--all", "message_id"),),
        mutating=True,
    ),
    "retract": Command(
        "plain.retract",
        "Take back your message, question or task.",
        "Covers all copies. Unread mail is never delivered, and whoever has read it is told. The thread keeps it.",
        (YOU, ID, NOTE),
        "id state withheld told",
        ("retract web:api ID",),
        notes={"withheld": "Recipients who will never get it.", "told": "Recipients who had it."},
        mutating=True,
        terse=True,
    ),
}
