"""What `setup` wants of one harness in one place, and the kinds of edit that adapters build from it."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from agent_mail import harness
from agent_mail.base import environment
from agent_mail.base.records import Finding
from agent_mail.care.doctor import finding
from agent_mail.harness.setup import entries, private, settings
from agent_mail.harness.setup.entries import Hooks as Hooks
from agent_mail.system import command_lines

_MARK = "Written by `agent-mail setup`, and taken out by `agent-mail setup --remove`."
_BLOCK = re.compile(rf"(?s)(\r\n|\n|\r)?# {re.escape(_MARK)}.*?# End of agent-mail\.(\r\n|\n|\r)?")


class Edit(NamedTuple):
    """One file that `setup` manages."""

    path: str
    change: Callable[[str], str]  # Turns the file's text into the wanted one.
    add: object  # What to merge by hand if that cannot be done.


def _without_block(text: str) -> str:
    def line_end_if_between(found: re.Match[str]) -> str:
        return settings.line_end_of(text) if found.start() > 0 and found.end() < len(text) else ""

    return _BLOCK.sub(line_end_if_between, text)


def _searched_folders() -> list[str]:
    """Those in which a shell looks before it finds `agent-mail`."""
    return list(itertools.takewhile(lambda folder: not shutil.which("agent-mail", path=folder), os.get_exec_path()))


class Plan:
    """`folder` is None for the user's settings, and `mailbox` is None for a remote one."""

    def __init__(
        self, name: str, folder: str | None, mailbox: str | None, remove: bool = False, allow: bool = True
    ) -> None:
        self.name = name
        self.adapter = harness.load(name)
        self.folder = folder
        self.mailbox = mailbox
        self.remove = remove
        searched = _searched_folders() if self.adapter.lifts_sandbox(folder) else []
        self.is_private = private.is_needed(folder or os.getcwd(), searched)
        self.program = private.command() if self.is_private else command_lines.own_command()
        self.allows = allow and not remove  # Whether the mail commands are to run without a prompt.
        self.is_remote = mailbox is None
        self.again = environment.command("setup", name)
        self.scope = self.tag = ""
        if folder is None:
            self.scope = "user"
            self.again += " --user"
        else:  # The tag tells apart the files that several projects keep in one folder of the user's.
            self.tag = f"-{zlib.crc32(os.fsencode(folder)):08x}"

    def words(self, *flags: str) -> list[str]:
        """A hook's command. Once it changes, Codex skips the hook until the user has approved it again."""
        words = [*self.program, "hook", self.name, "--deliver"]
        if self.scope:
            words += ["--scope", self.scope]
        if self.is_remote:
            words.append("--remote")
        return [*words, *flags]

    def line(self, *flags: str, shell: command_lines.Syntax | None = None) -> str:
        """A hook's command, for the shell in which this harness runs it."""
        native = self.adapter.windows_shell if sys.platform == "win32" else "posix"
        return command_lines.shell_line(self.words(*flags), shell or native)

    def programs(self) -> list[list[str]]:
        """How agents call it. Off the PATH, the hooks print the whole command."""
        if self.is_private:
            return [self.program]  # The bare name may lead into the project.
        return [["agent-mail"]] if shutil.which("agent-mail") else [["agent-mail"], self.program]

    def prefixes(self, verbs: list[str]) -> list[str]:
        """How a command line with one of these verbs begins."""
        return [command_lines.shell_line([*words, verb]) for words in self.programs() for verb in verbs]

    def is_among(self, folders: list[str]) -> bool:
        """Whether the mailbox is a local one under one of these."""
        if self.mailbox is None:
            return False
        places = [os.path.expanduser(folder) for folder in folders if "\0" not in folder]
        return any(os.path.isabs(place) and private.lies_under(self.mailbox, place) for place in places)

    def is_other_mailbox(self, path: str) -> bool:
        """Whether the path names another file than the mailbox in use."""
        return self.mailbox is None or os.path.realpath(path) != os.path.realpath(self.mailbox)

    def other_mailbox(self, message: str) -> Finding:
        """For `doctor`."""
        return finding("other_mailbox", message, "Use one mailbox everywhere.")

    def no_permission(self) -> Finding:
        """For `doctor`."""
        return finding("no_permission", "Nothing allows the mail commands, so an agent stalls on a prompt.", self.again)

    def no_sandbox_rule(self, fix: str) -> Finding:
        """For `doctor`."""
        return finding("no_sandbox_rule", "The mail commands cannot reach the mailbox from the sandbox.", fix)

    def open_sandbox(self, setting: str) -> Finding:
        """For `doctor`. The manual of 0.8.0 had users write this setting."""
        message = "The sandbox may write the mailbox's folder, so a model can run every command on it."
        return finding("unsafe_permission", message, f"Take the folder that holds {self.mailbox} out of {setting}.")

    def theirs(self, path: str) -> str:
        """A text file without our block."""
        return _without_block(settings.text_of(path))

    def own_text(self, path: str) -> str:
        """The text of a file that `setup` wrote, or "" for any other."""
        text = settings.text_of(path)
        return text if _MARK in text else ""

    def settings(
        self,
        path: str,
        hooks: Hooks,
        rules: list[str] | None = None,
        version: int | None = None,
        policies: tuple[str, str] | None = None,
    ) -> Edit:
        """Our hook entries and rules in a JSON file that is the user's."""
        hooks = {} if self.remove else hooks

        def wanted(data: dict[str, Any]) -> dict[str, Any]:
            data = entries.merged(data, self.name, hooks, version)
            if policies:
                data = entries.with_policies(data, *policies, is_wanted=self.allows)
            return data if rules is None else entries.with_rules(data, rules)

        def change(text: str) -> str:
            try:
                data = settings.parse(text)
                return text if wanted(data) == data else settings.render(wanted(data), text)
            except settings.UnsafeError:
                if hooks or entries.calls_hook(text, self.name):
                    raise
                return text  # There is nothing to add, and nothing to take out.

        return Edit(path, change, wanted({}))

    def own_file(self, path: str, content: str | None, comment: str = "#") -> Edit:
        """A file that is ours alone."""
        whole = "" if self.remove or content is None else f"{comment} {_MARK}\n{content}"

        def change(text: str) -> str:
            if text.strip() and _MARK not in text:
                raise settings.UnsafeError("it was not written by agent-mail")
            return whole

        return Edit(path, change, whole)

    def without_block(self, path: str) -> Edit:
        """Takes out the marked lines with which earlier releases opened a sandbox, from a file that is the user's."""
        return Edit(path, _without_block, "")

    def deletion(self, path: str) -> Edit:
        """Of a file that an earlier release left."""
        return Edit(path, lambda _text: "", "")
