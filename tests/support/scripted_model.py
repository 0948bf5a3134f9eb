"""A scripted model on loopback, behind the APIs that Codex, Gemini CLI, Copilot CLI and OpenCode call."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Use(NamedTuple):
    """A step in which the model calls a tool. Any other step is the text of a reply."""

    tool: str
    input: dict | str  # Codex's `exec` tool takes JavaScript.


def _responses_api(step, id):
    if isinstance(step, Use):
        item = {"type": "custom_tool_call", "call_id": id, "name": step.tool, "input": step.input}
    else:
        item = {"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    yield {"type": "response.created", "response": {"id": id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": id}}


def _gemini_api(step, id):
    part = {"functionCall": {"name": step.tool, "args": step.input}} if isinstance(step, Use) else {"text": step}
    yield {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}


def _chat_api(step, id):
    delta, reason = {"content": step}, "stop"
    if isinstance(step, Use):
        function = {"name": step.tool, "arguments": json.dumps(step.input)}
        delta, reason = {"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}, "tool_calls"
    for choice in ({"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": reason}):
        yield {"id": id, "object": "chat.completion.chunk", "model": "scripted", "choices": [{"index": 0, **choice}]}


_APIS = {"/responses": _responses_api, ":streamGenerateContent": _gemini_api, "/chat/completions": _chat_api}


def _texts(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value.replace('\\"', '"')  # Some clients quote a tool's result once more.


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        api = next((api for ending, api in _APIS.items() if self.path.partition("?")[0].endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        step = "A title"  # A request without tools is the client's own, and no part of the conversation.
        if '"tools":' in body:
            self.server.requests.append("\n".join(_texts(json.loads(body))))
            step = self.server.steps.pop(0) if self.server.steps else "Done."
            step = step(self.server.requests[-1]) if callable(step) else step
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(step, f"id_{uuid.uuid4().hex}"):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        return None

    do_GET = do_POST

    def log_message(self, *_):
        pass


class ScriptedModel(ThreadingHTTPServer):
    """Takes one of `steps` for each request, and keeps the request's text. A step may be a function of that text."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.requests = [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
