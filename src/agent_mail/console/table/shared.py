"""The arguments and result keys that commands on several pages of the table share."""

from __future__ import annotations

from agent_mail.console.contract import Arg
from agent_mail.harness import HARNESSES
from agent_mail.model.limits import WAIT_SECONDS


def fields(names: str) -> Arg:
    detail = "Comma-separated keys to keep, in that order."
    return Arg("--fields", "fields", "a,b", detail, choices=tuple(names.split()), own=True)


def limit(default: int, detail: str = "") -> Arg:
    return Arg(
        "--limit",
        "count",
        f"default {default}",
        f"At most this many; {default} by default. {detail}".strip(),
        default=default,
    )


MESSAGE = "id sender recipient subject body refs reply_to type created read_at acked_at"
RECEIPT = "id sender recipient subject type created"

ONE_HARNESS = f"One of {', '.join(HARNESSES)}."

_WHO = "Your identity. By default AGENT_MAIL_ID, else the name of your conversation."
YOU = Arg("agent", "caller", "you", _WHO, required=True)
ID = Arg("id", "id", "ID", "A message id, or a unique prefix of 8 or more characters.", required=True)
NOTE = Arg("--note", "line", "TEXT", "A remark to store with it; 1,000 characters at most.")
FROM = Arg("--from", "caller", "you", _WHO, required=True, dest="sender")
TIMEOUT = Arg(
    "--timeout",
    "number",
    "SECONDS",
    f"How long to wait: {WAIT_SECONDS} by default, and less in a harness that ends a command sooner. Implies --wait.",
    own=True,
)
THEN_WAIT = (
    Arg(
        "--wait",
        "switch",
        "then receive --wait",
        "Then waits for any mail, and prints as `receive` does, plus `id`, and for a task `task` and `state`.",
        own=True,
    ),
    TIMEOUT,
)
CONTENT = (
    Arg(
        "--body",
        "body",
        "TEXT",
        "The text, 1 MiB at most. `-` reads stdin. Inside double quotes a shell runs `backticks` and $(...), "
        "so give such text as --body - <<'EOF', with the quotes.",
        becomes=("body",),
    ),
    Arg(
        "--body-file",
        "path",
        "PATH, or - for stdin",
        "A file in UTF-8, or UTF-16 with a byte-order mark. `-` reads stdin.",
        becomes=("body",),
    ),
    Arg(
        "--ref",
        "ref",
        "PATH; repeats",
        "A path that exists, stored absolute. Repeats, 100 times at most.",
        many=True,
        becomes=("refs",),
    ),
    Arg(
        "--key",
        "key",
        "makes a retry safe",
        "A name for this message. A retry with the same key stores nothing and prints the first receipt.",
    ),
    Arg("--cc", "identities", "quiet copies", "A comma list. They get quiet copies, of the replies too.", many=True),
)
RECEIPT_SOMETIMES = {
    "reachable": "False, when your own watch has returned or was killed: nothing wakes you.",
    "reachable_means": "With reachable: the same in words.",
    "next": "With reachable: the command that makes you reachable.",
    "obligation": "For a question: blocks, default_action, delegate, state, return_seconds, ladder, "
    "and the recipient's watch_state.",
    "duplicate": "True for a retry with the same --key.",
    "unreachable": "For a question: the person it would end at, if no phone, notify command or watch alerts them. "
    "A phone counts only while something runs to push to it.",
    "unread": "How much mail waits for you.",
    "copies": "For a list, a wildcard or --cc: each id and recipient.",
    "notices": "Facts about mail that was sent all the same, each a code and a message: unknown_recipient (with "
    "did_you_mean), recipient_stale, recipient_idle, recipient_left, recipient_gone, recipient_behind, "
    "recipient_paused, skipped_recipients, other_projects, sent_to_self, "
    "unknown_parent, long_exchange, many_questions, person_unreachable, path_overlap, mailbox_path.",
}
