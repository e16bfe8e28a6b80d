"""Turning the typed words of a command into its values, through the checks that its declaration names."""

from __future__ import annotations

from agent_mail.model import limits
from agent_mail.model.errors import MailError, Problems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.model.records import Json
    from agent_mail.operation import Arg, Command

    # The words of each argument that was typed, by its name. None stands for a value that is missing.
    Typed = dict[str, list[str | None]]

_SPACES = " \t\N{NO-BREAK SPACE}"
_COMMA_LISTS = (limits.identity, limits.pattern, limits.audience)
_STDIN = ("-", "/dev/stdin")


def _split(arg: Arg, word: str) -> list[str]:
    """The values that one typed word holds: one as a rule, several in a comma list, and none in an empty filter."""
    trimmed = word.strip(_SPACES)
    if arg.is_filter and not trimmed:
        return []
    if arg.read or arg.takes_text or arg.check_one in (limits.string, limits.path):
        return [word]
    if arg.is_list and arg.check_one in _COMMA_LISTS:
        return [part.strip(_SPACES) for part in trimmed.removesuffix(",").split(",")]
    return [trimmed]


def _value(arg: Arg, words: list[str], problems: Problems) -> object:
    if arg.is_switch:
        return arg.sets
    if not arg.is_list and len(set(words)) > 1:
        raise MailError("usage", f"{arg.name} is given more than once, with different values. Keep one.")
    found = []
    for word in words if arg.is_list else words[:1]:
        with problems:
            value = arg.read(arg.name, word) if arg.read else word
            found += [arg.check_one(arg.name, each) for each in (value if isinstance(value, list) else [value])]
    if not found:
        return None
    return arg.check(arg.name, found) if arg.is_list else found[0]


def _require_one_each(args: list[Arg]) -> None:
    first_of: dict[str, Arg] = {}
    for arg in args:
        if (first := first_of.setdefault(arg.dest, arg)) is not arg:
            raise MailError("conflict", f"{first.name} and {arg.name} cannot be used together. Keep one.")


def _missing(arg: Arg) -> MailError:
    label = arg.name.upper() if arg.is_positional else arg.name
    fix = "Give your project:name, or set AGENT_MAIL_ID." if arg.is_caller else "It is required."
    return MailError(arg.missing_code, f"Missing {label}. {fix}")


def _given(
    command: Command, arg: Arg, words: list[str], own_name: Callable[[], str | None], problems: Problems
) -> object:
    if words:
        return _value(arg, words, problems)
    if arg.is_caller and (name := own_name()):
        return arg.check("AGENT_MAIL_ID", name)
    if command.requires(arg):
        raise _missing(arg)
    return None


def _is_stdin(arg: Arg, words: list[str]) -> bool:
    return arg.dest == "body" and len(set(words)) == 1 and words[0] in (_STDIN if arg.read else ("-",))


def of(command: Command, typed: Typed, own_name: Callable[[], str | None]) -> Json:
    """The value of each parameter that was given. All problems are reported together, so one retry can mend them."""
    problems, values, used, stdin = Problems(), {}, [], None
    for arg in command.args:
        given = typed.get(arg.name, [])
        words = [value for word in given if word is not None for value in _split(arg, word)]
        if words:
            used.append(arg)
        with problems:
            if None in given:
                raise MailError("usage", f"{arg.name} needs a value: {arg.brief}.")
            if _is_stdin(arg, words):
                stdin = words[0]
            elif (value := _given(command, arg, words, own_name, problems)) is not None:
                values[arg.dest] = value
    with problems:
        _require_one_each(used)
        command.require_compatible([arg.dest for arg in used])
    problems.raise_any()  # A call that has failed already must not wait on stdin.
    if stdin:
        from agent_mail.console import body

        values["body"] = body.read(stdin)
    return values
