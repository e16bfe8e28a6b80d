"""The commands that are one call and its result."""

from __future__ import annotations

from agent_mail import environment, operations
from agent_mail.console import output
from agent_mail.model import names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.console.call import Call
    from agent_mail.model.records import Json


def ack(call: Call) -> None:
    if "all" not in call.given and "message_id" not in call.given:
        call.problems.add("usage", "Missing MESSAGE_ID. Give one or more ids, or --all for all that you have read.")
    result = call.box.call(operations.ACK, ids=call.args.message_id, **call.options)
    output.emit(result, changed=bool(result["count"]))


def resolve(call: Call) -> None:
    output.emit(call.box.call(operations.RESOLVE, ids=call.args.id, **call.options), changed=True)


def escalate(call: Call) -> None:
    output.emit(call.box.escalate(**call.options), changed=True)


def retract(call: Call) -> None:
    output.emit(call.box.retract(**call.options), changed=True)


def open(call: Call) -> None:
    found: Json = dict(call.box.open(**call.options))
    for key in ("open", "owes", "awaits"):
        if key in found:
            found[key] = output.pick(found[key], call.args.fields)
    output.emit(found)


def tasks(call: Call) -> None:
    output.emit(call.box.tasks(**call.options))


def join(call: Call) -> None:
    output.emit(call.box.join(**call.options), changed=True)


def leave(call: Call) -> None:
    output.emit(call.box.leave(**call.options), changed=True)


def brief(call: Call) -> None:
    output.emit(call.box.brief(**call.options))


def status(call: Call) -> None:
    output.emit(output.pick(call.box.status(**call.options), call.args.fields))


def log(call: Call) -> None:
    output.emit(call.box.log(**call.options))


def pause(call: Call) -> None:
    caller = environment.identity()
    if caller and names.is_person(caller):
        call.options["person"] = caller
    output.emit(call.box.pause(**call.options), changed=True)


def search(call: Call) -> None:
    args = call.args
    if args.fields and "body" in args.fields:
        call.options["whole"] = True
    output.emit(output.pick(call.box.search(*args.text, to=args.to, **call.options), args.fields))


def cleanup(call: Call) -> None:
    result = call.box.cleanup(**call.options)
    output.emit(result, changed=bool(result.get("deleted_count")))


def backup(call: Call) -> None:
    output.emit(call.box.backup(**call.options), changed=True)


def restore(call: Call) -> None:
    output.emit(call.box.restore(**call.options), changed=True)


def phone(call: Call) -> None:
    output.emit(call.box.phone(**call.options), changed=bool(call.args.url or call.args.off))
