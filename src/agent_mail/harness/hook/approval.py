"""The command lines that an agent may run without a prompt.

A rule that looks only at a line's first words would also let through `--body-file .env`, so the whole line is checked.
"""

from __future__ import annotations

import os
import re
import shlex

from agent_mail.base import operation
from agent_mail.harness.setup import private
from agent_mail.system import command_lines

FILE_FLAG = "--body-file"
# An interactive shell expands `!` unless a space or the closing quote follows.
_DOUBLE_QUOTED = r'"(?:[^"\\$`!]|! |\\.)*!?"'
# A word in which the shell expands nothing, and that cannot end the command.
_WORD = rf"(?:[\w@%+=:,./-]|'[^']*'|{_DOUBLE_QUOTED}|\\')+"
_SPACE = r" +(?:\\\n *)*"


def _without_here_document(line: str) -> str:
    """The line up to a quoted here-document that ends it. Anything else is left for the caller to refuse."""
    found = re.search(r" +<< ?'(\w+)'\n", line)
    if not found:
        return line
    *text, last = line[found.end() :].split("\n")
    return line[: found.start()] if last == found[1] and last not in text else line


def _is_for_models(verb: str) -> bool:
    """Only this one operation is loaded. `describe` is the manual, and has none."""
    found = operation.find_operation(verb)
    return "model" in found.callers if found else verb == "describe"


def is_everyday(line: str) -> bool:
    """Whether it is mail commands and nothing else, of which the last may have a quoted here-document."""
    programs = [private.command()] if private.is_running() else [["agent-mail"], command_lines.own_command()]
    program = "|".join(re.escape(command_lines.shell_line(words)) for words in programs)
    command = rf"(?:{program}) (\w+)(?:{_SPACE}{_WORD})*(?: 2>&1)?"
    head = _without_here_document(line.strip("\n"))
    if not re.fullmatch(rf" *{command}(?: *(?:&&|;|\n) *{command})* *", head):
        return False
    if not all(map(_is_for_models, re.findall(command, head))):
        return False
    # shlex keeps the line end of a continued line in front of the next word.
    return not any(word.lstrip("\n").startswith(FILE_FLAG) for word in shlex.split(head))


def is_allowed(arguments: object) -> bool:
    """Of a shell tool: mail commands, or the very line of `run --check`, unless that asks to leave a sandbox."""
    if not isinstance(arguments, dict) or not isinstance(line := arguments.get("command"), str):
        return False
    leaves_sandbox = any(value and "sandbox" in name.lower() for name, value in arguments.items())
    is_check = line != "" and line == os.environ.get("AGENT_MAIL_TURN_CHECK")
    return (is_check and not leaves_sandbox) or is_everyday(line)
