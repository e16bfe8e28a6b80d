"""Reading and rewriting a harness's settings file without losing anything in it."""

from __future__ import annotations

import json
import os
import re
import shutil
import stat
import tempfile
from decimal import Decimal
from typing import Any

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class UnsafeError(Exception):
    """The file cannot be rewritten without loss; the text says why."""


def _without_comments(text: str) -> str:
    """JSON with its `//` and `/* */` comments blanked."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise UnsafeError(f"it has the key {key!r} twice")
        found[key] = value
    return found


def _exact(text: str) -> float:
    if Decimal(text) != Decimal(repr(float(text))):
        raise UnsafeError(f"the number {text} would be rounded")
    return float(text)


def parse(text: str) -> dict[str, Any]:
    """A settings file's object, if it can be written back with nothing lost."""
    if _without_comments(text) != text:
        raise UnsafeError("it has comments, which a rewrite would drop")
    try:
        data = json.loads(text, object_pairs_hook=_unique, parse_float=_exact) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UnsafeError(f"it is not plain JSON ({error})") from None
    if not isinstance(data, dict):
        raise UnsafeError("it is not a JSON object")
    return data


def line_end_of(text: str) -> str:
    """The line end that the text uses."""
    for end in ("\r\n", "\r"):
        if end in text:
            return end
    return "\n"


def render(data: dict[str, Any], like: str) -> str:
    """With the indentation, escapes and line ends of the text that it was read from."""
    indent = re.search(r'[\r\n]([ \t]+)"', like)
    text = json.dumps(data, indent=indent[1] if indent else 2, ensure_ascii=like.isascii() and "\\u" in like)
    if like.endswith(("\n", "\r")) or not like.strip():
        text += "\n"
    return text.replace("\n", line_end_of(like))


def read(path: str) -> str:
    """A file in UTF-8, with its own line ends. One that is missing is empty."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return ""
    except UnicodeError:
        raise UnsafeError("it is not UTF-8") from None


def save(path: str, text: str) -> None:
    """Replace the file in one step, keeping its mode, its owner and a symbolic link to it."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    before = os.stat(path) if os.path.exists(path) else None
    if before and not before.st_mode & stat.S_IWUSR:
        raise UnsafeError("it is read-only")
    descriptor, scratch = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".agent-mail-")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode("utf-8", "backslashreplace"))
            file.flush()
            os.fsync(descriptor)
        os.chmod(scratch, stat.S_IMODE(before.st_mode) if before else 0o644)
        if before and before.st_uid != os.stat(scratch).st_uid:
            shutil.chown(scratch, before.st_uid, before.st_gid)
        os.replace(scratch, path)
    except BaseException:
        os.unlink(scratch)
        raise


def text_of(path: str) -> str:
    """For looking only: empty if it cannot be read."""
    try:
        return read(path)
    except (OSError, UnsafeError):
        return ""


def value_in(paths: list[str], *keys: str) -> object:
    """A setting, from the first of these files that has it."""
    for path in paths:
        try:
            value = json.loads(_without_comments(text_of(path)))
            for key in keys:
                value = value[key]
        except (ValueError, KeyError, TypeError, RecursionError):
            continue
        return value
    return None


def strings_in(paths: list[str], *keys: str) -> list[str]:
    """A list of strings to which each of these files may add."""
    lists = [value_in([path], *keys) for path in paths]
    return [each for found in lists if isinstance(found, list) for each in found if isinstance(each, str)]


def toml_strings(text: str) -> list[str]:
    """The quoted strings of a TOML file, outside its comments. Python 3.10 has no parser for it."""
    found = re.findall(r"""#.*|"((?:\\.|[^"\\\n])*)"|'([^'\n]*)'""", text)
    return [basic.replace("\\\\", "\\") or literal for basic, literal in found]
