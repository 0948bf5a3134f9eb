"""Stands in for the MCP server while the launcher sets up its environment, and then hands over to it.

It runs on whatever Python 3 the machine has, with the standard library only.
"""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading

HANDSHAKE_DELAY_S = 20  # How long the handshake waits for the real server, before this script answers it.


def send(message):
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()


def answer(line, handshake, error_message):
    """Replies as a server with no tools yet."""
    with contextlib.suppress(ValueError, AttributeError, KeyError):
        request = json.loads(line)
        method = request.get("method")
        if method in ("initialize", "notifications/initialized"):
            handshake.append(line)
        if method == "initialize":
            server = {
                "serverInfo": {"name": "dreamcheck", "version": "0"},
                "capabilities": {"tools": {"listChanged": True}},
            }
            send({"id": request["id"], "result": {"protocolVersion": request["params"]["protocolVersion"], **server}})
        elif method in ("tools/list", "ping"):
            send({"id": request["id"], "result": {"tools": []} if method == "tools/list" else {}})
        else:
            send({"id": request["id"], "error": {"code": -32601, "message": error_message}})


def hand_over(launcher, handshake, held, lines):
    """Starts the real server, replays the handshake, and relays messages both ways."""
    server = subprocess.Popen([launcher, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    if handshake:
        server.stdin.write(handshake[0])
        server.stdout.readline()  # The client has had its answer.
        server.stdin.write(b"".join(handshake[1:]))
        send({"method": "notifications/tools/list_changed"})

    def feed():
        with contextlib.suppress(OSError), server.stdin:
            server.stdin.write(b"".join(held))
            for line in iter(lines.get, b""):
                server.stdin.write(line if isinstance(line, bytes) else b"")

    threading.Thread(target=feed, daemon=True).start()
    for chunk in iter(lambda: server.stdout.read(65536), b""):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


def main(launcher):
    lines = queue.Queue()  # Lines from the client; also the set-up's exit status, and None when the delay ends.

    def listen():
        for line in sys.stdin.buffer:
            lines.put(line)
        lines.put(b"")

    def set_up():
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        environment = dict(os.environ, DREAMCHECK_UNATTENDED="1")
        lines.put(subprocess.call([launcher, "--version"], env=environment, start_new_session=True, **quiet))

    for thread in (
        threading.Thread(target=listen),
        threading.Thread(target=set_up),
        threading.Timer(HANDSHAKE_DELAY_S, lines.put, [None]),
    ):
        thread.daemon = True
        thread.start()
    held, handshake, error_message = [], [], ""
    for event in iter(lines.get, b""):
        if event == 0:
            return hand_over(launcher, handshake, held, lines)
        if isinstance(event, bytes):
            held.append(event)
        elif event:
            error_message = f"dreamcheck could not set itself up; `{launcher} doctor` says why"
        elif not error_message:
            error_message = "dreamcheck is setting itself up"
        while error_message and held:
            answer(held.pop(0), handshake, error_message)
    return None


if __name__ == "__main__":
    main(sys.argv[1] + (".cmd" if os.name == "nt" else ""))
    os._exit(0)  # A thread is still blocked on standard input.
