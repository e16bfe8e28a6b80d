"""Pi, through an extension."""

from __future__ import annotations

from agent_mail.harness.adapters.glue import Glue
from agent_mail.harness.adapters.headless import status_in
from agent_mail.harness.hook.call import nested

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
        reading.add_tokens(nested(message, "usage", "totalTokens"))
        reading.add_cost(nested(message, "usage", "cost", "total"))
        # It exits with 0 after a failed request, and may also have tried again, so the last message decides.
        reading.error = None
        if nested(message, "stopReason") in ("error", "aborted"):
            said = str(nested(message, "errorMessage"))
            reading.fail(said, status_in(said))

    def read_end(self, turn: Headless, status: int | None, reading: Reading) -> None:
        if status == 0 and reading.tokens is not None and reading.error is None:
            reading.succeed()

    def opening(self, conversation: str) -> list[str]:
        return ["--session", conversation]


ADAPTER = Pi()
