"""Gemini CLI."""

from __future__ import annotations

import os

from agent_mail.harness.adapters.adapter import Adapter
from agent_mail.harness.adapters.headless import tool_call
from agent_mail.harness.hook.call import nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import Finding, HookEvent, HookKind, Json
    from agent_mail.harness.adapters.adapter import Waking
    from agent_mail.harness.adapters.headless import Headless, Reading
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Hooks, Plan

# A sub-agent's tool calls look like its parent's, so they are told apart by lying inside this tool's call.
_SPAWNING_TOOL = "invoke_agent"
# In a headless turn, a tool that would need a prompt is not there at all.
_REFUSALS = ("policy_violation", "tool_not_registered")


class Gemini(Adapter):
    events: ClassVar[dict[str, HookKind]] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "spawn",
        "AfterTool": "tool",
        "Notification": "asking",
        "AfterAgent": "stop",
        "PreCompress": "compact",
        "SessionEnd": "end",
    }
    programs = ("gemini",)
    project_file = ".gemini/settings.json"
    user_variable, user_subfolder, user_file = "GEMINI_CLI_HOME", ".gemini", "settings.json"
    trust = "Trust the folder in Gemini CLI. Until then it skips hooks."

    def kind(self, call: Call) -> HookKind | None:
        kind = super().kind(call)
        if kind == "compact" and call.text("trigger") != "manual":
            return None  # It announces an automatic compression before every request, needed or not.
        if kind == "spawn" and call.text("tool_name") != _SPAWNING_TOOL:
            return None
        if kind == "stop" and call.text("prompt_response") == "[no response text]":
            return "failure"
        return kind

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        return {
            "continues": call.text("source") in ("clear", "resume"),
            "spawned": call.text("tool_name") == _SPAWNING_TOOL,
        }

    def waking(self, call: Call) -> Waking:
        """A finished watch starts a turn only with two settings that are off by default."""
        from agent_mail.harness.setup.settings import value_in

        files = [self.settings_path(call.text("cwd") or "."), self.settings_path(None)]
        is_injected = value_in(files, "tools", "shell", "backgroundCompletionBehavior") == "inject"
        return "watch" if is_injected and value_in(files, "experimental", "modelSteering") is True else "none"

    def _policy_path(self, plan: Plan) -> str:
        """Outside the project, where an agent could edit it. What lies in `policies` applies in every folder."""
        return self.user_path("policies" if plan.folder is None else "agent-mail", f"agent-mail{plan.tag}.toml")

    def edits(self, plan: Plan) -> list[Edit]:
        from agent_mail.harness.setup.permissions import gemini_policy

        handler = {"type": "command", "command": plan.line(), "timeout": 10_000}  # Milliseconds.
        hooks: Hooks = {event: [{"hooks": [handler]}] for event in self.events}
        hooks["BeforeTool"][0]["matcher"] = _SPAWNING_TOOL
        own = self._policy_path(plan)
        policies = None if plan.folder is None else (own, self.user_path("policies"))
        return [
            plan.settings(self.settings_path(plan.folder), hooks, policies=policies),
            plan.own_file(own, gemini_policy(plan.programs()) if plan.allows else None),
            # An unsafe policy that was written for another folder applies here too.
            *(plan.deletion(path) for path in self.unsafe_files(plan) if path != own),
        ]

    def faults(self, plan: Plan) -> list[Finding]:
        from agent_mail.harness.setup.settings import strings_in, value_in

        found, files = [], [self.settings_path(plan.folder), self.settings_path(None)]
        policy = self._policy_path(plan)
        is_named = plan.folder is None or policy in strings_in(files, "policyPaths")
        if not (is_named and os.path.exists(policy)):
            found.append(plan.no_permission())
        mounts = os.environ.get("SANDBOX_MOUNTS", "").split(",")
        writable = {
            "SANDBOX_MOUNTS": [mount.split(":")[0] for mount in mounts if mount.endswith(":rw")],
            "tools.sandboxAllowedPaths": strings_in(files, "tools", "sandboxAllowedPaths"),
        }
        opened = [setting for setting, folders in writable.items() if plan.is_among(folders)]
        found += map(plan.open_sandbox, opened)
        is_on_by_variable = os.environ.get("GEMINI_SANDBOX", "") not in ("false", "0", "")
        is_sandboxed = is_on_by_variable or value_in(files, "tools", "sandbox")
        if is_sandboxed and not opened and not plan.is_remote:
            # Its sandbox holds the whole harness, hooks and all, so no rule can let a command out.
            found.append(plan.no_sandbox_rule("Give Gemini CLI an AGENT_MAIL_REMOTE with a limited ssh key."))
        return found

    def unsafe_files(self, plan: Plan) -> list[str]:
        """Earlier releases put each project's policy where it applies to all, and 0.7.0 matched only first words."""
        found = [path for path in self.user_files("policies/agent-mail-*", ".toml") if plan.own_text(path)]
        of_user = self.user_path("policies", "agent-mail.toml")
        if "commandPrefix" in plan.own_text(of_user):
            found.append(of_user)
        return found

    def headless(self, turn: Headless) -> list[str]:
        """`--policy` takes the place of the user's own policies, so those are named again."""
        from agent_mail.harness.setup.permissions import gemini_policy
        from agent_mail.harness.setup.settings import strings_in

        ours = os.path.join(turn.folder, "policy.toml")
        turn.files[ours] = gemini_policy(turn.plan.programs(), turn.check)
        named = strings_in([self.settings_path(None), self.settings_path(turn.plan.folder)], "policyPaths")
        policies = dict.fromkeys([ours, self.user_path("policies"), *named])
        return [*(f"--policy={path}" for path in policies), "-o", "stream-json", turn.session_flag(), *turn.words]

    def read_event(self, event: Json, reading: Reading) -> None:
        kind, call_id = event.get("type"), str(event.get("tool_id"))
        if kind == "init":
            reading.conversation = event.get("session_id")
        elif kind == "message" and event.get("role") == "assistant":  # It comes in pieces.
            reading.say(f"{reading.final_text}{event.get('content', '')}")
        elif kind == "tool_use":
            reading.add_step(tool_call(event.get("tool_name"), event.get("parameters")), call_id)
        elif kind == "tool_result" and nested(event, "error", "type") in _REFUSALS:
            reading.denied.append(reading.calls.get(call_id, call_id))
        elif kind == "result":
            reading.add_tokens(nested(event, "stats", "total_tokens"))
            if event.get("status") == "success":
                reading.succeed()
            else:
                reading.fail(nested(event, "error", "message"))
                reading.has_prompt = False  # It takes a prompt that has failed out of the history.

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        """It exits with the HTTP status, of which POSIX keeps the last byte."""
        for http_status in range(400, 500):
            if status in (http_status, http_status % 256):
                reading.fail(reading.error or reading.last_words, http_status)


ADAPTER = Gemini()
