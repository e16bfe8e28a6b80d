"""What a harness is like. The defaults are the conventions that most harnesses share with Claude Code."""

from __future__ import annotations

import os

from agent_mail.base.text import render
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar, Literal

    from agent_mail.base.records import Finding, HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.headless import Headless, Reading
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Plan
    from agent_mail.system.command_lines import Syntax

    # What can start a turn in an idle conversation: a waiting hook, the agent's own watch, `run`, or nothing.
    Waking = Literal["hook", "watch", "run", "none"]

# The harness's limit for a waiting hook. Node's timers overflow at 24.8 days.
WAITER_SECONDS = 21 * 86400

# The user has answered a prompt. It goes as a sub-agent's event, which changes the activity and settles no mail.
PROMPT_ANSWERED: HookEvent = {"kind": "batch", "subagent": True}


class Adapter:
    """One harness. A subclass overrides what differs, and adds only private names."""

    events: ClassVar[dict[str, HookKind]] = {}
    mute_events: tuple[str, ...] = ()  # Their answers cannot reach the model.
    programs: tuple[str, ...] = ()  # Any of these on the PATH shows that it is installed.
    project_file = ""
    user_folder = ""  # Under the home folder, unless `user_variable` moves it.
    user_variable = ""
    user_subfolder = ""  # For a variable that names only the folder above the harness's own.
    user_file = ""
    windows_shell: Syntax = "powershell"
    # The bytes of mail in one answer. With its frame that is under 10,000, the lowest cap among the harnesses.
    budget = 7800
    carries_mail = True  # If not, its hooks only say that mail has come, and the agent fetches it.
    wake_carries_mail = True
    wake_status = 0
    takes_warnings = True  # If not, its answers have no key for a word to the user, but it logs stderr.
    takes_rules = True  # Whether `setup` can let the mail commands run without a prompt.
    takes_here_documents = True  # Whether a mail command with one runs without a prompt.
    trust = ""  # What the user must do before it runs the hooks.
    further_step = ""  # What else `setup` leaves to the user.
    reports_cost = False  # In a headless turn.
    takes_cap = False  # Whether it ends a headless turn by itself at `Headless.cap`.

    def kind(self, call: Call) -> HookKind | None:
        """What the event means, or None if it is to be ignored."""
        return self.events.get(call.name)

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        """What only this harness knows about an event."""
        return {"subagent": bool(call.payload.get("agent_id"))}

    def failure(self, call: Call) -> HookFailure:
        """Why a turn has failed, as far as its event says."""
        return "failed"

    def host(self, call: Call) -> int:
        """The process whose end is the conversation's."""
        return call.lineage()[-1][0]

    def is_one_shot(self, call: Call) -> bool:
        """A run of one prompt has no idle time, and would only wait for its hooks to end."""
        has_prompt_flag = any(word.partition("=")[0] in ("-p", "--prompt") for word in call.harness_words())
        return has_prompt_flag or call.is_piped()

    def is_ending(self, call: Call) -> bool:
        """Whether the harness now only waits for its background hooks, so that it can exit."""
        return False

    def waking(self, call: Call) -> Waking:
        """What can start a turn once this conversation is idle."""
        return "none"

    def missed_event(self, call: Call) -> HookEvent | None:
        """What has happened in a turn with no hook to say so: a failure, or `PROMPT_ANSWERED`.

        The waiting hook asks this every few seconds while the turn is in doubt, so it starts no process.
        """
        return None

    def on_start(self, call: Call) -> str | None:
        """Anything to do before the mailbox is asked. Returns a warning for the user."""
        return None

    def nothing(self, call: Call) -> Json:
        """The answer that changes nothing."""
        return {}

    def context(self, call: Call, text: str) -> Json:
        """The answer that shows the text to the model."""
        return {"hookSpecificOutput": {"hookEventName": call.name, "additionalContext": text}}

    def block(self, call: Call, text: str) -> Json:
        """The answer to a stop that makes the turn go on, with this text."""
        return {"decision": "block", "reason": text}

    def trouble(self, call: Call, text: str) -> Json:
        """Shown to the user, not the model."""
        if self.takes_warnings:
            return {"systemMessage": text}
        streams.tell(render(text) + "\n")
        return self.nothing(call)

    def approval(self, call: Call) -> Json | None:
        """For `--approve`: the answer that lets an everyday mail command run without a prompt."""
        return None

    def wake(self, call: Call, text: str) -> bool:
        """Start a turn with this text. Returns whether the harness has it."""
        return False

    def headless(self, turn: Headless) -> list[str]:
        """For `run`: the words that start one turn, in which the mail commands are allowed and nothing more."""
        raise NotImplementedError

    def read_event(self, event: Json, reading: Reading) -> None:
        """Take in one line of that turn's output."""
        raise NotImplementedError

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        """Take in what is known only once that turn's processes have ended. It has no `status` if `run` ended it."""

    def own_cap(self, words: list[str]) -> float | None:
        """The dollars to which the user's own flags limit a turn."""
        return None

    def opening(self, conversation: str) -> list[str]:
        """The words with which a person opens a conversation."""
        return [f"--resume={conversation}"]

    def user_path(self, *parts: str) -> str:
        """A path in the harness's own folder of user settings."""
        folder = os.environ.get(self.user_variable) or os.path.join(os.path.expanduser("~"), self.user_folder)
        return os.path.abspath(os.path.join(folder, self.user_subfolder, *parts))

    def user_files(self, pattern: str, ending: str) -> list[str]:
        """Those in that folder whose path is this pattern and then this literal ending."""
        import glob

        return sorted(glob.glob(os.path.join(glob.escape(self.user_path()), *pattern.split("/")) + glob.escape(ending)))

    def settings_path(self, folder: str | None) -> str:
        """Where the hooks are: in a project's folder, or with None for the user."""
        if folder is None:
            return self.user_path(self.user_file)
        return os.path.join(folder, *self.project_file.split("/"))

    def lifts_sandbox(self, folder: str | None) -> bool:
        """Whether mail commands get out of a sandbox. So would any program of our name that comes first on the PATH."""
        return False

    def edits(self, plan: Plan) -> list[Edit]:
        """The files that `setup` manages, the one with the hooks first."""
        raise NotImplementedError

    def faults(self, plan: Plan) -> list[Finding]:
        """For `doctor`, where hooks are set up: what else is wrong."""
        return []

    def unsafe_files(self, plan: Plan) -> list[str]:
        """For `doctor`: the files with rules of ours that allow more than the mailbox."""
        return []

    def has_plugin(self, folder: str) -> bool:
        """Whether a plugin brings the hooks to this folder, in place of `setup`."""
        return False

    def is_not_listening(self, folder: str) -> bool:
        """Whether it is running in this folder, but has not started its hooks."""
        return False
