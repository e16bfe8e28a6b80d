"""Harnesses that load JavaScript instead of running hooks. A few lines of it call `hook` with our own event names."""

from __future__ import annotations

import json

from agent_mail.harness.adapters.adapter import PROMPT_ANSWERED, Adapter
from agent_mail.harness.adapters.headless import hook_failure
from agent_mail.system import streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from agent_mail.base.records import HookEvent, HookFailure, HookKind, Json
    from agent_mail.harness.adapters.adapter import Waking
    from agent_mail.harness.hook.call import Call
    from agent_mail.harness.setup.plan import Edit, Plan

_CALLER = """import { spawn } from "node:child_process";
const [program, ...words] = %s;
// Resolves to the text for the model, if there is any.
const hook = (event, flag = "--watched") => new Promise((done) => {
  const child = spawn(program, [...words, flag], { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
  let answer = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => (answer += chunk));
  child.on("error", () => done()).on("close", () => { try { done(JSON.parse(answer).text); } catch { done(); } });
  child.stdin.on("error", () => {}).end(JSON.stringify(event));
  if (flag === "--watch") { child.unref(); child.stdout.unref?.(); }
});
"""


class Glue(Adapter):
    events: ClassVar[dict[str, HookKind]] = {
        "start": "start",
        "prompt": "prompt",
        "tool": "tool",
        "batch": "batch",
        "asking": "asking",
        "answered": "batch",
        "stop": "stop",
        "failure": "failure",
        "compact": "compact",
        "end": "end",
    }
    mute_events = ("stop", "failure")  # A stop cannot be blocked, so the waiting hook delivers instead.
    takes_rules = False  # By default these harnesses run the mail commands without asking.
    script = ""

    def details(self, call: Call, kind: HookKind) -> HookEvent:
        if call.name == "answered":
            return PROMPT_ANSWERED
        # One conversation is shown at a time, so each takes the place of the last.
        return {"continues": kind == "start", "subagent": bool(call.payload.get("subagent"))}

    def failure(self, call: Call) -> HookFailure:
        if call.payload.get("interrupted"):
            return "interrupted"
        return hook_failure(http_status=call.payload.get("status"))

    def is_one_shot(self, call: Call) -> bool:
        return bool(call.payload.get("one_shot"))

    def waking(self, call: Call) -> Waking:
        return "none" if self.is_one_shot(call) else "hook"

    def context(self, call: Call, text: str) -> Json:
        return {"text": text}

    def wake(self, call: Call, text: str) -> bool:
        streams.write(1, json.dumps({"text": text}).encode())
        return True

    def opening(self, conversation: str) -> list[str]:
        return ["--session", conversation]

    def edits(self, plan: Plan) -> list[Edit]:
        return [plan.own_file(self.settings_path(plan.folder), _CALLER % json.dumps(plan.words()) + self.script, "//")]
