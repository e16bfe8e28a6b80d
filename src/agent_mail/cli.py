"""The one dispatcher: it builds a command's parser from its declaration, and turns errors into output."""

from __future__ import annotations

import gc
import os
import sys

# Collecting garbage during the imports costs a tenth of a call, so the first collection is put off. The later ones
# come as often as usual.
_USUAL_THRESHOLDS = gc.get_threshold()
gc.callbacks.append(lambda *_: gc.set_threshold(*_USUAL_THRESHOLDS))
gc.set_threshold(50_000)

# ruff: noqa: E402
from agent_mail import __version__
from agent_mail.base import environment, names, operation
from agent_mail.base.errors import MailError, Problems
from agent_mail.base.text import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import NoReturn

    from agent_mail.calls import Typed

# No typed word can hold a NUL, so in front of a word it tells argparse that this is text, and no flag.
_TEXT = "\0"
_HELP = {"--help", "-h"}
# No model is taught these, so on a terminal they print words.
_FOR_PEOPLE = ("setup", "doctor", "pause", "phone", "backup", "restore", "cleanup")


def _refuse(message: str) -> NoReturn:
    raise MailError("usage", f"{message.replace('ignored explicit argument', 'it takes no value, not')}.")


def _parser(command: operation.Command) -> ArgumentParser:
    import argparse

    # Its errors become part of ours, which are English. Looking for a translation would take a thirtieth of the call.
    argparse._ = str  # type: ignore[attr-defined]
    # With a `usage` and a group, argparse builds no help formatter, which would import shutil.
    parser = argparse.ArgumentParser(command.name, usage="", add_help=False, allow_abbrev=False)
    parser.error = _refuse  # type: ignore[method-assign]
    group = parser.add_argument_group()
    for flag in (*_HELP, "--text"):
        group.add_argument(flag, dest=flag, action="append_const", const="")
    for arg in command.args:
        if arg.is_switch:
            group.add_argument(arg.name, dest=arg.name, action="append_const", const="")
        elif not arg.is_positional:
            # A missing value comes back as None, so that it is one problem among the others.
            group.add_argument(arg.name, dest=arg.name, action="append", nargs="?")
        elif arg.name != operation.AFTER_DASHES:
            group.add_argument(arg.name, nargs="*" if arg.is_list else "?")
    return parser


def _marked(command: operation.Command, words: list[str]) -> tuple[list[str], list[str]]:
    """The words with the text of `--body --force` marked as text, and the words that follow `--`."""
    text_flags = {arg.name for arg in command.args if arg.takes_text}
    marked: list[str] = []
    for place, word in enumerate(words):
        flag, equals, text = word.partition("=")
        if marked and marked[-1] in text_flags:
            marked.append(_TEXT + word)
        elif word == "--":
            return marked, words[place + 1 :]
        elif equals and flag in text_flags:
            marked += [flag, _TEXT + text]
        else:
            marked.append(word)
    return marked, []


def _parse(command: operation.Command, words: list[str]) -> tuple[Typed, list[str]]:
    """The words of each argument that was typed, and those that belong to none."""
    marked, after_dashes = _marked(command, words)
    typed: Typed = {}
    if any(arg.name == operation.AFTER_DASHES for arg in command.args):
        typed[operation.AFTER_DASHES] = list(after_dashes)
    else:
        marked += [_TEXT + word for word in after_dashes]
    parsed, left_over = _parser(command).parse_known_intermixed_args(marked)
    for name, found in vars(parsed).items():
        if isinstance(found, str):
            found = [found]
        typed[name] = [word and word.removeprefix(_TEXT) for word in found or ()]
    _allow_for_no_name(command, typed)
    return {name: found for name, found in typed.items() if found}, left_over


def _allow_for_no_name(command: operation.Command, typed: Typed) -> None:
    """An identity has a colon and an id has none, so `reply ID` needs no name in front."""
    positionals = [arg for arg in command.args if arg.is_positional]
    if len(positionals) < 2 or not positionals[0].is_caller:
        return
    caller, following = positionals[0].name, positionals[1].name
    if any(names.is_id(word.strip()) for word in typed[caller] if word):
        typed[following] = typed.pop(caller) + typed[following]


def _refuse_left_over(command: operation.Command, left_over: list[str]) -> None:
    """After a flag that is unknown, nobody can tell its value from a positional, so nothing more is checked."""
    problems = Problems()
    known = [*(arg.name for arg in command.args if not arg.is_positional), "--help", "--text"]
    for flag in (word.partition("=")[0] for word in left_over if word.startswith("-")):
        if command.name == "watch" and flag in ("--timeout", "--poll"):
            problems.add("invalid_flag", f"There is no {flag}. Use --timeout-minutes (5 to 240), or --once.")
        else:
            problems.add("usage", f"{command.name} has no flag {shown(flag)}. {names.suggestion(flag, known)}")
    problems.raise_any()
    word = left_over[0].removeprefix(_TEXT)
    is_recipient = names.is_identity(word) and "--to" in known
    fix = "Name each recipient with --to." if is_recipient else "Quote text that has spaces."
    raise MailError("usage", f"Unexpected argument {shown(word)}. {fix}")


def _print_for_a_person(form: str) -> None:
    from agent_mail import text

    text.use(form)


def _help(name: str | None) -> int:
    from agent_mail.base import output
    from agent_mail.person.sheet import for_stream
    from agent_mail.text import manual

    sheet = for_stream(1)
    if name is None:
        manual.all_commands(sheet)
    else:
        manual.one_command(sheet, name)
    output.write(sheet.text())
    return 0


def _is_a_persons(command: operation.Command, typed: Typed) -> bool:
    given = [word for arg in command.args if arg.is_caller for word in typed.get(arg.name, [])]
    return command.name in _FOR_PEOPLE or any(names.is_person(word or "") for word in given)


def _person_prefers_text(by_default: bool = False) -> bool:
    """Programs and harnesses inherit a person's variables, and some use a terminal too. They must still get JSON."""
    return os.isatty(1) and not environment.shells() and environment.prefers_text(by_default)


def _command(command: operation.Command, words: list[str]) -> int:
    from agent_mail import calls

    if (command.manual and command.manual.for_a_person) or _person_prefers_text(command.name in _FOR_PEOPLE):
        _print_for_a_person(command.name)
    typed, left_over = _parse(command, words)
    if command.manual and typed.keys() & _HELP:
        return _help(command.name)
    if "--text" in typed or _person_prefers_text(_is_a_persons(command, typed)):
        _print_for_a_person("fields" if "--fields" in typed else command.name)
    if left_over:
        _refuse_left_over(command, left_over)
    return calls.perform(command, typed)


def _dispatch(name: str, words: list[str]) -> int:
    from agent_mail.base import output

    output.use_json()
    output.require_stdout()
    command = operation.find(name)
    is_for_programs_only = isinstance(command, operation.Operation) and not command.manual
    if command and not is_for_programs_only:
        return _command(command, words)
    if name == "--version":
        output.write(f"agent-mail {__version__}\n")
        return 0
    if name in _HELP:
        return _help(None)
    from agent_mail.describe import COMMANDS

    if "--text" in words or _person_prefers_text():
        _print_for_a_person("describe")
    known = ["--help", "--version"] if name.startswith("-") else COMMANDS
    raise MailError("usage", f"Unknown command {shown(name)}. {names.suggestion(name, known)}")


def _run(words: list[str]) -> int:
    shim_pid = os.environ.pop("AGENT_MAIL_SHIM_PID", "")
    if shim_pid.isdigit():
        from agent_mail.system import signals

        words = signals.attach_to_shim(int(shim_pid), words)
    name, *rest = words or ["describe"]
    if name == "hook" and _HELP.isdisjoint(rest):
        # It runs after every tool call and must never exit 2 by accident, so it bypasses argparse.
        from agent_mail.harness.hook.main import main as run_hook

        return run_hook(rest)
    if name == "--text":
        name, *rest = rest or ["describe"]
        rest.insert(0, "--text")
    return _dispatch(name, rest)


def main(argv: list[str] | None = None) -> int:
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        except Exception as error:
            from agent_mail.base import output

            failure = environment.explain_here(error)
            output.emit_error(failure)
            return failure.status
    except KeyboardInterrupt as stop:
        from agent_mail.system import signals

        return signals.die_by(stop)


def program() -> int:
    """`main` as a whole process. It leaves no garbage to collect at exit."""
    status = main()
    gc.freeze()
    return status


def script() -> None:
    """The installed command. Output is unbuffered and the file is closed, so it skips the teardown."""
    os._exit(program())
