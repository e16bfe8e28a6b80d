"""A scripted model on loopback that speaks the Anthropic, OpenAI Responses and Gemini streams."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def anthropic(command, serial):
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "ok"}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(command, serial):
    if command:
        arguments = json.dumps({"cmd": command})
        item = {"type": "function_call", "call_id": f"c{serial}", "name": "exec_command", "arguments": arguments}
    else:
        content = [{"type": "output_text", "text": "ok"}]
        item = {"type": "message", "role": "assistant", "id": f"m{serial}", "content": content}
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    return [
        {"type": "response.created", "response": {"id": f"r{serial}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{serial}", "usage": usage}},
    ]


def gemini(command, _serial):
    arguments = command and {"command": command.removesuffix(" &"), "is_background": command.endswith(" &")}
    part = {"functionCall": {"name": "run_shell_command", "args": arguments}} if command else {"text": "ok"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count" in self.path.lower():
            return self.answer("application/json", '{"input_tokens": 10, "totalTokens": 10}')
        speak = anthropic if "/messages" in self.path else responses if "/responses" in self.path else gemini
        events = speak(*self.server.take_turn(request))
        if ":generateContent" in self.path:
            return self.answer("application/json", json.dumps(events[0]))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        return self.answer("text/event-stream", stream)

    def answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


class MockModel(ThreadingHTTPServer):
    """Runs the shell commands in `script`, one per request, and otherwise says "ok".

    `turns` holds the conversation as each request of the agent's main loop showed it.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.turns = []
        self.serial = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_turn(self, request):
        self.serial += 1
        if not request.get("tools"):  # A side call, such as one for a title.
            return None, self.serial
        self.turns.append(json.dumps(request.get("messages") or request.get("input") or request.get("contents")))
        return self.script.pop(0) if self.script else None, self.serial

    def handle_error(self, *_):
        pass  # A client that is closed in mid-request.
