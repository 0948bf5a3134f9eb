"""Speaks MCP on standard input and output.

Codex waits about a second for a server's tools, and importing the MCP SDK takes longer than that. A server with only
tools needs little of the protocol, so that part is written here, and the tests check it with the SDK's client.
"""

import inspect
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

import dreamcheck
from dreamcheck.errors import DreamcheckError, storage_error
from dreamcheck.mcp import tools
from dreamcheck.redact import redact
from dreamcheck.text import load_json
from dreamcheck.textfile import readable

Message = dict[str, Any]

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # These begin with `initialize`.
_STATELESS_VERSION = "2026-07-28"  # In this one, each request names its version.
_META = "io.modelcontextprotocol"
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _UNSUPPORTED_VERSION = -32700, -32600, -32601, -32022
_SERVER = {"name": "dreamcheck", "version": dreamcheck.__version__}
_OFFER = {"capabilities": {"tools": {}}, "instructions": tools.INSTRUCTIONS}
_TOOLS = {tool.__name__: tool for tool in (*tools.READING, *tools.QUEUEING, *tools.APPLYING)}


class _Request(msgspec.Struct):
    method: str
    id: int | str | None = None  # A notification has none.
    params: Message | None = None


def _arguments_type(tool: tools.Tool) -> type[msgspec.Struct]:
    parameters = inspect.signature(tool).parameters.values()
    fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
    return msgspec.defstruct("Arguments", fields)


def _describe(tool: tools.Tool) -> Message:
    schema = msgspec.json.schema(_arguments_type(tool))["$defs"]["Arguments"]
    hints = {"readOnlyHint": tool in tools.READING, "destructiveHint": tool in tools.APPLYING}
    return {
        "name": tool.__name__,
        "description": inspect.getdoc(tool),
        "inputSchema": schema,
        "annotations": hints | {"idempotentHint": True, "openWorldHint": False},
        # Claude Code then asks the user, even if they have allowed all of this server's tools.
        "_meta": {"anthropic/requiresUserInteraction": True} if tool in tools.APPLYING else {},
    }


def _call(name: str, given: object) -> Message:
    """Runs a tool. Its failure is a result too, so that the model can read it."""
    try:
        if name not in _TOOLS:
            raise DreamcheckError(f"there is no tool called {name}")
        arguments = msgspec.convert(given, _arguments_type(_TOOLS[name]), strict=False)
        result = msgspec.to_builtins(_TOOLS[name](**msgspec.structs.asdict(arguments)))
        text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        return {"content": [{"type": "text", "text": readable(text)}]}
    except (DreamcheckError, msgspec.ValidationError) as error:
        failure = str(error)
    except OSError as error:
        failure = str(storage_error(error))
    except Exception as error:  # noqa: BLE001 - this is the boundary
        from dreamcheck import errorlog

        errorlog.log_traceback()
        failure = f"internal error ({type(error).__name__}); see `dreamcheck doctor`"
    return {"content": [{"type": "text", "text": readable(redact(failure))}], "isError": True}


def _error(code: int, message: str, **more: object) -> Message:
    return {"error": {"code": code, "message": message, **more}}


def _answer(method: str, params: Message) -> Message:
    meta = params.get("_meta")
    version = meta.get(f"{_META}/protocolVersion") if isinstance(meta, dict) else None
    if version not in (None, _STATELESS_VERSION, *_HANDSHAKE_VERSIONS):
        versions = {"supported": [_STATELESS_VERSION], "requested": version}
        return _error(_UNSUPPORTED_VERSION, "Unsupported protocol version", data=versions)
    result: Message
    if method == "initialize":
        asked = params.get("protocolVersion")
        agreed = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
        return {"result": {"protocolVersion": agreed, "serverInfo": _SERVER, **_OFFER}}
    if method == "server/discover":
        result = {"supportedVersions": [_STATELESS_VERSION], **_OFFER}
    elif method == "tools/list":
        result = {"tools": [_describe(tool) for tool in _TOOLS.values()]}
    elif method == "tools/call":
        result = _call(str(params.get("name")), params.get("arguments") or {})
    elif method == "ping":
        result = {}
    else:
        return _error(_NO_SUCH_METHOD, "Method not found")
    if version == _STATELESS_VERSION:
        result |= {"resultType": "complete", "_meta": {f"{_META}/serverInfo": _SERVER}}
        result |= {} if method == "tools/call" else {"cacheScope": "private", "ttlMs": 0}
    return {"result": result}


def serve() -> None:
    """Answers requests until the input ends. Tools run one at a time, and hold up no other request."""
    lock = threading.Lock()

    def send(id: int | str | None, answer: Message) -> None:
        with lock:
            replies.write(json.dumps({"jsonrpc": "2.0", "id": id, **answer}).encode() + b"\n")
            replies.flush()

    def reply(request: _Request) -> None:
        send(request.id, _answer(request.method, request.params or {}))

    # The streams are moved aside, so that no library or child process can take a request or print into a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with requests, replies, ThreadPoolExecutor(1) as worker:
        for line in filter(bytes.strip, requests):
            message = None
            try:
                message = load_json(line)
                request = msgspec.convert(message, _Request)
            except ValueError as error:
                code = _INVALID_REQUEST if isinstance(error, msgspec.ValidationError) else _PARSE_ERROR
                id = message.get("id") if isinstance(message, dict) and "method" in message else None
                send(id if isinstance(id, int | str) else None, _error(code, str(error)))
                continue
            if request.id is not None and request.method == "tools/call":
                worker.submit(reply, request)
            elif request.id is not None:
                reply(request)
