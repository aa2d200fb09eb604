"""A stand-in for a hosted model that speaks four APIs, and keeps its own books. It shares no code with locarena."""

import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from common import Json

KEY = "a-dummy-key-for-the-scripted-provider"


@dataclass
class Call:
    """`arguments` is a text for a tool that takes a script."""

    name: str
    arguments: Json | str


@dataclass
class Bill:
    """`prompt` includes `cached` and `written`, and `output` includes `reasoning`."""

    prompt: int
    cached: int
    written: int
    output: int
    reasoning: int


def chat(number: int, call: Call, bill: Bill) -> Iterator[Json]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    delta = {"tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]}
    yield {"id": f"reply_{number}", "choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls"}]}
    usage = {
        "prompt_tokens": bill.prompt,
        "prompt_tokens_details": {"cached_tokens": bill.cached},
        "completion_tokens": bill.output,
        "completion_tokens_details": {"reasoning_tokens": bill.reasoning},
    }
    yield {"id": f"reply_{number}", "choices": [], "usage": usage}


def messages(number: int, call: Call, bill: Bill) -> Iterator[Json]:
    usage = {
        "input_tokens": bill.prompt - bill.cached - bill.written,
        "cache_read_input_tokens": bill.cached,
        "cache_creation_input_tokens": bill.written,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.name, "input": {}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": bill.output}}
    yield {"type": "message_stop"}


def responses(number: int, call: Call, bill: Bill) -> Iterator[Json]:
    item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": call.name, "input": call.arguments}
    usage = {
        "input_tokens": bill.prompt,
        "input_tokens_details": {"cached_tokens": bill.cached},
        "output_tokens": bill.output,
        "output_tokens_details": {"reasoning_tokens": bill.reasoning},
        "total_tokens": bill.prompt + bill.output,
    }
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def gemini(number: int, call: Call, bill: Bill) -> Iterator[Json]:
    content = {"role": "model", "parts": [{"functionCall": {"name": call.name, "args": call.arguments}}]}
    usage = {
        "promptTokenCount": bill.prompt,
        "cachedContentTokenCount": bill.cached,
        "candidatesTokenCount": bill.output - bill.reasoning,
        "thoughtsTokenCount": bill.reasoning,
    }
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


# By the end of the path: the header that has the key, and the reply's events.
APIS = {
    "completions": ("authorization", chat),
    "messages": ("x-api-key", messages),
    "responses": ("authorization", responses),
    "streamGenerateContent": ("x-goog-api-key", gemini),
}


def as_event(data: Json) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


class Provider(ThreadingHTTPServer):
    """Answers each request with the one call that `script` makes of it."""

    def __init__(self, script: Callable[[Json], Call]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.books: Counter[str] = Counter()
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def charge(self, request_bytes: int, charges_for_writes: bool) -> tuple[int, Bill]:
        prompt = request_bytes // 4
        written = prompt // 7 if charges_for_writes else 0
        with self.lock:
            number = self.books["requests"]
            bill = Bill(prompt, cached=prompt * 3 // 5, written=written, output=60 + number, reasoning=20)
            self.books.update(
                requests=1,
                input_tokens=bill.prompt,
                cached_input_tokens=bill.cached,
                cache_write_tokens=bill.written,
                output_tokens=bill.output,
            )
        return number, bill


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Provider

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = re.split("[/:]", self.path.split("?")[0])[-1]
        if api not in APIS:
            return self.send_error(404)
        key_header, events = APIS[api]
        if self.headers.get(key_header, "").removeprefix("Bearer ") != KEY:
            return self.send_error(401)
        call = self.server.script(json.loads(body))
        number, bill = self.server.charge(len(body), charges_for_writes=api == "messages")
        stream = "".join(map(as_event, events(number, call, bill))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, format: str, *args: object) -> None:
        pass
