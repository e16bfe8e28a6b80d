"""The commands that rules let a model run without a prompt, and Gemini CLI's policy for them.

That harness has no hook that approves a command, so patterns must do what `approval.is_everyday` does. It matches them
against the command as a JSON string that ends in `"` and a NUL, so there a double quote is `\\"` and a line end is
`\\n`. It checks the whole line and then each command in it. It refuses a pattern that looks ahead, repeats a group
or has over 2,048 characters, so a line may have only so many quoted parts, and exceptions are rules of their own.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from agent_mail.base import operation
from agent_mail.harness.hook.approval import FILE_FLAG
from agent_mail.system import command_lines

_FOR_MODELS = [each for each in operation.operations() if "model" in each.callers]
EVERYDAY = [*(each.name for each in _FOR_MODELS), "describe"]
# These lack --body-file, so a rule on their first words is enough.
READ_NO_FILE = [*(each.name for each in _FOR_MODELS if "body" not in each.parameters), "describe"]
# These refuse --body-file beside --body, so a rule that also holds their last words, `--body -`, is enough.
TAKE_A_BODY = [each.name for each in _FOR_MODELS if "body" in each.parameters]

_MOST_QUOTED_PARTS = 20
_ANYTHING = r"[^\x00]*"
_END = r'"\x00'
_UNQUOTED = r"[\w@%+=:,./ -]*"
# Single quotes, double quotes in which nothing expands, an escaped apostrophe, or a continued line.
_QUOTED = r"""('[^'\x00]*'|\\"[^"\\$`]*\\"|\\\\'| \\\\\\n)"""


class Rule(NamedTuple):
    pattern: str
    allows: bool
    priority: int


def gemini_rules(programs: list[list[str]]) -> list[Rule]:
    """Of those that match, the one with the highest priority decides."""
    lines = [json.dumps(command_lines.shell_line(words), ensure_ascii=False)[1:-1] for words in programs]
    start = rf"({'|'.join(map(re.escape, lines))}) ({'|'.join(EVERYDAY)})\b"
    words = _UNQUOTED
    for _ in range(_MOST_QUOTED_PARTS):
        words = f"{_UNQUOTED}(|{_QUOTED}{words})"
    command = f"{start}{words}(| 2>&1)"
    flag_in_any_quotes = r"""['"\\]*""".join(FILE_FLAG)
    return [
        # After the line that ends a here-document, the shell reads commands again.
        Rule(rf'{start}{_ANYTHING}\\nEOF\\n[^"]', allows=False, priority=103),
        # Its text may mention the flag. The command before it is checked again on its own.
        Rule(rf"{command} << ?'EOF'\\n{_ANYTHING}\\nEOF(|\\n){_END}", allows=True, priority=102),
        Rule(f"{start}{_ANYTHING}{flag_in_any_quotes}", allows=False, priority=101),
        Rule(f"{command}{_END}", allows=True, priority=100),
        # Else it would allow any line whose commands are each allowed, whatever assignments and redirections lie
        # between them. Any rule of the user's comes before this one.
        Rule(f"{_ANYTHING}{start}", allows=False, priority=0),
    ]


def _rules_for(check: str) -> list[Rule]:
    line = re.escape(json.dumps(check, ensure_ascii=False)[1:-1])
    return [Rule(f"{line}{_END}", allows=True, priority=100), Rule(f"{_ANYTHING}{line}", allows=False, priority=0)]


def gemini_policy(programs: list[list[str]], check: str | None = None) -> str:
    """The policy file. `check` is one further line that it allows."""
    tables = []
    for rule in gemini_rules(programs) + (_rules_for(check) if check else []):
        pattern = json.dumps(rule.pattern, ensure_ascii=False)
        lines = ["[[rule]]", 'toolName = "run_shell_command"', f"commandRegex = {pattern}"]
        lines.append(f"priority = {rule.priority}")
        if rule.allows:
            # Safe only because the pattern holds the whole line. They let through a here-document with backticks.
            lines += ['decision = "allow"', "allowRedirection = true", "allowCommandSubstitution = true"]
        else:
            lines += ['decision = "ask_user"', 'modes = ["default", "autoEdit", "plan"]']  # YOLO asks nothing.
        tables.append("\n".join(lines) + "\n")
    return "\n".join(tables)
