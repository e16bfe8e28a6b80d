"""Cursor."""

from __future__ import annotations

from agent_mail.harness.adapters.adapter import Adapter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.adapter import Waking
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Hooks, Plan


class Cursor(Adapter):
    # It has no event after a compaction, so `compact` defers the brief to the next one.
    events: ClassVar[dict[str, HookKind]] = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        "stop": "stop",
        "preCompact": "compact",
        "sessionEnd": "end",
    }
    mute_events = ("beforeSubmitPrompt", "postToolUseFailure")
    programs = ("cursor-agent", "cursor")
    # Its editor is reported to drop what a start or a tool's hook returns, and shows a follow-up as the user's words.
    carries_mail = False
    takes_rules = False
    takes_warnings = False
    project_file = ".cursor/hooks.json"
    user_folder, user_file = ".cursor", "hooks.json"
    trust = "Trust the workspace in Cursor. Until then it skips hooks."
    further_step = "In Cursor, allow the mail commands outside the sandbox when it asks. `setup` adds no rule there."

    def kind(self, call: Call) -> HookKind | None:
        if call.name == "stop" and call.text("status") in ("aborted", "error"):
            return "failure"
        return super().kind(call)

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        event = super().details(call, kind)
        if kind == "stop":
            # Mail that is only announced stays unread. This gives its follow-ups the cap that a watched stop has.
            event["watched"] = True
        return event

    def failure(self, call: Call) -> HookFailure:
        return "interrupted" if call.text("status") == "aborted" else "failed"

    def is_one_shot(self, call: Call) -> bool:
        return bool({"-p", "--print"}.intersection(call.harness_words()))

    def waking(self, call: Call) -> Waking:
        return "none" if self.is_one_shot(call) else "watch"

    def nothing(self, call: Call) -> Json:
        return {"continue": True} if call.name == "beforeSubmitPrompt" else {}

    def context(self, call: Call, text: str) -> Json:
        return {"additional_context": text}

    def block(self, call: Call, text: str) -> Json:
        return {"followup_message": text}

    def edits(self, plan: Plan) -> list[Edit]:
        hooks: Hooks = {event: [{"command": plan.line(), "timeout": 10}] for event in self.events}
        hooks["stop"][0]["loop_limit"] = None  # By default it stops following up after five times.
        return [plan.settings(self.settings_path(plan.folder), hooks, version=1)]


ADAPTER = Cursor()
