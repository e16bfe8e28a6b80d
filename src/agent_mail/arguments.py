"""From a command's words to checked values, with every problem of the call collected."""

from __future__ import annotations

from agent_mail import environment, names
from agent_mail.contract import Arg, Command
from agent_mail.errors import Problems
from agent_mail.validate import KINDS, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterable
    from typing import Any

# No real argument holds a NUL. In front of a value it stops argparse from reading `--force` as a flag.
_GUARD = "\0"
_FREE_TEXT = ("line", "body", "key")
# Scripts pass an unset variable to these to mean "no filter".
_EMPTY_IS_ABSENT = ("filter", "project", "refs")
_IN_SECONDS = ("--timeout", "--poll")


def suggestion(typed: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    options = list(known)
    close = [name for name in options if name.startswith(typed)] or get_close_matches(typed.lower(), options)
    return f"Did you mean {close[0]}?" if close else f"Valid: {', '.join(options) or 'none'}."


def guard(name: str, command: Command, words: list[str], problems: Problems) -> list[str]:
    """Rewrite the words so that argparse cannot misread them: known flags first, each with its value."""
    known = {arg.name: arg for arg in command.args if not arg.positional}
    flags: list[str] = []
    positionals: list[str] = []
    left = words[::-1]
    while left:
        word = left.pop()
        flag, equals, value = word.partition("=")
        arg = known.get(flag)
        if word == "--":
            positionals += reversed(left)
            break
        if word in ("-h", "--help"):
            flags.append("--help")
        elif not word.startswith("-") or word == "-":
            positionals.append(word)
        elif arg is None:
            if name == "watch" and flag in _IN_SECONDS:
                problems.add("invalid_flag", f"There is no {flag}. Use --timeout-minutes (5 to 240), or --once.")
            else:
                problems.add("usage", f"{name} has no flag {shown(flag)}. {suggestion(flag, known)}")
            if not equals and left and not left[-1].startswith("-") and ":" not in left[-1]:
                left.pop()  # Most likely its value, which is no second problem.
        elif arg.kind == "switch":
            if equals:
                problems.add("usage", f"{flag} takes no value.")
            flags.append(flag)
        elif equals or (left and (arg.kind in _FREE_TEXT or not left[-1].startswith("--"))):
            flags += (flag, _GUARD + (value if equals else left.pop()))
        else:
            problems.add("usage", f"{flag} needs a value: {arg.brief}.")
    return flags + [_GUARD + word for word in positionals]


def _deal(command: Command, words: list[str], problems: Problems) -> dict[str, list[str]]:
    """Give each positional its words. Identities have a colon and ids don't, so AGENT can be left out."""
    wanted = [arg for arg in command.args if arg.positional]
    if len(wanted) > 1 and words and ":" not in words[0] and names.is_id(words[0]):
        wanted = wanted[1:]
    dealt = {}
    for arg in wanted:
        count = len(words) if arg.many else 1
        dealt[arg.dest], words = words[:count], words[count:]
    if words:
        problems.add("usage", f"Unexpected argument {shown(words[0])}. Quote text that has spaces.")
    return dealt


def _convert(arg: Arg, typed: list[str], problems: Problems) -> Any:
    if not arg.many and len(set(typed)) > 1:
        problems.add("usage", f"{arg.name} is given more than once, with different values. Keep one.")
    if arg.kind == "recipients":
        typed = [part.strip(" ") for word in typed for part in word.split(",")]
    values = []
    for word in typed:
        with problems:
            values.append(KINDS[arg.kind](arg, word))
    return values if arg.many else next(iter(values), None)


def check(command: Command, args: Namespace, problems: Problems) -> None:
    """Replace the parsed words in `args` by values. `args.given` names the arguments that were typed."""
    dealt = _deal(command, [word[1:] for word in args.words], problems)
    args.given = set()
    for arg in command.args:
        if arg.kind == "switch":
            if getattr(args, arg.dest):
                args.given.add(arg.name)
            continue
        typed = dealt.get(arg.dest, []) if arg.positional else [w[1:] for w in getattr(args, arg.dest) or ()]
        if arg.kind in _EMPTY_IS_ABSENT:
            typed = [word for word in typed if word]
        source = arg
        if typed:
            args.given.add(arg.name)
        elif arg.kind == "caller" and (caller := environment.identity()):
            source, typed = Arg("AGENT_MAIL_ID", arg.kind, ""), [caller]
        elif arg.required:
            fix = "Give your project:name, or set AGENT_MAIL_ID." if arg.kind == "caller" else "It is required."
            problems.add("usage", f"Missing {arg.name.upper() if arg.positional else arg.name}. {fix}")
        setattr(args, arg.dest, _convert(source, typed, problems) if typed or arg.many else arg.default)
    for one, other in command.exclusive:
        if {one, other} <= args.given:
            problems.add("conflict", f"{one} and {other} cannot be used together. Keep one.")
