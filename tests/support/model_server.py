"""A scripted model on loopback. It speaks Anthropic's /messages, and OpenAI's /chat/completions and /responses."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-the-models-own-key"
TOKENS_IN, TOKENS_OUT = 100, 20


@dataclass
class Reply:
    """One turn of the model, or with `status` or `raw`, what the server sends in its place."""

    calls: list = field(default_factory=list)
    text: str = ""
    refuses: bool = False
    status: int = 200
    raw: bytes | None = None
    hangs: bool = False

    def __add__(self, other):
        return Reply(self.calls + other.calls)


def call(tool, **arguments):
    return Reply([(tool, arguments)])


def finish(confidence="sure", reason="I read both sides.", files=None):
    reasons = [{"path": path, "reason": text} for path, text in (files or {}).items()]
    return call("finish", confidence=confidence, reason=reason, files=reasons)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Every string in the request, whatever the protocol."""
        return "\n".join(_strings(self.body))

    @property
    def tool_results(self):
        results = []
        for message in self.body.get("messages") or self.body["input"]:
            if message.get("role") == "tool" or message.get("type") == "function_call_output":
                results.append(message.get("content") or message["output"])
            elif isinstance(message.get("content"), list):
                parts = (part["content"] for part in message["content"] if part["type"] == "tool_result")
                results += (part if isinstance(part, str) else part[0]["text"] for part in parts)
        return results


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class ModelServer:
    """Gives the script's replies in turn, and the last one again and again."""

    def __init__(self):
        self.script = []
        self.requests = []
        self._ids = itertools.count(1)
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        self.script = list(replies)

    def settings(self, provider="openai"):
        """The keys of `[resolver]` that lead here."""
        return {"model": f"{provider}:scripted", "base_url": self.url + ("" if provider == "anthropic" else "/v1")}

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        """The status and the body."""
        self.requests.append(request)
        protocol = _PROTOCOLS.get(request.path)
        if protocol is None:
            return 404, _error("not_found_error", "No such route")
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if key != KEY:
            return 401, _error("authentication_error", f"Incorrect API key provided: {key}")
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if reply.hangs:
            self._closed.wait()
        if reply.status != 200:
            return reply.status, _error("rate_limit_error" if reply.status == 429 else "api_error", "Not now")
        calls = [(f"call_{next(self._ids)}", tool, arguments) for tool, arguments in reply.calls]
        return 200, reply.raw or json.dumps(protocol(reply, calls)).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, answer = self.server.model.answer(Request(self.path.partition("?")[0], headers, body))
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(answer)
        except ConnectionError:
            pass  # The client gave up on a reply that hung.

    def log_message(self, *_):
        pass


def _error(kind, message):
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


def _message(reply, calls):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": id_, "name": tool, "input": arguments} for id_, tool, arguments in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": "refusal" if reply.refuses else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def _chat_completion(reply, calls):
    message = {"role": "assistant", "content": reply.text or None, "refusal": "I cannot" if reply.refuses else None}
    if calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            for id_, tool, arguments in calls
        ]
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT},
    }


def _response(reply, calls):
    output = [
        {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": tool, "arguments": json.dumps(arguments)}
        for id_, tool, arguments in calls
    ]
    if reply.refuses or reply.text:
        said = {"type": "output_text", "text": reply.text, "annotations": []}
        part = {"type": "refusal", "refusal": "I cannot"} if reply.refuses else said
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]})
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT},
    }


_PROTOCOLS = {"/v1/messages": _message, "/v1/chat/completions": _chat_completion, "/v1/responses": _response}
