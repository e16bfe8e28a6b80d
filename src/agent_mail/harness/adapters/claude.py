"""Claude Code."""

from __future__ import annotations

import json
import os
import re
import time

from agent_mail.base import environment, times
from agent_mail.harness.adapters.adapter import PROMPT_ANSWERED, WAITER_SECONDS, Adapter
from agent_mail.harness.adapters.headless import figure, tool_call
from agent_mail.harness.hook.call import last_records, nested, objects_in
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import Finding, HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.adapter import Waking
    from agent_mail.harness.adapters.headless import FailureKind, Headless, Reading
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Hooks, Plan

_FAILURES: dict[str, HookFailure] = {
    "rate_limit": "rate_limited",
    "authentication_failed": "unauthorized",
    "oauth_org_not_allowed": "unauthorized",
    "billing_error": "unauthorized",
}
_INTERRUPTED: HookEvent = {"kind": "failure", "failure": "interrupted"}
# How long its session file must have said "idle" before that is believed: it may lag behind a turn's first hook.
_SETTLED_SECONDS = 2
# An interrupted turn has no Stop, so the waiting hook is started with the turn, and runs through it.
_STARTS_WAITER: tuple[HookKind, ...] = ("start", "prompt", "stop", "failure")
# One hook after each round of tool calls brings the mail, so these two only start the waiting hook.
_AFTER_ONE_CALL = ("PostToolUse", "PostToolUseFailure")
_TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_CAP_FLAG = "--max-budget-usd"
_LEAST_CAP = 0.000001  # It refuses 0.
_OWN_ENDINGS: dict[str, FailureKind] = {"error_max_budget_usd": "cap", "error_max_turns": "own_cap"}
_RULES_THAT_SEND = ("Bash(agent-mail send:*", "Bash(agent-mail send *)", "Bash(agent-mail:*", "Bash(agent-mail *")


def _is_interrupt_mark(record: Json) -> bool:
    blocks = objects_in(nested(record, "message", "content"))
    return any(str(block.get("text")).startswith("[Request interrupted by user") for block in blocks)


def _end_in_transcript(call: Call) -> HookEvent | None:
    has_ended = False
    for record in last_records(call.text("transcript_path")):
        if record.get("type") == "system" and record.get("subtype") == "turn_duration":
            has_ended = True
        elif record.get("type") == "user" and _is_interrupt_mark(record):
            return _INTERRUPTED
        elif record.get("type") == "assistant" and record.get("isApiErrorMessage"):
            return {"kind": "failure", "failure": _FAILURES.get(str(record.get("error")), "failed")}
        elif record.get("type") in ("user", "assistant"):
            break
    return {"kind": "failure"} if has_ended else None


def _will_start_a_turn(job: Json) -> bool:
    """Of a background job. One that waits for mail may never end."""
    line, programs = str(job.get("command")), ("agent-mail", environment.command())
    waits_for_mail = any(f"{program} {verb}" in line for program in programs for verb in ("watch", "receive"))
    return job.get("status") in ("running", "pending") and not waits_for_mail


def _may_have_joined(call: Call) -> bool:
    tool_calls = objects_in(call.payload.get("tool_calls")) or [call.payload]
    return any("join" in str(nested(each, "tool_input", "command")) for each in tool_calls)


def _rules(plan: Plan) -> list[str]:
    """Only a rule can allow a part of a line. What no rule can tell from --body-file is left to the hook."""
    from agent_mail.harness.setup import permissions

    rules = [f"Bash({prefix}:*)" for prefix in plan.prefixes(permissions.READ_NO_FILE)]
    return rules + [f"Bash({prefix} * --body -)" for prefix in plan.prefixes(permissions.TAKE_A_BODY)]


def _usages(by_model: object) -> list[Json]:
    return objects_in(list(by_model.values())) if isinstance(by_model, dict) else []


def _read_totals(dollars: object, by_model: object, reading: Reading) -> None:
    """They count the whole conversation, with its sub-agents."""
    if (total := figure(dollars)) and total >= (reading.cost_so_far or 0):
        reading.cost_so_far = total
        tokens = [figure(usage.get(kind)) or 0 for usage in _usages(by_model) for kind in _TOKEN_KINDS]
        reading.tokens_so_far = int(sum(tokens))


def _has_result(reading: Reading) -> bool:
    return reading.good_results > 0 or reading.error is not None


def _read_message(event: Json, reading: Reading) -> None:
    reading.has_prompt = True  # It keeps one that was refused too, and gives the error as a message.
    if event.get("error"):
        return
    for block in objects_in(nested(event, "message", "content")):
        if block.get("type") == "tool_use":
            reading.add_step(tool_call(block.get("name"), block.get("input")), str(block.get("id")))
        elif block.get("type") == "text" and not event.get("parent_tool_use_id"):
            reading.say(block.get("text"))


def _read_allowance(allowance: object, reading: Reading) -> None:
    """Only a subscription has one. What is used beyond it is billed."""
    if nested(allowance, "isUsingOverage"):
        reading.is_notional = False
    elif nested(allowance, "status") == "rejected":
        reading.resets_at = figure(nested(allowance, "resetsAt"))
    else:
        reading.is_notional = True


def _read_result(result: Json, reading: Reading) -> None:
    """A background job that ends brings a further one."""
    if not _has_result(reading):
        reading.cost = None  # That was the transcript's figure, which lags.
    for usage in _usages(result.get("model_usage_since_last_result", result.get("modelUsage"))):
        reading.add_tokens(*map(usage.get, _TOKEN_KINDS))
        reading.add_cost(usage.get("costUSD"))
    _read_totals(result.get("total_cost_usd"), result.get("modelUsage"), reading)
    denials = objects_in(result.get("permission_denials"))
    reading.denied += [tool_call(each.get("tool_name"), each.get("tool_input")) for each in denials]
    ending = _OWN_ENDINGS.get(str(result.get("subtype")))
    if not result.get("is_error"):  # Its `subtype` may be `success` either way.
        reading.say(result.get("result"))
        reading.succeed()
    elif ending == "cap" and result.get("stop_reason") == "end_turn" and reading.final_text:
        reading.succeed()  # It was the last answer that reached the cap, so the work is done.
    else:
        errors = result.get("errors")
        message = result.get("result") or (" ".join(map(str, errors)) if isinstance(errors, list) else errors)
        reading.fail(message, result.get("api_error_status"), ending)


class Claude(Adapter):
    events: ClassVar[dict[str, HookKind]] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PostToolUse": "tool",
        "PostToolUseFailure": "tool",
        "PostToolBatch": "tool",
        "PermissionRequest": "asking",
        "Stop": "stop",
        "StopFailure": "failure",
        "SessionEnd": "end",
    }
    programs = ("claude",)
    project_file = ".claude/settings.local.json"
    user_folder, user_variable, user_file = ".claude", "CLAUDE_CONFIG_DIR", "settings.json"
    windows_shell = "posix"  # Git Bash.
    wake_status = 2
    reports_cost = True
    takes_cap = True
    trust = "Accept Claude Code's trust dialog for the folder. Until then it skips hooks."
    _busy_since = 0.0  # The last change to "busy" that `missed_event` has reported.

    def kind(self, call: Call) -> HookKind | None:
        # Cursor and Copilot CLI run Claude Code's hooks too, and Copilot would run the waiter in the foreground.
        is_under_copilot_alone = "COPILOT_CLI" in os.environ and "CLAUDE_PID" not in os.environ
        if is_under_copilot_alone or "COPILOT_PROJECT_DIR" in os.environ or "cursor_version" in call.payload:
            return None
        return super().kind(call)

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        source = call.text("source")
        jobs = objects_in(call.payload.get("background_tasks"))
        ends_round = call.name == "PostToolBatch"
        ran_no_join = (ends_round or bool(call.payload.get("tool_input"))) and not _may_have_joined(call)
        return {
            **super().details(call, kind),
            "background": not call.is_watch and any(map(_will_start_a_turn, jobs)),
            "continues": source in ("clear", "resume", "fork"),
            "ends_round": ends_round,
            "keeps_name": ran_no_join or bool(call.payload.get("background_tasks")),
            "mid_turn": source == "compact",
        }

    def failure(self, call: Call) -> HookFailure:
        return _FAILURES.get(call.text("error"), "failed")

    def host(self, call: Call) -> int:
        named = os.environ.get("CLAUDE_PID", "")
        return int(named) if named.isascii() and named.isdigit() else super().host(call)

    def is_one_shot(self, call: Call) -> bool:
        from agent_mail.system import process

        if os.environ.get("CLAUDE_CODE_ENTRYPOINT") != "sdk-cli":
            return False
        is_driven = any(word.startswith("--input-format") for word in process.inspect(self.host(call))[1])
        return not is_driven or self.is_ending(call)

    def is_ending(self, call: Call) -> bool:
        from agent_mail.system import process

        return os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli" and process.input_has_ended(self.host(call))

    def waking(self, call: Call) -> Waking:
        if not (call.is_watched or call.is_watch):
            return "watch"
        return "none" if self.is_one_shot(call) else "hook"

    def _status(self, call: Call) -> tuple[str, float]:
        """What its file for the running session says that it is doing, and since when."""
        try:
            with open(self.user_path("sessions", f"{self.host(call)}.json"), "rb") as file:
                session = json.load(file)
        except (OSError, ValueError):
            return "", 0
        since = nested(session, "statusUpdatedAt")
        if nested(session, "sessionId") != call.conversation or not isinstance(since, int):
            return "", 0
        return str(session.get("waitingFor") or session.get("status")), since / 1000

    def missed_event(self, call: Call) -> HookEvent | None:
        """It has no hook for an interrupt, nor for the answer to a prompt."""
        status, since = self._status(call)
        if status == "permission prompt":
            return None  # It may be a sub-agent's, after the end of the turn.
        if ended := _end_in_transcript(call):
            return ended
        # An interrupt before the model's first word leaves no mark in the transcript.
        if status in ("idle", "shell") and time.time() - since > _SETTLED_SECONDS:
            return _INTERRUPTED
        if status == "busy" and since != self._busy_since:
            self._busy_since = since
            return PROMPT_ANSWERED
        return None

    def approval(self, call: Call) -> Json | None:
        from agent_mail.harness.hook.approval import is_allowed

        if call.text("tool_name") == "Bash" and is_allowed(call.payload.get("tool_input")):
            return {"hookSpecificOutput": {"hookEventName": call.name, "decision": {"behavior": "allow"}}}
        return None

    def wake(self, call: Call, text: str) -> bool:
        return streams.tell(text + "\n")

    def entries(self, plan: Plan) -> Hooks:
        """The hooks, for a settings file or the plugin."""
        # `asyncRewake` without `async` runs in the foreground under `claude -p`.
        waiter = {"type": "command", "command": plan.line("--watch"), "timeout": WAITER_SECONDS, "async": True}
        waiter |= {"asyncRewake": True, "rewakeMessage": "Mail:", "rewakeSummary": "Mail has come"}
        hooks: Hooks = {}
        for event, kind in self.events.items():
            if event in _AFTER_ONE_CALL:
                # A conversation that gets its first name during a turn has no waiting hook yet.
                hooks[event] = [{"matcher": "Bash", "hooks": [{**waiter, "if": "Bash(* join*)"}]}]
                continue
            flags = ["--watched", "--approve"] if kind == "asking" and plan.allows else ["--watched"]
            handler = {"type": "command", "command": plan.line(*flags), "timeout": 3 if kind == "end" else 10}
            hooks[event] = [{"hooks": [handler, waiter] if kind in _STARTS_WAITER else [handler]}]
        return hooks

    def edits(self, plan: Plan) -> list[Edit]:
        rules = _rules(plan) if plan.allows else []
        found = [plan.settings(self.settings_path(plan.folder), self.entries(plan), rules)]
        if plan.folder is not None:  # Where 0.6.0 wrote, and teams commit.
            found.append(plan.settings(os.path.join(plan.folder, ".claude", "settings.json"), {}))
        return found

    def lifts_sandbox(self, folder: str | None) -> bool:
        """The model asks to run a command outside it, and our hook approves the everyday ones.

        `sandbox.excludedCommands` would not do: it is reported to let out every command on the same line.
        """
        from agent_mail.harness.setup.settings import value_in

        return value_in(self._settings_files(folder), "sandbox", "enabled") is True

    def _settings_files(self, folder: str | None) -> list[str]:
        """The one that wins first."""
        here = folder or os.getcwd()
        return [self.settings_path(here), os.path.join(here, ".claude", "settings.json"), self.settings_path(None)]

    def faults(self, plan: Plan) -> list[Finding]:
        from agent_mail.harness.setup.settings import strings_in, text_of, value_in

        files, found = self._settings_files(plan.folder), []
        rules = strings_in(files, "permissions", "allow")
        has_rule = any(rule == "Bash" or rule.startswith(_RULES_THAT_SEND) for rule in rules)
        if not has_rule and not any("--approve" in text_of(file) for file in files):
            found.append(plan.no_permission())
        if plan.is_among(strings_in(files, "sandbox", "filesystem", "allowWrite")):
            found.append(plan.open_sandbox("sandbox.filesystem.allowWrite"))
        elif self.lifts_sandbox(plan.folder) and value_in(files, "sandbox", "allowUnsandboxedCommands") is False:
            found.append(plan.no_sandbox_rule("Take sandbox.allowUnsandboxedCommands out of Claude Code's settings."))
        if isinstance(other := value_in(files, "env", "AGENT_MAIL_DB"), str) and plan.is_other_mailbox(other):
            found.append(plan.other_mailbox(f"Its settings give the hooks AGENT_MAIL_DB={other}."))
        return found

    def unsafe_files(self, plan: Plan) -> list[str]:
        from agent_mail.harness.setup import entries, settings

        path = self.settings_path(plan.folder)
        return [path] if entries.has_old_rules(settings.strings_in([path], "permissions", "allow")) else []

    def has_plugin(self, folder: str) -> bool:
        from agent_mail.harness.setup.settings import value_in

        return value_in(self._settings_files(folder), "enabledPlugins", "agent-mail@agent-mail") is True

    def headless(self, turn: Headless) -> list[str]:
        """A plugin brings the approving hook, since the user's own `--settings` would replace ours."""
        plugin = os.path.join(turn.folder, "plugin")
        approval = {"type": "command", "command": turn.plan.line("--approve"), "timeout": 10}
        hooks: Json = {"PermissionRequest": [{"hooks": [approval]}]}
        if turn.instructions:
            from agent_mail.system.command_lines import shell_line

            repeat = {"type": "command", "command": shell_line(["cat", turn.instructions])}
            hooks["SessionStart"] = [{"matcher": "compact", "hooks": [repeat]}]
        turn.files[os.path.join(plugin, ".claude-plugin", "plugin.json")] = json.dumps({"name": "agent-mail-run"})
        turn.files[os.path.join(plugin, "hooks", "hooks.json")] = json.dumps({"hooks": hooks})
        turn.variables["AGENT_MAIL_TURN_CHECK"] = turn.check or ""  # For that hook.
        allowed = ["--allowedTools", *_rules(turn.plan), "--plugin-dir", plugin]
        words = ["-p", *allowed, "--output-format", "stream-json", "--verbose", turn.session_flag(), *turn.words]
        if turn.cap is not None:  # The last such flag wins.
            words.append(f"{_CAP_FLAG}={max(turn.cap - self._uncounted(turn), _LEAST_CAP):.6f}")
        return words

    def own_cap(self, words: list[str]) -> float | None:
        given = re.findall(rf"(?:^| ){_CAP_FLAG}[= ](\d*\.?\d+(?:e-?\d+)?)", " ".join(words))
        return float(given[-1]) if given else None

    def _last_records(self, conversation: str | None) -> list[Json]:
        paths = self.user_files("projects/*/", f"{conversation}.jsonl")
        return last_records(paths[0]) if paths else []

    def _saved_totals(self, conversation: str | None) -> Json:
        """It saves them as it exits, unless it is killed outright."""
        return next((each for each in self._last_records(conversation) if each.get("type") == "cost-state"), {})

    def _uncounted(self, turn: Headless) -> float:
        """What the last turn spent after `run` was killed."""
        if not turn.resumed or turn.cost_so_far is None:
            return 0
        total = figure(self._saved_totals(turn.resumed).get("totalCostUSD")) or 0
        return max(total - turn.cost_so_far, 0)

    def _read_running_cost(self, reading: Reading) -> None:
        """Its output has no dollars before a result. But under a cap, the transcript has them before each request."""
        if _has_result(reading):
            return
        for record in self._last_records(reading.conversation):
            is_this_turns = (times.parse(record.get("timestamp")) or 0) > reading.began * times.SECOND
            if is_this_turns and nested(record, "attachment", "type") == "budget_usd":
                reading.cost = figure(nested(record, "attachment", "used"))
                return

    def read_event(self, event: Json, reading: Reading) -> None:
        kind = event.get("subtype") if event.get("type") == "system" else event.get("type")
        if kind == "init":
            reading.conversation = event.get("session_id")
        elif kind == "assistant":
            _read_message(event, reading)
            self._read_running_cost(reading)
        elif kind == "permission_denied" and (call := reading.calls.get(str(event.get("tool_use_id")))):
            reading.denied.append(call)  # A turn that is killed has no result to list it.
        elif kind == "rate_limit_event":
            _read_allowance(event.get("rate_limit_info"), reading)
        elif kind == "result":
            _read_result(event, reading)

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        self._read_running_cost(reading)
        saved = self._saved_totals(reading.conversation)
        _read_totals(saved.get("totalCostUSD"), saved.get("modelUsage"), reading)


ADAPTER = Claude()
