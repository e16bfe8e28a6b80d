"""OpenCode, through a plugin."""

from __future__ import annotations

import os

from agent_mail.harness.adapters.glue import Glue
from agent_mail.harness.adapters.headless import tool_call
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


class OpenCode(Glue):
    programs = ("opencode",)
    project_file = ".opencode/plugins/agent-mail.js"
    user_file = "plugins/agent-mail.js"
    script = _SCRIPT
    reports_cost = True

    def user_path(self, *parts: str) -> str:
        return os.path.abspath(
            os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "opencode", *parts)
        )

    def is_one_shot(self, call: Call) -> bool:
        return "run" in call.harness_words()[1:3]

    def headless(self, turn: Headless) -> list[str]:
        return ["run", "--format", "json", *(self.opening(turn.resumed) if turn.resumed else []), *turn.words]

    def read_event(self, event: Json, reading: Reading) -> None:
        kind, part = event.get("type"), event.get("part")
        reading.conversation = reading.conversation or event.get("sessionID")
        if kind == "step_finish":
            reading.add_tokens(nested(part, "tokens", "total"))
            reading.add_cost(nested(part, "cost"))
        elif kind == "tool_use" and str(nested(part, "state", "error")).startswith(_REFUSALS):
            reading.denied.append(tool_call(nested(part, "tool"), nested(part, "state", "input")))
        elif kind == "error":
            error = nested(event, "error", "data")
            reading.fail(nested(error, "message") or nested(event, "error", "name"), nested(error, "statusCode"))

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        if status == 0 and reading.tokens is not None and reading.error is None:
            reading.succeed()

    def opening(self, conversation: str) -> list[str]:
        return ["--session", conversation]


ADAPTER = OpenCode()
