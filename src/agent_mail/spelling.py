"""Telling a mistyped identity from a sibling's."""

from __future__ import annotations


def _distance(one: str, other: str) -> int:
    """Edits between two words; swapping neighbours counts as one."""
    before, last = [0], list(range(len(other) + 1))
    for i, char in enumerate(one, 1):
        row = [i]
        for j, against in enumerate(other, 1):
            cost = min(last[j] + 1, row[-1] + 1, last[j - 1] + (char != against))
            if i > 1 and j > 1 and char == other[j - 2] and one[i - 2] == against:
                cost = min(cost, before[j - 2] + 1)
            row.append(cost)
        before, last = last, row
    return last[-1]


def _words(identity: str) -> list[str]:
    return identity.replace(":", "-").split("-")


def _is_typo(typed: str, known: str) -> bool:
    ours, theirs = _words(typed), _words(known)
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    differing = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    if len(differing) != 1:
        return False
    one, other = differing[0]
    # Numbers and very short words are how siblings are told apart: worker-1, worker-b, web:ui.
    longest = max(len(one), len(other))
    if longest < 3 or [c for c in one if c.isdigit()] != [c for c in other if c.isdigit()]:
        return False
    allowed = 2 if longest >= 8 else 1
    return abs(len(one) - len(other)) <= allowed and _distance(one, other) <= allowed


def near(typed: str, known: list[str]) -> list[str]:
    """Up to three known identities that `typed` may be a slip for, the closest first."""
    alike = [name for name in known if name != typed and _is_typo(typed, name)]
    return sorted(alike, key=lambda name: (_distance(typed, name), name))[:3]
