"""Running a command whose words are parsed, and printing its result. Mail is read only once it has reached stdout."""

from __future__ import annotations

import os

from agent_mail import environment, harness, operation
from agent_mail.connection import Connection
from agent_mail.console import output, values
from agent_mail.model import limits
from agent_mail.model.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.model.records import Json, Receipt

# What the keys of `read --envelope` take, besides the messages.
_ENVELOPE_BYTES = 1200
_ROW_LISTS = ("open", "owes", "awaits", "messages")
_OPTION_NUMBERS = ("1", "2", "3", "4", "5", "6")


def _pick(result: Any, fields: list[str] | None) -> Any:
    """The result with only those keys in its rows."""
    if not fields:
        return result
    if isinstance(result, list):
        return [{name: row[name] for name in fields if name in row} for row in result]
    return {key: _pick(value, fields) if key in _ROW_LISTS else value for key, value in result.items()}


def _own_name(box: Connection) -> str | None:
    if name := environment.identity():
        return name
    if harness.shells() and (box.remote or os.path.exists(box.link.path)):
        from agent_mail.core.operations.team import whoami

        return box.call(whoami)
    return None


def _hand_over(box: Connection, declared: operation.Operation, given: Json, fields: list[str] | None = None) -> None:
    from agent_mail.core.operations.ack import Lease
    from agent_mail.system import signals

    signals.unwind()
    box.link.stays_open = True
    handed = box.run(declared, given)
    with Lease(box, given["agent"], handed["holder"]):
        box.link.listener = None
        output.emit(_pick(handed["result"], fields))
        if handed["holder"]:
            output.require_taken()


def _receive(box: Connection, given: Json) -> None:
    from agent_mail.core.operations.receive import receive

    if given.get("wait"):  # By default it ends before the harness would end the command.
        limits_of_shells = (shell.wait_seconds for shell in harness.shells().values())
        given.setdefault("timeout", min(limits_of_shells, default=limits.WAIT_SECONDS))
    if "timeout" in given:
        box.link.listener = 1
    _hand_over(box, operation.of(receive), given)


def _read(box: Connection, declared: operation.Operation, given: Json, fields: list[str] | None) -> None:
    if harness.shells() and "limit" not in given:
        given["budget"] = limits.DELIVERY_BYTES - (_ENVELOPE_BYTES if given.get("envelope") else 0)
    _hand_over(box, declared, given, fields)


def _watch(box: Connection, declared: operation.Operation, given: Json) -> None:
    from agent_mail.system import signals

    signals.unwind()
    box.link.listener = 1
    output.emit(box.run(declared, given))


def _withdraw(box: Connection, receipt: Receipt) -> bool:
    from agent_mail.core.operations.send import withdraw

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
            output.emit(receipt)
    except MailError as error:
        if receipt.get("duplicate"):
            raise
        is_mail_alone = declared.name in ("send", "reply") and "replaces" not in given and "resolve" not in given
        if is_mail_alone and not wait and _withdraw(box, receipt):
            raise MailError(error.code, f"{error.message} Nothing was sent, so a retry is safe.") from None
        message = f"{error.message} The message was sent all the same. Do not send it again."
        raise MailError(error.code, message, changed=True, id=receipt["id"]) from None


def _has_changed(declared: operation.Operation, given: Json, result: Any) -> bool:
    if declared.name == "phone":
        return "url" in given or "off" in given
    if declared.name in ("ack", "cleanup"):
        return bool(result.get("count") or result.get("deleted_count"))
    return declared.retry == "never" or bool(declared.manual and declared.manual.mutating)


def _operate(box: Connection, declared: operation.Operation, given: Json, own: Json) -> int:
    """`own` has the values of the console's own flags. The commands that are named here do more than print."""
    fields = own.get("fields")
    if declared.name == "doctor":
        from agent_mail.console.commands import doctor

        return doctor.diagnose(box, given, own.get("allow", []))
    if declared.retry == "keyed":
        _post(box, declared, given, wait=own)
    elif declared.name == "receive":
        _receive(box, given)
    elif declared.name == "read":
        _read(box, declared, given, fields)
    elif declared.name == "watch":
        _watch(box, declared, given)
    else:
        if declared.name == "search" and "body" in (fields or ()):
            given["whole"] = True
        result = box.run(declared, given)
        output.emit(_pick(result, fields), changed=_has_changed(declared, given, result))
    return 0


def perform(command: operation.Command, typed: values.Typed) -> int:
    if not isinstance(command, operation.Operation):
        status: int = command.apply(values.of(command, typed, environment.identity))
        return status
    with Connection() as box:
        box.caller["conversations"] = harness.conversations()
        given = values.of(command, typed, lambda: _own_name(box))
        if "--ref" in typed:
            given["refs"] = [box.located(path) for path in given["refs"]]
        own = {name: given.pop(name) for name in list(given) if name not in command.parameters}
        return _operate(box, command, given, own)
