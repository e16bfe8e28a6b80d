"""A scripted model on loopback that speaks the Anthropic, OpenAI Responses and Gemini streams."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from clients import refusals

FAIL = object()
ERRORS = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
# After 30 calls in one turn, Gemini CLI asks the model whether it is going round in circles.
VERDICT = json.dumps({"unproductive_state_analysis": "none", "unproductive_state_confidence": 0})
NO_LOOP = {"candidates": [{"content": {"role": "model", "parts": [{"text": VERDICT}]}, "finishReason": "STOP"}]}


def tool_names(request):
    tools = request.get("tools") or []
    return [each.get("name") for tool in tools for each in tool.get("functionDeclarations", [tool])]


def as_call(step, request):
    """A step is a shell command, or a tool's name with its arguments."""
    if not isinstance(step, str):
        return step
    names = tool_names(request)
    if "exec_command" in names:
        return "exec_command", {"cmd": step}
    if "run_shell_command" in names:
        return "run_shell_command", {"command": step.removesuffix(" &"), "is_background": step.endswith(" &")}
    return "Bash" if "Bash" in names else "bash", {"command": step, "description": "Run it"}


def anthropic(calls, serial, tokens, model):
    """The first event counts one token of output, and the last one all."""
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": model, "content": []}
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{serial}_{n}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for n, (name, arguments) in enumerate(calls)
    ]
    events = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for n, (block, delta) in enumerate(
        blocks or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "ok"})]
    ):
        events += [
            {"type": "content_block_start", "index": n, "content_block": block},
            {"type": "content_block_delta", "index": n, "delta": delta},
            {"type": "content_block_stop", "index": n},
        ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    whole = {**usage, "output_tokens": tokens}
    return [*events, {"type": "message_delta", "delta": stop, "usage": whole}, {"type": "message_stop"}]


def responses(calls, serial, tokens, _model):
    items = [
        {"type": "function_call", "call_id": f"c{serial}_{n}", "name": name, "arguments": json.dumps(arguments)}
        for n, (name, arguments) in enumerate(calls)
    ]
    text = {
        "type": "message",
        "role": "assistant",
        "id": f"m{serial}",
        "content": [{"type": "output_text", "text": "ok"}],
    }
    usage = {"input_tokens": 10, "output_tokens": tokens, "total_tokens": 10 + tokens}
    return [
        {"type": "response.created", "response": {"id": f"r{serial}"}},
        *({"type": "response.output_item.done", "item": item} for item in items or [text]),
        {"type": "response.completed", "response": {"id": f"r{serial}", "usage": usage}},
    ]


def gemini(calls, _serial, _tokens, _model):
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls] or [{"text": "ok"}]
    return [{"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count" in self.path.lower():
            return self.answer("application/json", '{"input_tokens": 10, "totalTokens": 10}')
        calls, serial = self.server.take_turn(request)
        speak = anthropic if "/messages" in self.path else responses if "/responses" in self.path else gemini
        if calls is FAIL and self.server.refusal:
            return self.refuse(getattr(refusals, speak.__name__))
        if calls is FAIL:
            status = self.server.status
            error = {"type": ERRORS[status], "message": "the mock refuses"}
            return self.answer("application/json", json.dumps({"type": "error", "error": error}), status)
        if "unproductive_state_confidence" in json.dumps(request.get("generationConfig")):
            return self.answer("application/json", json.dumps(NO_LOOP))
        tokens = self.server.output_tokens if request.get("tools") else 1
        events = speak(calls, serial, tokens, request.get("model"))
        if ":generateContent" in self.path:
            return self.answer("application/json", json.dumps(events[0]))
        return self.stream(events)

    def refuse(self, provider):
        status, body, headers = provider(self.server.refusal, self.server.resets_at, int(time.time()))
        if status == 200:
            return self.stream([body])
        return self.answer("application/json", json.dumps(body), status, headers)

    def stream(self, events):
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        return self.answer("text/event-stream", stream)

    def answer(self, kind, text, status=200, headers=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        for name, value in ({"X-Should-Retry": "false"} if headers is None else headers).items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


class MockModel(ThreadingHTTPServer):
    """Takes one step of `script` for each request, then asks `policy`, and otherwise says "ok".

    A list is parallel calls. `turns` holds the conversation as each answered request of the main loop showed it,
    and `refused` as each failed one did. Requests fail while `is_down`, if they hold `refuses`, or at the step `FAIL`:
    as the provider does for the `refusal` of that name, or else with a bare `status`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.turns, self.refused, self.requests = [], [], [], []
        self.policy = lambda turn: None
        self.awaits_result = False  # Its last answer was a tool call.
        self.is_down = False
        self.refuses = None
        self.status = 400
        self.refusal = None
        self.resets_at = int(time.time()) + 7200
        self.output_tokens = 1  # Of each answer in the main loop.
        self.serial = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_turn(self, request):
        self.serial += 1
        self.requests.append(json.dumps(request))
        if not request.get("tools"):  # A side call, such as one for a title or a summary.
            is_refused = self.refusal and (self.is_down or (self.refuses and self.refuses in self.requests[-1]))
            return FAIL if is_refused else [], self.serial
        turn = json.dumps(request.get("messages") or request.get("input") or request.get("contents"))
        if self.is_down or (self.refuses and self.refuses in turn):
            step = FAIL
        else:
            step = self.script.pop(0) if self.script else self.policy(turn)
        if step is FAIL:
            self.refused.append(turn)
            return FAIL, self.serial
        self.turns.append(turn)
        steps = step if isinstance(step, list) else [step] * (step is not None)
        self.awaits_result = bool(steps)
        return [as_call(each, request) for each in steps], self.serial

    def handle_error(self, *_):
        pass  # A client that is closed in mid-request.
