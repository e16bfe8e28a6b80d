"""What becomes of mail that a hook has carried into a conversation."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.model.records import HookEvent, HookKind, Via

    Fate = tuple[tuple[Via, ...], tuple[Via, ...], tuple[Via, ...]]

# For each event of a harness, by how the mail was carried: what the event proves to have arrived, what it moves into
# the coming turn, and what it shows to be lost.
_FATES: dict[HookKind, Fate] = {
    "start": ((), (), ("start", "ahead", "turn", "tool")),
    "prompt": ((), ("start", "ahead"), ("turn", "tool")),
    # Mail that followed one tool call may still be waiting for a parallel one.
    "tool": (("start", "ahead", "turn"), (), ()),
    "batch": ((), ("tool",), ()),
    "stop": (("start", "ahead", "turn", "tool"), (), ()),
    "failure": ((), (), ("start", "ahead", "turn", "tool")),
    "end": ((), (), ("start", "ahead", "turn", "tool")),
}
_ROUND: Fate = (("start", "ahead", "turn"), ("tool",), ())


def fate(event: HookEvent) -> Fate:
    if event.get("ends_round"):
        return _ROUND
    return _FATES.get(event["kind"], ((), (), ()))
