"""Claude Code runs this before a session and before each prompt, to start the service if it is down.

    hook.py --cachepin-hook HOME PORT IDENTITY

Its output would enter the prompt, so it prints nothing unless it has to block the prompt. It is
run as a file, without site-packages, and imports next to nothing while the service is up.
"""

import _socket
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess

MARK = "--cachepin-hook"
BACKGROUND = "CACHEPIN_BACKGROUND"
STOPPED_MARKER = "stopped"
START_SECONDS = 20
BLOCK_PROMPT = 2
OURS, DOWN, STRANGER = "ours", "down", "stranger"


def who_holds(port: int, identity: str) -> str:
    connection = _socket.socket()
    connection.settimeout(5)
    reply = b""
    try:
        if connection.connect_ex(("127.0.0.1", port)):
            return DOWN
        connection.sendall(b"GET /_cachepin/health HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        while len(reply) < 4096 and (chunk := connection.recv(4096)):
            reply += chunk
    except OSError:
        pass
    finally:
        connection.close()
    return OURS if identity.encode() in reply else STRANGER


def own_command() -> list[str]:
    """How to run cachepin from any folder. -P keeps a project's own files from standing in for our imports."""
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "cachepin"]


def spawn_service(home: str, arguments: list[str]) -> "subprocess.Popen[bytes]":
    """Detached and windowless, with none of our pipes, and none of the client's credentials."""
    import os
    import subprocess
    from contextlib import ExitStack, suppress
    from pathlib import Path

    secret = ("ANTHROPIC_", "CLAUDE_CODE_OAUTH_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(secret)}
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    Path(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = subprocess.DEVNULL
        with suppress(OSError):  # on a full disk
            Path(home, STOPPED_MARKER).unlink(missing_ok=True)
            log = stack.enter_context(Path(home, "start.log").open("wb")).fileno()
        return subprocess.Popen(
            [*own_command(), "serve", *arguments],
            env=environment | {"CACHEPIN_HOME": home, BACKGROUND: "1", "PYINSTALLER_RESET_ENVIRONMENT": "1"},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
        )


def _start(home: str, port: int, identity: str) -> str:
    import time

    process, deadline = spawn_service(home, ["--port", str(port)]), time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        failed = process.poll() is not None
        if (holder := who_holds(port, identity)) == OURS or failed:
            return holder
        time.sleep(0.03)
    return DOWN


def main(home: str, port: str, identity: str) -> int:
    holder = who_holds(int(port), identity)
    if holder != OURS:  # a service that is just ending looks like a stranger, so try in either case
        holder = _start(home, int(port), identity)
    if holder == OURS:
        return 0
    problem = {
        STRANGER: f"Another program holds port {port}, and would get your prompt and key. End that program",
        DOWN: f"Its service did not start; the cause is in {home}/start.log. Correct that",
    }[holder]
    print(f"Claude Code is routed through cachepin. {problem}, or run `cachepin undo`.", file=sys.stderr)
    return BLOCK_PROMPT


if __name__ == "__main__":
    sys.exit(main(*sys.argv[2:5]))
