"""Parse, dispatch, and the one place where errors become JSON and exit codes."""

from __future__ import annotations

import gc
import os
import sys

from agent_mail import __version__, environment, output
from agent_mail.errors import MailError, Problems, Signalled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from agent_mail.contract import Command

_SIGINT = 2


def _parse(command: Command, guarded: list[str]) -> Namespace:
    """Only the chosen command's parser is built."""
    import argparse

    # With a width given, argparse does not import shutil to measure the terminal.
    parser = argparse.ArgumentParser(
        "agent-mail",
        add_help=False,
        allow_abbrev=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
    )
    parser.add_argument("--help", action="store_true")
    parser.add_argument("words", nargs="*")
    for arg in command.args:
        if not arg.positional:
            parser.add_argument(arg.name, dest=arg.dest, action="store_true" if arg.kind == "switch" else "append")
    return parser.parse_args(guarded)


def _help(name: str | None) -> None:
    from agent_mail.manual import help_text

    output.write(help_text(name))


def _dispatch(name: str, words: list[str]) -> None:
    from agent_mail import arguments
    from agent_mail.contract import COMMANDS

    output.require_stdout()
    if name == "--version":
        return output.write(f"agent-mail {__version__}\n")
    if name in ("-h", "--help"):
        return _help(None)
    if name not in COMMANDS:
        known = ["--help", "--version"] if name.startswith("-") else COMMANDS
        raise MailError("usage", f"Unknown command {output.cut(name, 80)!r}. {arguments.suggestion(name, known)}")
    command, problems = COMMANDS[name], Problems()
    args = _parse(command, arguments.guard(name, command, words, problems))
    if args.help:
        return _help(name)
    arguments.check(command, args, problems)
    handler = __import__(f"agent_mail.commands.{name}", fromlist=["run"])
    if hasattr(handler, "check"):
        handler.check(args, problems)
    problems.raise_any()
    handler.run(args)
    return None


def _run(words: list[str]) -> int:
    shim_pid = os.environ.pop("AGENT_MAIL_SHIM_PID", "")
    if shim_pid.isdigit():
        from agent_mail.system import shim

        words = shim.attach(int(shim_pid), words)
    name, *rest = words or ["describe"]
    if name == "hook" and rest not in (["-h"], ["--help"]):
        # It runs after every tool call and must never exit 2 by accident, so it bypasses argparse.
        from agent_mail.harness import hook

        return hook.main(rest)
    if name == "_notify":
        from agent_mail import notify

        return notify.main(rest)
    _dispatch(name, rest)
    return 0


def main(argv: list[str] | None = None) -> int:
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        except Exception as error:
            failure = environment.explain_here(error)
            output.emit_error(failure)
            return failure.status
    except (KeyboardInterrupt, Signalled) as stop:
        from agent_mail.system import process

        return process.die_by(getattr(stop, "number", _SIGINT))


def program() -> int:
    """`main` as a whole process. Collecting garbage during the imports and at exit costs a tenth of a call."""
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status
