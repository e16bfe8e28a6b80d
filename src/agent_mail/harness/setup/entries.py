"""Telling our entries in a settings file from the user's, and replacing them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from agent_mail.harness.hook.call import SWITCHES, program_name
from agent_mail.harness.setup import permissions
from agent_mail.harness.setup.settings import UnsafeError

Hooks = dict[str, list[Any]]
_START = (
    r"import sys; sys\.path\.(?:append\(|insert\(0, )['\"](?P<folder>.*)['\"]\); "
    r"from agent_mail\.cli import program; sys\.exit\(program\(\)\)"
)

# The verbs of the rules that 0.7.0 wrote, in their order.
_OLD_VERBS = [
    *("send", "reply", "receive", "read", "watch", "ack", "resolve", "escalate", "retract", "open"),
    *("assign", "report", "tasks", "join", "brief", "status", "search", "describe"),
]


def lines_in(value: object) -> Iterator[str]:
    """Every command line under a part of the settings."""
    if isinstance(value, dict):
        yield from (line for key in ("command", "bash") if isinstance(line := value.get(key), str))
        yield from lines_in(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from lines_in(each)


def _words(line: str) -> list[str]:
    if line.startswith("& "):  # PowerShell.
        return [re.sub("(['\u2018-\u201b])\\1", r"\1", word) for word in re.findall(r"'((?:[^']|'')*)'", line)]
    try:
        return shlex.split(line.replace("\\", "/") if re.match(r'"?\w:\\', line) else line)
    except ValueError:
        return line.split()  # 0.6.0 left an apostrophe in a Windows path unquoted.


def program_in(line: str, harness: str) -> list[str] | None:
    """The program of any installation's plain hook call. One that the user has wrapped or extended is theirs."""
    words = _words(line)
    if "hook" not in words[1:]:
        return None
    program = words[: words.index("hook", 1)]
    flags = " ".join(words[len(program) + 1 :])
    if not re.fullmatch(rf"{harness}( ({'|'.join(SWITCHES)}|--(scope|event) \w+))*", flags):
        return None
    return program if _is_our_program(*program) else None


def _is_our_program(first: str, *rest: str) -> bool:
    if not re.match(r"/|\w:[/\\]|[\w.-]+$", first):
        return False
    if not rest:
        return program_name(first) in ("agent-mail", "agent-mail.pyz")
    if not program_name(first).startswith(("python", "pypy")):
        return False
    *options, last = rest
    if options == ["-m"]:
        return last == "agent_mail"
    if options == ["-I", "-c"]:
        return bool(re.fullmatch(_START, last))
    return options in ([], ["-I"]) and "agent-mail" in last


def calls_hook(line: str, harness: str) -> bool:
    """Whether the line runs our hook, plain or wrapped."""
    return re.search(rf"(?s)agent.mail.*hook'? '?{harness}", line) is not None


def paths_of(program: list[str]) -> list[str]:
    """What must exist for it to run."""
    start = re.fullmatch(_START, program[-1])
    last = os.path.join(start["folder"], "agent_mail") if start else program[-1]
    return [path for path in dict.fromkeys([program[0], last]) if os.path.isabs(path)]


def _is_ours(handler: object, harness: str) -> bool:
    if not isinstance(handler, dict):
        return False
    line = handler.get("command") or handler.get("bash")
    return isinstance(line, str) and program_in(line, harness) is not None


def _without_ours(groups: list[Any], harness: str) -> list[Any]:
    kept = []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if isinstance(handlers, list) and any(_is_ours(handler, harness) for handler in handlers):
            if others := [handler for handler in handlers if not _is_ours(handler, harness)]:
                kept.append({**group, "hooks": others})
        elif not _is_ours(group, harness):
            kept.append(group)
    return kept


def _merged_groups(groups: list[Any], harness: str, wanted: list[Any]) -> list[Any]:
    theirs = _without_ours(groups, harness)
    if any(calls_hook(line, harness) for line in lines_in(theirs)):
        wanted = []  # The user has wrapped ours, and a second one would deliver twice.
    if [group for group in groups if group not in theirs] == wanted:
        return groups  # Already right, wherever the user has moved it to.
    return theirs + wanted


def merged(data: dict[str, Any], harness: str, ours: Hooks, version: int | None = None) -> dict[str, Any]:
    """The settings with our entries replaced by `ours`, which is empty for a removal."""
    before = data.get("hooks", {})
    if not isinstance(before, dict) or not all(isinstance(before.get(event, []), list) for event in ours):
        raise UnsafeError('its "hooks" is not an object of arrays')
    hooks = dict(before)
    for event in {**before, **ours}:
        groups = before.get(event, [])
        if isinstance(groups, list):
            hooks[event] = _merged_groups(groups, harness, ours.get(event, []))
            if groups and not hooks[event]:
                del hooks[event]  # It held only ours.
    if hooks == before:
        return data
    result = {**data, "hooks": hooks}
    if version and ours and "version" not in data:
        return {"version": version, **result}
    if not hooks and not version:
        del result["hooks"]
    return result


def _starts_with_run(rules: list[Any], verbs: list[str], ending: str = ":*") -> bool:
    """Ours stand as unbroken runs, one rule for each verb, so a rule of the user's own for the same command stays."""
    return len(rules) >= len(verbs) and all(
        isinstance(rule, str) and re.fullmatch(rf"(?s)Bash\(.*agent.mail.* {verb}{re.escape(ending)}\)", rule)
        for rule, verb in zip(rules, verbs, strict=False)
    )


def has_old_rules(rules: list[str]) -> bool:
    """Whether Claude Code's allow list has the rules of 0.7.0, which let --body-file through."""
    return any(_starts_with_run(rules[place:], _OLD_VERBS) for place in range(len(rules)))


def _ours_and_theirs(rules: list[Any]) -> tuple[list[Any], list[Any]]:
    runs = [(_OLD_VERBS, ":*"), (permissions.READ_NO_FILE, ":*"), (permissions.TAKE_A_BODY, " * --body -")]
    ours, theirs = [], []
    while rules:
        run = next((verbs for verbs, ending in runs if _starts_with_run(rules, verbs, ending)), None)
        if run:
            ours += rules[: len(run)]
            rules = rules[len(run) :]
        else:
            theirs.append(rules[0])
            rules = rules[1:]
    return ours, theirs


def with_rules(data: dict[str, Any], rules: list[str]) -> dict[str, Any]:
    """Claude Code's settings with our allow rules replaced by `rules`."""
    section = data.get("permissions", {})
    if not isinstance(section, dict) or not isinstance(section.get("allow", []), list):
        raise UnsafeError('its "permissions" has no plain "allow" array')
    ours, theirs = _ours_and_theirs(section.get("allow", []))
    if ours == rules:
        return data
    result = {**data, "permissions": {**section, "allow": theirs + rules}}
    if not result["permissions"]["allow"]:
        del result["permissions"]["allow"]
    if not result["permissions"]:
        del result["permissions"]
    return result


def with_policies(data: dict[str, Any], ours: str, users: str, is_wanted: bool) -> dict[str, Any]:
    """Gemini CLI's settings with our policy named, or not. Any name there displaces the user's folder of policies."""
    paths = data.get("policyPaths", [])
    if not isinstance(paths, list):
        raise UnsafeError('its "policyPaths" is not an array')
    if is_wanted:
        missing = [path for path in (ours, users) if path not in paths]
        return {**data, "policyPaths": paths + missing}
    if ours not in paths:
        return data
    place = paths.index(ours)
    # Before ours, the folder is the user's own entry.
    kept = paths[:place] + [path for path in paths[place:] if path not in (ours, users)]
    result = {**data, "policyPaths": kept}
    if not kept:
        del result["policyPaths"]
    return result
