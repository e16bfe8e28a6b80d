"""Running a command whose words are parsed: checking its values, calling it, and printing its result."""

from __future__ import annotations

import os

from agent_mail.base import arguments, environment, limits, names, operation, output
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError, Problems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from agent_mail.base.operation import Arg, Command
    from agent_mail.base.records import Json, Receipt

    # The words of each argument that was typed, by its name. None stands for a value that is missing.
    Typed = dict[str, list[str | None]]

_SPACES = " \t\N{NO-BREAK SPACE}"
_COMMA_LISTS = (limits.identity, limits.pattern, limits.audience)
_STDIN = ("-", "/dev/stdin")
# What the keys of `read --envelope` take, besides the messages.
_ENVELOPE_BYTES = 1200
_ROW_LISTS = ("open", "owes", "awaits", "messages")
_OPTION_NUMBERS = ("1", "2", "3", "4", "5", "6")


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
            several = value if isinstance(value, list) else [value]
            found += [arg.check_one(arg.name, each) for each in several]
    if not found:
        return None
    return arg.check(arg.name, found) if arg.is_list else found[0]


def _require_one_each(args: list[Arg]) -> None:
    first_of: dict[str, Arg] = {}
    for arg in args:
        if (first := first_of.setdefault(arg.dest, arg)) is not arg:
            raise MailError("conflict", f"{first.name} and {arg.name} cannot be used together. Keep one.")


def _left_out(command: Command, arg: Arg, own_name: Callable[[], str | None]) -> object:
    if arg.is_caller and (name := own_name()):
        return arg.check("AGENT_MAIL_ID", name)
    if not command.requires(arg):
        return None
    label = arg.name.upper() if arg.is_positional else arg.name
    fix = "Give your project:name, or set AGENT_MAIL_ID." if arg.is_caller else "It is required."
    raise MailError(arg.missing_code, f"Missing {label}. {fix}")


def _is_stdin(arg: Arg, words: list[str]) -> bool:
    if arg.dest != "body" or len(set(words)) != 1:
        return False
    return words[0] in _STDIN if arg.read else words[0] == "-"


def _values(command: Command, typed: Typed, own_name: Callable[[], str | None]) -> Json:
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
                continue
            value = _value(arg, words, problems) if words else _left_out(command, arg, own_name)
            if value is not None:
                values[arg.dest] = value
    with problems:
        _require_one_each(used)
        command.require_compatible([arg.dest for arg in used])
    problems.raise_any()  # A call that has failed already must not wait on stdin.
    if stdin:
        values["body"] = arguments.read_body(stdin)
    return values


def _pick(result: Any, fields: list[str] | None) -> Any:
    """The result with only those keys in its rows."""
    if not fields:
        return result
    if isinstance(result, list):
        return [{name: row[name] for name in fields if name in row} for row in result]
    return {key: _pick(value, fields) if key in _ROW_LISTS else value for key, value in result.items()}


def _name_in_harness(box: Connection) -> str | None:
    if environment.shells() and (box.remote or os.path.exists(box.link.path)):
        from agent_mail.inbox.brief import whoami

        return box.call(whoami)
    return None


def _reader(box: Connection, declared: operation.Operation, typed: Typed) -> str | None:
    """A caller that gives its name may be a program, which gets names and whole ids back."""
    gives_name = any(arg.is_caller and arg.name in typed for arg in declared.args)
    if gives_name or "model" not in declared.callers:
        return None
    name = _name_in_harness(box)
    return name if environment.identity() in (None, name) else None


def _shown(box: Connection, result: Any, fields: list[str] | None = None) -> Any:
    return _pick(names.with_short_ids(result) if box.caller["reader"] else result, fields)


def _hand_over(box: Connection, declared: operation.Operation, given: Json, fields: list[str] | None = None) -> None:
    from agent_mail.inbox.ack import Handed
    from agent_mail.system import signals

    signals.unwind()
    box.link.stays_open = True
    handed = box.run(declared, given)
    with Handed(box, given["agent"], handed["holder"]):
        box.link.listener = None
        output.emit(_shown(box, handed["result"], fields))
        if handed["holder"]:
            output.require_taken()


def _receive(box: Connection, given: Json) -> None:
    from agent_mail.inbox.receive import receive

    if given.get("wait"):  # By default it ends before the harness would end the command.
        limits_of_shells = (shell.wait_seconds for shell in environment.shells().values())
        given.setdefault("timeout", min(limits_of_shells, default=limits.WAIT_SECONDS))
    if "timeout" in given:
        box.link.listener = 1
    _hand_over(box, operation.of(receive), given)


def _withdraw(box: Connection, receipt: Receipt) -> bool:
    from agent_mail.mail.send import withdraw

    try:
        return box.call(withdraw, agent=receipt["sender"], id=receipt["id"])
    except MailError:
        return False


def _picked_option(words: list[str]) -> int:
    if len(words) > 1 or words[0].strip() not in _OPTION_NUMBERS:
        raise MailError("invalid_value", "--choice takes the number of one option, from 1 to 6.")
    return int(words[0])


def _post(box: Connection, declared: operation.Operation, given: Json, wait: Json) -> None:
    """Without a receipt the caller will retry, so the mail is taken back if it still can be."""
    if declared.name == "reply" and "choices" in given and "blocks" not in given:
        given["choice"] = _picked_option(given.pop("choices"))
    receipt: Receipt = box.run(declared, given)
    try:
        if wait:
            _receive(box, {"agent": receipt["sender"], "after": receipt, **wait})
        else:
            output.emit(_shown(box, receipt))
    except MailError as error:
        if receipt.get("duplicate"):
            raise
        is_mail_alone = declared.name in ("send", "reply") and given.keys().isdisjoint({"replaces", "resolve"})
        if is_mail_alone and not wait and _withdraw(box, receipt):
            raise MailError(error.code, f"{error.message} Nothing was sent, so a retry is safe.") from None
        message = f"{error.message} The message was sent all the same. Do not send it again."
        raise MailError(error.code, message, changed=True, id=receipt["id"]) from None


def _has_changed(declared: operation.Operation, given: Json, result: Any) -> bool:
    if declared.name == "phone":
        return "url" in given or "off" in given
    if declared.name in ("ack", "cleanup"):
        return bool(result.get("count") or result.get("deleted_count"))
    assert declared.manual
    return declared.retry == "never" or declared.manual.mutating


def _operate(box: Connection, declared: operation.Operation, given: Json, own: Json) -> int:
    """`own` has the values of the console's own flags. The commands that are named here do more than print."""
    fields = own.get("fields")
    if declared.name == "doctor":
        from agent_mail.harness.setup import doctor

        return doctor.diagnose(box, given, own.get("allow", []))
    if declared.retry == "keyed":
        _post(box, declared, given, wait=own)
    elif declared.name == "receive":
        _receive(box, given)
    elif declared.name == "read":
        if environment.shells() and "limit" not in given:
            given["budget"] = limits.DELIVERY_BYTES - (_ENVELOPE_BYTES if given.get("envelope") else 0)
        _hand_over(box, declared, given, fields)
    elif declared.name == "watch":
        from agent_mail.system import signals

        signals.unwind()
        box.link.listener = 1
        output.emit(box.run(declared, given))
    else:
        if declared.name == "search" and "body" in (fields or ()):
            given["whole"] = True
        result = box.run(declared, given)
        output.emit(_shown(box, result, fields), changed=_has_changed(declared, given, result))
    return 0


def perform(command: operation.Command, typed: Typed) -> int:
    if not isinstance(command, operation.Operation):
        status: int = command.apply(_values(command, typed, environment.identity))
        return status
    with Connection() as box:
        box.caller["conversations"] = environment.conversations()
        box.caller["reader"] = _reader(box, command, typed)
        given = _values(command, typed, lambda: box.caller["reader"] or environment.identity() or _name_in_harness(box))
        if "--ref" in typed:
            given["refs"] = [box.located(path) for path in given["refs"]]
        own = {name: given.pop(name) for name in list(given) if name not in command.parameters}
        return _operate(box, command, given, own)
