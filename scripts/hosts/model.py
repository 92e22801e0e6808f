"""A scripted model on loopback that speaks Anthropic's and OpenAI's protocols and keeps what it is sent."""

import json
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]


@dataclass
class Script:
    """The tool calls that answer a prompt, one for each request. After them the model says that it is done."""

    prompt: str
    calls: list[Call]
    requests: list[str] = field(default_factory=list)


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts: list[Script] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request: Json) -> Call | None:
        """A request without tools is a side job of the host's, such as naming the session."""
        text = json.dumps(request.get("messages") or request.get("input"), ensure_ascii=False)
        script = next((script for script in reversed(self.scripts) if script.prompt in text), None)
        # Codex lists the tools of its newer models among the messages.
        if script is None or not (request.get("tools") or '"type": "additional_tools"' in text):
            return None
        script.requests.append(text)
        step = len(script.requests) - 1
        return script.calls[step] if step < len(script.calls) else None


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.split("?")[0]
        if route.endswith("/messages"):
            self.stream(anthropic(self.server.next_call(request)))
        elif route.endswith("/responses"):
            self.stream(responses(self.server.next_call(request)))
        elif route.endswith("/chat/completions") and request.get("stream"):
            chunk = json.dumps(openai(self.server.next_call(request), "delta"))
            self.reply("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        elif route.endswith("/chat/completions"):
            self.reply("application/json", json.dumps(openai(self.server.next_call(request), "message")))
        else:
            self.send_error(404)

    def stream(self, events: Iterator[Json]) -> None:
        self.reply("text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def reply(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def anthropic(call: Call | None) -> Iterator[Json]:
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai(call: Call | None, key: str) -> Json:
    message: Json = {"role": "assistant", "content": None if call else "Done."}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        call_id = f"call_{uuid.uuid4().hex[:24]}"
        message["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "model": "scripted",
        "choices": [{"index": 0, key: message, "finish_reason": "tool_calls" if call else "stop"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20},
    }


def responses(call: Call | None) -> Iterator[Json]:
    """A tool in a namespace is called as `namespace.name`, and a free-form tool with the one argument `input`."""
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"call_id": f"call_{uuid.uuid4().hex[:24]}", "name": name, "namespace": namespace or None}
        if list(call[1]) == ["input"]:
            item |= {"type": "custom_tool_call", **call[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[1])}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}
