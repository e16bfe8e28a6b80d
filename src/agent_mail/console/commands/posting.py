"""The commands that store mail: `send`, `reply`, `assign` and `report`."""

from __future__ import annotations

from agent_mail import operations
from agent_mail.console import output
from agent_mail.model import limits
from agent_mail.model.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.console.call import Call
    from agent_mail.model.records import Json, Receipt

_OPTION_NUMBERS = ("1", "2", "3", "4", "5", "6")


def _body(call: Call) -> str | None:
    source = "-" if call.args.body == "-" else call.args.body_file
    if source is None:
        typed: str | None = call.args.body
        return typed
    if call.problems.found and source in ("-", "/dev/stdin"):
        return None  # A call that has failed already must not wait on stdin.
    from agent_mail.console import body

    with call.problems:
        return body.read(source)
    return None


def _options(call: Call) -> Json:
    """What was given, with the body read and each --ref as it is stored."""
    options = dict(call.options)
    with call.problems:
        limits.refs("--ref", call.args.ref)
    if (text := _body(call)) is not None:
        options["body"] = text
    if call.args.ref:
        options["refs"] = [call.box.located(ref) for ref in call.args.ref]
    return options


def _check_question(call: Call, choices: list[str]) -> None:
    """The operation checks this too. Here it is one problem among the others."""
    args = call.args
    blocks = True if "blocks" in call.given else None
    with call.problems:
        limits.require_question_terms(
            blocks, args.quiet, default_action=args.default_action, delegate=args.delegate, choices=choices
        )


def _withdraw(call: Call, receipt: Receipt) -> bool:
    try:
        return call.box.call(operations.WITHDRAW, agent=receipt["sender"], id=receipt["id"])
    except MailError:
        return False


def _finish(call: Call, receipt: Receipt, can_withdraw: bool = False) -> None:
    """Without a receipt the caller will retry, so the mail is taken back if it still can be."""
    waits = call.args.wait or call.args.timeout is not None
    try:
        if waits:
            from agent_mail.console.commands import taking

            taking.deliver(call, agent=receipt["sender"], after=receipt)
        else:
            output.emit(receipt)
    except MailError as error:
        if receipt.get("duplicate"):
            raise
        if can_withdraw and not waits and _withdraw(call, receipt):
            raise MailError(error.code, f"{error.message} Nothing was sent, so a retry is safe.") from None
        message = f"{error.message} The message was sent all the same. Do not send it again."
        raise MailError(error.code, message, changed=True, id=receipt["id"]) from None


def send(call: Call) -> None:
    args = call.args
    if args.to:
        with call.problems:
            limits.require_audience(args.to)
    if args.to and args.blocks:
        with call.problems:
            limits.require_parties(args.sender, args.to, args.delegate)
    _check_question(call, args.choices)
    if args.refs:
        with call.problems:
            call.options["refs"] = limits.refs("--refs", args.refs)
    options = _options(call)
    _finish(call, call.box.send(**options), can_withdraw=not args.replaces)


def reply(call: Call) -> None:
    args = call.args
    if args.choice and args.blocks:
        call.options["choices"] = args.choice
    elif len(args.choice) == 1 and args.choice[0].strip() in _OPTION_NUMBERS:
        call.options["choice"] = int(args.choice[0])
    elif args.choice:
        call.problems.add("invalid_value", "--choice takes the number of one option, from 1 to 6.")
    _check_question(call, call.options.get("choices", []))
    options = _options(call)
    _finish(call, call.box.reply(**options), can_withdraw=not args.resolve)


def assign(call: Call) -> None:
    options = _options(call)
    _finish(call, call.box.assign(**options))


def report(call: Call) -> None:
    options = _options(call)
    _finish(call, call.box.report(**options))
