"""How a turn's beginning and end are worded, on the screen and in the mailbox alike."""

from __future__ import annotations

from agent_mail.base.records import Delivery
from agent_mail.base.text import one_line
from agent_mail.run.records import Failure, Outcome

_OUTCOMES: dict[Outcome | None, str] = {
    "timeout": "was ended by --turn-timeout",
    "lost": "was cut off when `run` was killed",
    "stopped": "was stopped",
    "capped": "reached its cap",
}
_FAILURES: dict[Failure | None, str] = {
    "limit": "met a rate or usage limit",
    "bill": "was refused for the account's billing",
    "login": "was refused for the account's login",
    "open_elsewhere": "found its conversation open elsewhere",
    "not_started": "could not be started",
}


def what_began_it(delivery: Delivery) -> str:
    """It follows "a turn with"."""
    first, *others = delivery["mail"]
    more = f" (and {len(others)} more)" if others else ""
    if first.get("type") == "knock":
        return f"a knock{more}: {one_line(first['body'].splitlines()[0], 200)}"
    return f"mail from {first['from']}: {one_line(first['subject'], 80)}{more}"


def how_it_ended(outcome: Outcome | None, status: int | None, failure: Failure | None) -> str:
    """Of a turn that did not end well. It follows "a turn that"."""
    if known := _OUTCOMES.get(outcome) or _FAILURES.get(failure):
        return known
    if status is not None and status < 0:
        return f"was killed by signal {-status}"
    if status:
        return f"failed with status {status}"
    return "gave no result" if failure == "no_result" else "failed"


def storable(text: str) -> str:
    """What a program has printed, as a body that the mailbox takes."""
    return text.replace("\0", "").encode(errors="replace").decode()
