"""Who is in a team, and how each is run: the file of `--team`, with the command line on top."""

from __future__ import annotations

import configparser
import io
import json
import os
import re
import shutil
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from agent_mail import harness
from agent_mail.base import limits, names, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError, Problems
from agent_mail.base.operation import Arg
from agent_mail.base.text import shown
from agent_mail.system import command_lines

HEADLESS = ("claude", "codex", "gemini", "copilot", "opencode", "pi")
# In these a `#` or a `;` after a value is part of it.
_FREE_TEXT = ("instructions", "note", "task", "check", "prepare")

Section = dict[str, Any]


class TeamFile(NamedTuple):
    flags: Section  # Of `run`, by their parameters.
    defaults: Section
    agents: dict[str, Section]


class Profile(NamedTuple):
    """How one agent is run."""

    agent: str
    harness: str | None
    words: list[str]  # The harness's further flags, or else the program.
    instructions: str = ""
    note: str | None = None
    coordinator: str | None = None
    takes_pool: bool = True
    folder: str = ""  # Where it works.
    own_folder: str = ""  # Has its log, and the files of its turn.

    @property
    def log(self) -> str:
        return os.path.join(self.own_folder, "turns.log")

    @property
    def reports_cost(self) -> bool:
        return self.harness is not None and harness.load(self.harness).reports_cost

    def place(self, box: Connection) -> str:
        """A harness keeps its conversations by folder."""
        return f"{self.harness} {box.located(self.folder)}"


class Options(NamedTuple):
    """The team, and the flags with their defaults."""

    profiles: list[Profile]
    team: str | None = None
    worktrees: bool = False
    check: str | None = None
    prepare: str | None = None
    base: str | None = None
    land: bool = False
    task: str | None = None
    again: bool = False
    exit_if_stuck: bool = False
    max_turns: int = 60
    max_parallel: int = 8
    turn_timeout: str = "1h"
    budget: float | Literal["none"] | None = None

    @property
    def agents(self) -> list[str]:
        return [profile.agent for profile in self.profiles]

    @property
    def turn_seconds(self) -> float:
        return (times.length(self.turn_timeout) or 0) / times.SECOND

    @property
    def without_cost(self) -> list[str]:
        """The agents that no budget can hold."""
        return [each.agent for each in self.profiles if not each.reports_cost]


def _words(label: str, line: str) -> list[str]:
    line = line.replace("\\\n", " ").replace("\N{NO-BREAK SPACE}", " ")
    try:
        return [os.path.expanduser(word) for word in command_lines.split(line)]
    except ValueError as error:
        raise MailError("invalid_value", f"{label} cannot be split into words: {error}.") from None


def _choice(label: str, word: str, choices: Sequence[str]) -> str:
    if word.lower() not in choices:
        raise MailError("invalid_value", f"{label} cannot be {shown(word)}. {names.suggestion(word, choices)}")
    return word.lower()


def _yes_or_no(label: str, word: str) -> bool:
    states = configparser.ConfigParser.BOOLEAN_STATES
    return states[_choice(label, word, sorted(states, reverse=True))]


_AGENT_KEYS: dict[str, limits.Check] = {
    "harness": lambda label, word: _choice(label, word, HEADLESS),
    "program": _words,
    "flags": _words,
    "instructions": limits.body,
    "note": limits.line,
    "coordinator": limits.identity,
    "pool": _yes_or_no,
}


def _bare(key: str, value: str) -> str:
    """Without a comment after it, and without quotes around the whole."""
    if key not in _FREE_TEXT:
        value = re.sub(r"""('[^']*'|"[^"]*")|(?:^|\s)[#;].*""", r"\1", value)
    quoted = re.fullmatch(r"""('[^']*'|"[^"]*")(?:\s+#.*)?""", value.strip())
    if quoted is None:
        return value.strip()
    is_path_with_spaces = key == "program" and shutil.which(os.path.expanduser(quoted[1][1:-1]))
    return quoted[1] if is_path_with_spaces else quoted[1][1:-1]


def _value(label: str, key: str, written: str, flags: dict[str, Arg]) -> object:
    known = [*_AGENT_KEYS, *flags]
    if key not in known:
        raise MailError("usage", f"{label} is no key of that section. {names.suggestion(key, known)}")
    if swallowed := re.search(rf"\n({'|'.join(known)}) *=", written):
        raise MailError("usage", f"{label} goes on over the key {swallowed[1]}. Indent all keys alike.")
    value = _bare(key, limits.body(label, written))
    if key in _AGENT_KEYS:
        return _AGENT_KEYS[key](label, value)
    flag = flags[key]
    if flag.is_switch:
        return _yes_or_no(label, value)
    return flag.check(label, flag.read(label, value) if flag.read else value)


def _parse(path: str) -> configparser.ConfigParser:
    # No section is special, and `%` is text.
    parser = configparser.ConfigParser(interpolation=None, default_section="")
    parser.optionxform = lambda key: key.lower().replace("_", "-")  # type: ignore[method-assign,assignment]
    try:
        with open(path, "rb") as file:
            raw = file.read()
        parser.read_file(io.StringIO(raw.decode(json.detect_encoding(raw)), newline=None), path)
    except OSError as error:
        raise MailError("missing_file", f"Cannot read --team {shown(path)}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MailError("bad_encoding", f"{path} is not valid text at line {line}. Save it as UTF-8.") from None
    except configparser.Error as error:
        form = "Write each [section] and each `key = value` once, and indent the further lines of a value."
        raise MailError("usage", f"{' '.join(error.message.split())}. {form}") from None
    return parser


def _section_name(path: str, title: str, earlier: dict[str, Section]) -> str:
    name = title.strip()
    if name.lower() == "team":
        name = "team"
    elif ":" not in name:
        message = f"{path} has the section [{name}]. Write [team], or the name of an agent, such as [web:api]."
        raise MailError("usage", message)
    else:
        limits.identity(f"a section of {path}", name)
    if name in earlier:
        raise MailError("usage", f"{path} has the section [{name}] twice. Keep one.")
    return name


def _check_section(label: str, section: Section, agents: list[str]) -> None:
    if "harness" in section and "program" in section:
        raise MailError("conflict", f"{label} has both harness and program. Keep one.")
    if section.get("program") == []:
        raise MailError("invalid_value", f"{label} has an empty program. Give it a value, or leave it out.")
    coordinator = section.get("coordinator")
    if coordinator and coordinator not in agents and (alike := names.near(coordinator, agents, slips_only=True)):
        raise MailError("invalid_identity", f"{label} has the coordinator {coordinator}. Did you mean {alike[0]}?")


def read(path: str, run_flags: Sequence[Arg]) -> TeamFile:
    """All mistakes in its values are reported together."""
    parser, problems = _parse(path), Problems()
    flags = {flag.name.removeprefix("--"): flag for flag in run_flags}
    sections: dict[str, Section] = {}
    for title in parser.sections():
        name = _section_name(path, title, sections)
        sections[name] = {}
        for key, written in parser.items(title):
            with problems:
                label = f"`{key}` in [{name}] of {path}"
                sections[name][key] = _value(label, key, written, flags if name == "team" else {})
    for name, section in sections.items():
        with problems:
            _check_section(f"[{name}] of {path}", section, list(sections))
    problems.raise_any()
    team = sections.pop("team", {})
    return TeamFile({flag.dest: team.pop(key) for key, flag in flags.items() if key in team}, team, sections)


def _overlay(below: Section, above: Section) -> Section:
    """Flags go with the harness or the program that they were written for."""
    if "harness" in above or "program" in above:
        below = {key: value for key, value in below.items() if key not in ("harness", "program", "flags")}
    return below | above


def _defaults(team: TeamFile, harness: str | None, words: Sequence[str]) -> Section:
    typed: Section = {}
    if harness and harness != team.defaults.get("harness"):
        typed["harness"] = harness
    if words:
        typed["flags" if harness or "harness" in team.defaults else "program"] = list(words)
    return _overlay(team.defaults, typed)


def profiles(team: TeamFile, agents: Sequence[str], harness: str | None, words: Sequence[str]) -> list[Profile]:
    """Names on the command line pick some of the file's agents."""
    defaults, found = _defaults(team, harness, words), []
    for agent in dict.fromkeys(agents or team.agents):
        if team.agents and agent not in team.agents:
            raise MailError("usage", f"The team's file has no [{agent}]. {names.suggestion(agent, team.agents)}")
        keys = _overlay(defaults, team.agents.get(agent, {}))
        if not keys.keys() & {"harness", "program"}:
            ways = "`harness` or `program` in the team's file" if team.agents else "a program after --"
            raise MailError("usage", f"Say what to run as {agent}: --harness NAME, or {ways}.")
        profile = Profile(
            agent=agent,
            harness=keys.get("harness"),
            words=keys.get("program", []) + keys.get("flags", []),
            instructions=keys.get("instructions", ""),
            note=keys.get("note"),
            coordinator=None if keys.get("coordinator") == agent else keys.get("coordinator"),
            takes_pool=keys.get("pool", True),
        )
        found.append(profile)
    return found
