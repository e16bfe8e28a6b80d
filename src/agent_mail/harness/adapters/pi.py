"""Pi, through an extension."""

from __future__ import annotations

from agent_mail.harness.adapters.glue import Glue
from agent_mail.harness.adapters.headless import tool_call
from agent_mail.harness.hook.call import nested, objects_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Json
    from agent_mail.harness.adapters.headless import Headless, Reading

_SCRIPT = """
export default function (pi) {
  let opening, ended, lastTurn;
  const event = (name, ctx) =>
    ({ hook_event_name: name, session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, one_shot: !ctx.hasUI });
  const message = (text) =>
    ({ customType: "agent-mail", content: [opening, text].filter(Boolean).join("\\n"), display: true });
  const take = (text) => {
    const whole = message(text);
    opening = undefined;
    return whole;
  };
  const wait = (stop) => hook(stop, "--watch").then((text) =>
    text && !ended && pi.sendMessage(take(text), { triggerTurn: true, deliverAs: "followUp" }));
  pi.on("session_start", async (_, ctx) => {
    process.env.AGENT_MAIL_PI_SESSION = ctx.sessionManager.getSessionId();
    opening = await hook(event("start", ctx));
    wait(event("stop", ctx));
  });
  pi.on("before_agent_start", async (_, ctx) => {
    const text = await hook(event("prompt", ctx));
    if (text || opening) return { message: take(text) };
  });
  pi.on("tool_result", async ({ content }, ctx) => {
    const text = await hook(event("tool", ctx));
    if (text) return { content: [...content, { type: "text", text }] };
  });
  pi.on("agent_end", async ({ messages }, ctx) => {
    const { stopReason, errorMessage } = messages.at(-1) ?? {};
    const interrupted = stopReason === "aborted";
    const ending = event(interrupted || stopReason === "error" ? "failure" : "stop", ctx);
    // The message of a refused request begins with its HTTP status.
    lastTurn = hook({ ...ending, interrupted, status: parseInt(errorMessage) });
    await lastTurn;
    wait(ending);
  });
  pi.on("session_compact", async (_, ctx) => void (await hook(event("compact", ctx))));
  pi.on("session_shutdown", async (_, ctx) => {
    ended = true;
    await lastTurn; // A run of one prompt does not wait for it, and an earlier end would make its mail unread.
    await hook(event("end", ctx));
  });
}
"""


class Pi(Glue):
    programs = ("pi",)
    project_file = ".pi/extensions/agent-mail.ts"
    user_folder, user_variable, user_file = ".pi/agent", "PI_CODING_AGENT_DIR", "extensions/agent-mail.ts"
    script = _SCRIPT
    reports_cost = True

    def headless(self, turn: Headless) -> list[str]:
        return ["-p", "--mode", "json", *(self.opening(turn.resumed) if turn.resumed else []), *turn.words]

    def read_event(self, event: Json, reading: Reading) -> None:
        message = event.get("message")
        if event.get("type") == "session":
            reading.conversation = event.get("id")
        if event.get("type") != "message_end" or nested(message, "role") != "assistant":
            return
        usage, reason = nested(message, "usage"), nested(message, "stopReason")
        reading.add_request(nested(usage, "totalTokens"), nested(usage, "cost", "total"), nested(message, "model"))
        reading.has_prompt = True
        blocks = objects_in(nested(message, "content"))
        calls = [block for block in blocks if block.get("type") == "toolCall"]
        # It exits with 0 after a failed request too, and may try again, so the last message decides.
        if reason in ("error", "aborted"):
            reading.fail(nested(message, "errorMessage") or reason)
        elif calls:
            reading.error = None
            for call in calls:
                reading.add_step(tool_call(call.get("name"), call.get("arguments")))
        elif reason == "stop":
            reading.say("\n".join(str(block.get("text")) for block in blocks if block.get("type") == "text"))
            reading.succeed()
        else:
            reading.fail(f"The model's answer was cut off: {reason}.")


ADAPTER = Pi()
