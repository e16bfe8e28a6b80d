"""GitHub Copilot CLI."""

from __future__ import annotations

import os

from agent_mail.base.text import render
from agent_mail.harness.adapters.adapter import Adapter
from agent_mail.harness.adapters.headless import hook_failure, tool_call
from agent_mail.harness.hook.call import nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import Finding, HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.headless import Headless, Reading
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Hooks, Plan


def _handler(plan: Plan, event: str, *flags: str) -> list[Json]:
    bash = plan.line("--event", event, *flags, shell="posix")
    powershell = plan.line("--event", event, *flags, shell="powershell")
    return [{"type": "command", "bash": bash, "powershell": powershell, "timeoutSec": 10}]


class Copilot(Adapter):
    events: ClassVar[dict[str, HookKind]] = {
        "sessionStart": "start",
        "userPromptSubmitted": "prompt",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        "notification": "asking",
        "agentStop": "stop",
        "errorOccurred": "failure",
        "preCompact": "compact",
        "sessionEnd": "end",
    }
    programs = ("copilot",)
    project_file = ".github/hooks/agent-mail.json"
    user_folder, user_variable, user_file = ".copilot", "COPILOT_HOME", "hooks/agent-mail.json"
    takes_warnings = False
    trust = "Trust the folder in Copilot CLI. Until then it skips hooks."

    def kind(self, call: Call) -> HookKind | None:
        if call.name == "notification" and call.text("notification_type") != "permission_prompt":
            return None
        if call.name == "permissionRequest" and call.approves:
            return "asking"
        return super().kind(call)

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        return {"subagent": bool(call.payload.get("agentId")), "mid_turn": True}

    def failure(self, call: Call) -> HookFailure:
        """It passes on the provider's own message, and has no field for the status."""
        return hook_failure(call.text("error", "message"))

    def context(self, call: Call, text: str) -> Json:
        return {"additionalContext": text}

    def approval(self, call: Call) -> Json | None:
        """It asks this hook about every command, before it knows whether it will prompt."""
        from agent_mail.harness.hook.approval import is_allowed

        is_ours = call.text("toolName") == "bash" and is_allowed(call.payload.get("toolInput"))
        return {"behavior": "allow"} if is_ours else {}

    def edits(self, plan: Plan) -> list[Edit]:
        hooks: Hooks = {event: _handler(plan, event) for event in self.events}
        if plan.allows:  # It has no file of rules.
            hooks["permissionRequest"] = _handler(plan, "permissionRequest", "--approve")
        return [plan.settings(self.settings_path(plan.folder), hooks, version=1)]

    def faults(self, plan: Plan) -> list[Finding]:
        from agent_mail.harness.setup.settings import text_of

        return [] if "--approve" in text_of(self.settings_path(plan.folder)) else [plan.no_permission()]

    def headless(self, turn: Headless) -> list[str]:
        plugin = os.path.join(turn.folder, "plugin")
        hooks = {"permissionRequest": _handler(turn.plan, "permissionRequest", "--approve")}
        turn.files[os.path.join(plugin, "plugin.json")] = render({"name": "agent-mail-run", "hooks": "hooks.json"})
        turn.files[os.path.join(plugin, "hooks.json")] = render({"version": 1, "hooks": hooks})
        turn.variables["AGENT_MAIL_TURN_CHECK"] = turn.check or ""  # For that hook.
        return ["--output-format", "json", "--plugin-dir", plugin, turn.session_flag(), *turn.words]

    def read_event(self, event: Json, reading: Reading) -> None:
        kind, data = event.get("type"), event.get("data")
        call_id = str(nested(data, "toolCallId"))
        if kind == "user.message":  # It names the conversation only at the end.
            reading.conversation = reading.asked_for
        elif kind == "assistant.message" and not nested(data, "parentToolCallId"):
            reading.say(nested(data, "content"))
        elif kind == "tool.execution_start":
            reading.add_step(tool_call(nested(data, "toolName"), nested(data, "arguments")), call_id)
        elif kind == "tool.execution_complete" and nested(data, "error", "code") == "denied":
            reading.denied.append(reading.calls.get(call_id, call_id))
        elif kind == "session.error":
            reading.fail(nested(data, "message"), nested(data, "statusCode"))
            reading.has_prompt = reading.conversation is not None
        elif kind == "result" and event.get("exitCode") == 0:
            reading.succeed()


ADAPTER = Copilot()
