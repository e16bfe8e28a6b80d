"""JSON as it is printed, text cut to a size, and amounts in words."""

from __future__ import annotations

import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Receipt

# JSON escapes what lies below U+0020. These too can drive a terminal, reorder a line or hide words from a person.
_INVISIBLE = "[\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
# In mail that `run` writes, it stands before what a program has printed. That may hold a secret, so a push ends there.
PROGRAM_OUTPUT = "[program output]"


def _blob_as_text(value: bytes) -> str:
    return value.decode(errors="replace")


def render(document: object, indent: int | None = None) -> str:
    """Unescaped UTF-8, but for invisible characters. The decoded value is exact."""
    separators = None if indent else (",", ":")
    text = json.dumps(document, indent=indent, separators=separators, ensure_ascii=False, default=_blob_as_text)
    if text.isascii():
        return text.replace("\x7f", "\\u007f")
    return re.sub(_INVISIBLE, lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text)


def as_data(document: object) -> str:
    """One line of JSON that cannot close a tag of a harness's own, or start a line."""
    return render(document).replace("<", "\\u003c").replace(">", "\\u003e")


def size(document: object, indent: int | None = None) -> int:
    return len(render(document, indent).encode()) + 1


def cost(document: object) -> int:
    """Its size as a hook prints it, which is never less than `receive` does."""
    return len(as_data(document).encode()) + 1


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def cut_bytes(text: str, most: int) -> str:
    raw = text.encode(errors="replace")
    return text if len(raw) <= most else raw[: most - 3].decode(errors="ignore") + "…"


def one_line(text: str, length: int = 160) -> str:
    return cut(" ".join(str(text).split()), length)


def shown(value: object) -> str:
    """A value in an error message."""
    return repr(cut(value, 80)) if isinstance(value, str) else cut(repr(value), 80)


def counted(number: int, one: str, several: str = "") -> str:
    """`several` is needed only where the plural is more than an added s."""
    return f"{number:,} {one}" if number == 1 else f"{number:,} {several or one + 's'}"


def numbered(choices: list[str]) -> list[str]:
    return [f"{number}. {choice}" for number, choice in enumerate(choices, 1)]


def recipients_of(receipt: Receipt) -> list[str]:
    return [copy["recipient"] for copy in receipt.get("copies", [])] or [receipt["recipient"]]


def usage(tokens: int | None, dollars: float | None) -> list[str]:
    """What turns have used, as far as their harness says."""
    figures = []
    if tokens is not None:
        figures.append(counted(tokens, "token"))
    if dollars is not None:
        figures.append(f"${dollars:,.2f}")
    return figures
