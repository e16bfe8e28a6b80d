"""Codex CLI."""

from __future__ import annotations

import itertools
import json
import os
import re
import time

from agent_mail.base import environment
from agent_mail.harness.adapters.adapter import PROMPT_ANSWERED, WAITER_SECONDS, Adapter
from agent_mail.harness.adapters.headless import hook_failure, tool_call
from agent_mail.harness.hook.call import last_records, nested, object_from, objects_in, program_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import Finding, HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.adapter import Waking
    from agent_mail.harness.adapters.headless import Headless, Reading
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Hooks, Plan

_ONE_SHOTS = {"exec", "e", "review"}
_PINNED = "host_executable"
# A long command is handed back to the model within seconds, with no hook. The model then waits for it with this tool.
_STILL_RUNNING = "Process running with session ID"
_WAITING_TOOL = "write_stdin"
# What its sandbox stops shows only as the system's own error.
_DENIALS = ("Read-only file system", "Operation not permitted", "patch rejected")
_TOOLS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")


def _is_terminal(words: list[str]) -> bool:
    if not words or program_name(words[0]) != "codex":
        return False
    return not set(words) & {"app-server", "queue", "--managed-daemon", *_ONE_SHOTS}


def _failure_of(error: object) -> HookFailure:
    """Its `codex_error_info` is a name, or a name with the HTTP status under it."""
    if error == "usage_limit_exceeded":
        return "rate_limited"
    if error == "unauthorized":
        return "unauthorized"
    if isinstance(error, dict) and error:
        return hook_failure(http_status=nested(next(iter(error.values())), "http_status_code"))
    return "failed"


def _last_turn(transcript: str) -> list[Json]:
    """Its items, the newest first."""
    items = objects_in([record.get("payload") for record in last_records(transcript)])
    return list(itertools.takewhile(lambda item: item.get("type") != "task_started", items))


def _running_command(turn: list[Json]) -> object:
    """The id of the newest call, if it has found its command still running and no other call can be at a prompt."""
    outputs = [item for item in turn if str(item.get("type")).endswith("_call_output")]
    if not outputs or _STILL_RUNNING not in str(outputs[0].get("output")):
        return None
    returned = [item.get("call_id") for item in outputs]
    for item in turn:
        is_pending = "call_id" in item and item["call_id"] not in returned
        if is_pending and item.get("name") != _WAITING_TOOL:
            return None
    return returned[0]


def _was_denied(item: object) -> bool:
    if nested(item, "status") != "failed":
        return nested(item, "status") == "declined"
    return any(words in str(nested(item, "aggregated_output")) for words in _DENIALS)


def _denials_in(turn: list[Json]) -> list[str]:
    """A command that the sandbox stops at once has no event in its output."""
    denied, lines = set(), []
    for item in turn:
        output, call_id = str(item.get("output")), str(item.get("call_id"))
        if "exited with code 0" not in output and any(words in output for words in _DENIALS):
            denied.add(call_id)
        elif call_id in denied and item.get("name") == "exec_command":
            lines.append(f"shell {nested(object_from(str(item.get('arguments'))), 'cmd')}")
        elif call_id in denied and item.get("name") == "apply_patch":
            lines.append("apply_patch")
    return lines[::-1]


def _step(item: object) -> str:
    if nested(item, "type") == "command_execution":
        import shlex

        command = str(nested(item, "command"))
        try:
            return f"shell {shlex.split(command)[-1]}"  # It is given to a shell as one word.
        except (ValueError, IndexError):
            return f"shell {command}"
    paths = [str(change.get("path")) for change in objects_in(nested(item, "changes"))]
    return " ".join([tool_call(nested(item, "tool") or nested(item, "type"), item), *paths])


def _read_item(item: object, reading: Reading) -> None:
    """A tool has an event at its end, and may have one at its start."""
    kind, item_id = nested(item, "type"), str(nested(item, "id"))
    if kind == "agent_message":
        reading.say(nested(item, "text"))
    elif kind in _TOOLS and item_id not in reading.calls:
        reading.add_step(_step(item), item_id)
    if _was_denied(item):
        reading.denied.append(_step(item))


def _reset_in(message: str) -> float | None:
    """It gives the local time, cut to the minute, and the date unless that is today's."""
    found = re.search(r"ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    if not found:
        return None
    day = f"{found[1]} {found[2]}" if found[1] else time.strftime("%b %d %Y")
    try:
        return time.mktime(time.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")) + 60
    except ValueError:
        return None


class Codex(Adapter):
    events: ClassVar[dict[str, HookKind]] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PostToolUse": "tool",
        "PermissionRequest": "asking",
        "Stop": "stop",
        "Interrupt": "failure",
        "SessionEnd": "end",
    }
    programs = ("codex",)
    project_file = ".codex/hooks.json"
    user_folder, user_variable, user_file = ".codex", "CODEX_HOME", "hooks.json"
    wake_carries_mail = False  # It shows a queued message as the user's own words. The prompt's hook carries the mail.
    takes_here_documents = False  # No rule matches such a command, so it stays in the sandbox.
    trust = (
        "Trust the project in Codex, then approve each hook in /hooks. Until then it skips them. "
        "A Codex that has had no prompt hears nothing: give it one, or start it with `agent-mail run`."
    )
    _running: object = None  # The last running command that `missed_event` has reported.

    def _terminal(self, call: Call) -> int | None:
        """The process that shows this conversation. Behind the shared server, it must be the only one in its folder."""
        from agent_mail.system import process

        pid, words = call.lineage()[-1]
        if "--managed-daemon" not in words:
            return pid if _is_terminal(words) else None
        found = [each for each in process.working_in(call.text("cwd")) if _is_terminal(process.inspect(each)[1])]
        return found[0] if len(found) == 1 else None

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        event = super().details(call, kind)
        if kind == "start":
            event["mid_turn"] = True  # It sends this event only as a turn begins.
            event["continues"] = self._terminal(call) is not None
        return event

    def failure(self, call: Call) -> HookFailure:
        """Only an interrupt has a hook. It then starts no queued turn until the user has spoken."""
        return "paused"

    def host(self, call: Call) -> int:
        return self._terminal(call) or super().host(call)

    def is_one_shot(self, call: Call) -> bool:
        return bool(_ONE_SHOTS.intersection(call.harness_words()))

    def _queue(self, call: Call, *words: str) -> bool:
        """Prefers the very program that is running the conversation."""
        import shutil

        from agent_mail.system import commands

        running = next(iter(call.harness_words()), "")
        program = shutil.which(running if program_name(running) == "codex" else "codex")
        return program is not None and not commands.failure_of([program, "queue", *words], b"", 5)

    def waking(self, call: Call) -> Waking:
        if not (call.is_watched or call.is_watch) or self.is_one_shot(call):
            return "none"
        # A release without `queue` takes that word for a prompt, and fails only on the flag.
        return "hook" if self._queue(call, "--thread=probe", "--help") else "none"

    def missed_event(self, call: Call) -> HookEvent | None:
        """It has no hook for an API error, nor for the answer to a prompt, but the transcript shows both."""
        turn = _last_turn(call.text("transcript_path"))
        for item in turn:
            if item.get("type") == "turn_aborted":
                is_interrupt = item.get("reason") == "interrupted"
                return {"kind": "failure", "failure": "interrupted" if is_interrupt else "failed"}
            if item.get("type") == "task_complete":
                return {"kind": "failure", "failure": _failure_of(nested(item, "error", "codex_error_info"))}
        running = _running_command(turn)
        if running is None or running == self._running:
            return None
        self._running = running
        return PROMPT_ANSWERED

    def on_start(self, call: Call) -> str | None:
        """Its shared server runs every conversation with the variables of the terminal that started it."""
        if call.agent and call.agent == environment.identity() and "--managed-daemon" in call.harness_words():
            return (
                f"agent-mail: Codex's shared server gives AGENT_MAIL_ID={call.agent} to every conversation. "
                "For one identity per terminal, start each with `codex --no-daemon`."
            )
        return None

    def wake(self, call: Call, text: str) -> bool:
        return self._queue(call, "--thread", call.conversation, "--message", text)

    def _config_path(self, folder: str | None) -> str:
        return os.path.join(os.path.dirname(self.settings_path(folder)), "config.toml")

    def _rules_path(self, plan: Plan) -> str:
        return os.path.join(os.path.dirname(self.settings_path(plan.folder)), "rules", "agent-mail.rules")

    def _left_rules(self) -> list[str]:
        """Those that stayed behind when the `run` of 0.8.0 was killed."""
        return self.user_files("rules/agent-mail-run-*", ".rules")

    def _hooks(self, plan: Plan) -> Hooks:
        waiter = {"type": "command", "command": plan.line("--watch"), "timeout": WAITER_SECONDS, "async": True}
        hooks: Hooks = {}
        for event, kind in self.events.items():
            timeout = 3 if kind in ("end", "failure") else 10  # It allows an ending or an interrupt 3 s at most.
            handler = {"type": "command", "command": plan.line("--watched"), "timeout": timeout}
            hooks[event] = [{"hooks": [handler, waiter] if kind in ("prompt", "stop") else [handler]}]
        return hooks

    def _rules(self, plan: Plan) -> str:
        import shutil

        from agent_mail.harness.setup.permissions import EVERYDAY

        # Without this entry a rule matches by base name, and so any script that the model calls agent-mail.
        installed = None if plan.is_private else shutil.which("agent-mail")
        paths = json.dumps([os.path.abspath(installed)] if installed else [], ensure_ascii=False)
        lines = [f'{_PINNED}(name="agent-mail", paths={paths})\n']
        for words in plan.programs():
            pattern = json.dumps([*words, EVERYDAY], ensure_ascii=False)
            lines.append(f'prefix_rule(pattern={pattern}, decision="allow")\n')
        return "".join(lines)

    def lifts_sandbox(self, folder: str | None) -> bool:
        return True

    def edits(self, plan: Plan) -> list[Edit]:
        """The rules alone lift the sandbox. With the mailbox's folder writable, every command would work."""
        return [
            plan.settings(self.settings_path(plan.folder), self._hooks(plan)),
            plan.own_file(self._rules_path(plan), self._rules(plan) if plan.allows else None),
            plan.without_block(self._config_path(plan.folder)),
            *map(plan.deletion, self._left_rules()),
        ]

    def faults(self, plan: Plan) -> list[Finding]:
        from agent_mail.harness.setup.settings import toml_strings

        found = []
        if not os.path.exists(self._rules_path(plan)):
            found.append(plan.no_permission())
        for path in (self._config_path(plan.folder), self._config_path(None)):
            if plan.mailbox and os.path.dirname(plan.mailbox) in toml_strings(plan.theirs(path)):
                found.append(plan.open_sandbox(path))
        return found

    def unsafe_files(self, plan: Plan) -> list[str]:
        found = self._left_rules()
        rules, config = self._rules_path(plan), self._config_path(plan.folder)
        text = plan.own_text(rules)
        allows_a_namesake = _PINNED not in text or (plan.is_private and 'pattern=["agent-mail"' in text)
        if text and allows_a_namesake:
            found.append(rules)
        if plan.own_text(config):
            found.append(config)
        return found

    def is_not_listening(self, folder: str) -> bool:
        """Started or resumed, it runs no hook before its first prompt. After that, a waiting hook runs beside it."""
        from agent_mail.system import process

        running = [process.inspect(pid)[1] for pid in process.working_in(folder)]
        has_waiter = any({"hook", "codex", "--watch"} <= set(words) for words in running)
        return any(map(_is_terminal, running)) and not has_waiter

    def headless(self, turn: Headless) -> list[str]:
        """No flag takes a rule, so during the turn one lies among the user's."""
        import zlib

        name = f"agent-mail-turn-{zlib.crc32(os.fsencode(turn.folder)):08x}.rules"
        turn.files[self.user_path("rules", name)] = self._rules(turn.plan)
        words = ["exec", "--json", *turn.words]
        return [*words, "resume", turn.resumed, "-"] if turn.resumed else [*words, "-"]

    def read_event(self, event: Json, reading: Reading) -> None:
        kind = event.get("type")
        if kind == "thread.started":
            reading.conversation = event.get("thread_id")
        elif kind == "turn.completed":
            figures = [nested(event, "usage", name) for name in ("input_tokens", "output_tokens")]
            reading.tokens_so_far = sum(figure for figure in figures if isinstance(figure, int))
            reading.succeed()
        elif kind == "turn.failed":
            message = str(nested(event, "error", "message"))
            reading.fail(message)
            reading.resets_at = _reset_in(message)
            reading.has_prompt = True
        elif kind in ("item.started", "item.completed"):
            _read_item(event.get("item"), reading)

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        for path in self.user_files("sessions/*/*/*/rollout-*-", f"{reading.conversation}.jsonl"):
            reading.denied += _denials_in(_last_turn(path))
        if "already has an active writer" in reading.last_words:
            reading.fail("Another Codex has its conversation open.", kind="open_elsewhere")

    def opening(self, conversation: str) -> list[str]:
        return ["resume", conversation]


ADAPTER = Codex()
