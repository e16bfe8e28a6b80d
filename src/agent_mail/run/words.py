"""How a turn's beginning and output are worded, on the screen and in the mailbox alike."""

from __future__ import annotations

from agent_mail.base.records import Delivery
from agent_mail.base.text import one_line


def what_began_it(delivery: Delivery) -> str:
    """It follows "a turn with"."""
    first, *others = delivery["mail"]
    more = f" (and {len(others)} more)" if others else ""
    if first.get("type") == "knock":
        return f"a knock{more}: {one_line(first['body'].splitlines()[0], 200)}"
    return f"mail from {first['from']}: {one_line(first['subject'], 80)}{more}"


def storable(text: str) -> str:
    """What a program has printed, as a body that the mailbox takes."""
    return text.replace("\0", "").encode(errors="replace").decode()
