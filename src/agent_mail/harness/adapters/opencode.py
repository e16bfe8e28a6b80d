"""OpenCode, through a plugin."""

from __future__ import annotations

import json
import os

from agent_mail.harness.adapters.glue import Glue
from agent_mail.harness.adapters.headless import figure, kind_of_failure, tool_call
from agent_mail.harness.hook.call import nested

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Json
    from agent_mail.harness.adapters.headless import Headless, Reading
    from agent_mail.harness.hook.call import Call

_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_SCRIPT = """
export const AgentMail = async ({ client, directory }) => {
  let current, failed, interrupted, lastTool;
  const children = new Set();
  const event = (name, id) => ({ hook_event_name: name, session_id: id, cwd: directory, subagent: children.has(id) });
  const wait = (id) => hook(event("stop", id), "--watch").then((text) =>
    text && client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text, synthetic: true }] } }));
  return {
    "shell.env": async ({ sessionID }, { env }) => { env.AGENT_MAIL_OPENCODE_SESSION = sessionID; },
    "chat.message": async ({ sessionID: id }, { parts }) => {
      if (children.has(id)) return;
      const texts = [id !== current && (await hook(event("start", (current = id)))), await hook(event("prompt", id))];
      const text = texts.filter(Boolean).join("\\n"), { id: part, messageID } = parts.at(-1);
      if (text) parts.push({ id: `${part}m`, sessionID: id, messageID, type: "text", text, synthetic: true });
      failed = interrupted = false;
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      // An aborted tool ends after its turn, and would make the conversation seem busy for good.
      if (interrupted || typeof result.output !== "string") return;
      const text = await (lastTool = hook(event("tool", sessionID)));
      if (text) result.output += `\\n\\n${text}`;
    },
    event: async ({ event: { type, properties: { sessionID: id, info, error } = {} } }) => {
      if (type === "session.created" && info.parentID) children.add(info.id);
      if (!id || id !== current) return;
      if (type === "session.error") {
        failed = true;
        interrupted = error?.name === "MessageAbortedError";
        const status = error?.name === "ProviderAuthError" ? 401 : error?.data?.statusCode;
        await lastTool;
        await hook({ ...event("failure", id), interrupted, status });
      }
      if (type === "session.compacted") await hook(event("compact", id));
      if (type === "permission.asked") await hook(event("asking", id));
      if (type === "permission.replied") await hook(event("answered", id));
      if (type === "session.idle") (failed ? Promise.resolve() : hook(event("stop", id))).then(() => wait(id));
    },
  };
};
"""
# For a turn of `run`. By itself, OpenCode prints nothing of its sub-agents, sleeps in silence until a limit lifts, and
# may hang after its last answer.
_TURN_SCRIPT = """import { writeSync } from "node:fs";
export const AgentMailTurn = async () => {
  const children = new Set();
  const print = (event) => writeSync(1, `${JSON.stringify(event)}\\n`);
  return {
    event: async ({ event: { type, properties: { sessionID, info, part, status } = {} } }) => {
      if (type === "session.created" && info.parentID) children.add(info.id);
      if (type === "message.part.updated" && children.has(part.sessionID)) {
        const hasEnded = part.type === "step-finish" || ["completed", "error"].includes(part.state?.status);
        if (hasEnded) print({ type: "subagent", part });
      }
      if (type === "session.status" && status.type === "retry" && status.next > Date.now() + 60_000) {
        const own = children.has(sessionID) ? {} : { sessionID };
        print({ type: "limit", ...own, message: status.message, until: status.next / 1000 });
        process.exit(1);
      }
      if (type === "session.idle" && !children.has(sessionID)) setTimeout(() => process.exit(), 5000).unref();
    },
  };
};
"""
_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_UNFINISHED = ("length", "content-filter", "error")


def _read_part(part: object, reading: Reading) -> None:
    """Of the agent or a sub-agent."""
    if nested(part, "type") == "step-finish":
        reading.add_request(nested(part, "tokens", "total"), nested(part, "cost"), "OpenCode's model")
        reading.has_prompt = reading.has_answer = True
    elif nested(part, "type") == "tool":
        line = tool_call(nested(part, "tool"), nested(part, "state", "input"))
        reading.add_step(line)
        if str(nested(part, "state", "error")).startswith(_REFUSALS):
            reading.denied.append(line)


def _read_error(error: object, reading: Reading) -> None:
    name, details = nested(error, "name"), nested(error, "data")
    message = nested(details, "message") or name
    status = 401 if name == "ProviderAuthError" else nested(details, "statusCode")
    reading.fail(message, kind=kind_of_failure(f"{message} {nested(details, 'responseBody')}", status))
    reading.has_prompt = reading.has_prompt or name == "APIError"


class OpenCode(Glue):
    programs = ("opencode",)
    project_file = ".opencode/plugins/agent-mail.js"
    user_folder, user_variable = ".config", "XDG_CONFIG_HOME"
    user_subfolder, user_file = "opencode", "plugins/agent-mail.js"
    script = _SCRIPT
    reports_cost = True

    def is_one_shot(self, call: Call) -> bool:
        return "run" in call.harness_words()[1:3]

    def headless(self, turn: Headless) -> list[str]:
        """By default a refused tool ends its turn, with the work undone. The refusal itself stands."""
        from pathlib import Path

        script = Path(turn.folder, "turn.js")
        turn.files[str(script)] = _TURN_SCRIPT
        settings = json.loads(os.environ.get(_SETTINGS) or "{}")
        settings.setdefault("experimental", {})["continue_loop_on_deny"] = True
        settings.setdefault("plugin", []).append(script.as_uri())
        if turn.instructions:
            settings.setdefault("instructions", []).append(turn.instructions)
        turn.variables[_SETTINGS] = json.dumps(settings)
        return ["run", "--format", "json", *(self.opening(turn.resumed) if turn.resumed else []), *turn.words]

    def read_event(self, event: Json, reading: Reading) -> None:
        kind, part = event.get("type"), event.get("part")
        reading.conversation = reading.conversation or event.get("sessionID")
        _read_part(part, reading)
        if kind in ("step_start", "error", "limit"):
            reading.has_stopped = False
        if kind == "text":
            reading.say(nested(part, "text"))
        elif kind == "step_finish" and nested(part, "reason") in _UNFINISHED:
            reading.fail(f"The model's answer was cut off: {nested(part, 'reason')}.")
        elif kind == "step_finish":
            reading.error = None  # It has got over an overflow by compacting, though it will exit with 1.
            reading.has_stopped = nested(part, "reason") != "tool-calls"
        elif kind == "error":
            _read_error(event.get("error"), reading)
        elif kind == "limit":
            reading.fail(event.get("message"), kind="limit")
            reading.resets_at = figure(event.get("until"))
            reading.has_prompt = True

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        """A compaction's summary looks like a last answer, so that counts only if it has then ended by itself."""
        if reading.has_stopped and status in (0, 1):
            reading.succeed()


ADAPTER = OpenCode()
