"""Claude Code runs this before a session and before each prompt.

    hook.py --cachepin-hook HOME PORT IDENTITY
    hook.py --start-service HOME IDENTITY    (from the companion, which only needs the start)

It starts the service if that is down, replaces an outdated one, and tells it which process the session
belongs to. Its output would enter the prompt, so it prints nothing unless it has to block the prompt.

Settings on users' machines name this file by its path, so it stays here. It is run without
site-packages, and imports little while the service is up.
"""

import _socket
import hmac
import json
import os
import sys
import time

if __name__ == "__main__":
    sys.path.append(os.path.abspath(f"{__file__}/../../.."))  # noqa: PTH100 (pathlib is slow to import)

from cachepin import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess
    from collections.abc import Sequence
    from typing import Any

MARK = "--cachepin-hook"
START_FLAG = "--start-service"
KEEPER_FLAG = "--keep-service"
EXAMINE_FLAG = "--examine-service"
ARGUMENTS = "CACHEPIN_ARGUMENTS"
"""Holds the flags of `serve`, as JSON. Every user can read a command line, and a URL may hold a secret."""
STOPPED_MARKER = "stopped"
START_SECONDS = 20
BLOCK_PROMPT = 2

# Who holds a port. An enum would add its import to every prompt.
OURS = "ours"
OUTDATED = "outdated"
UNPROVEN = "unproven"
FROZEN = "frozen"
STRANGER = "stranger"
NOBODY = "nobody"

NETWORK_VARIABLES = (
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
)
_SYSTEM_VARIABLES = (
    *("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "CLAUDE_CONFIG_DIR", "CACHEPIN_MANAGED_SETTINGS_DIR"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)
_USERS_VARIABLES = (*NETWORK_VARIABLES, "PATH", "TZ", "TMPDIR", "LD_LIBRARY_PATH")
_GPU_PREFIXES = ("CUDA_", "GGML_", "HIP_", "HSA_", "LLAMA_", "OMP_", "ROCR_", "VK_")
_ANSWER_SECONDS = 3
_EXAMINE_SECONDS = 12
_LONGEST_REPLY = 4096


def _ask(port: int, head: str, content: bytes = b"") -> bytes:
    """Raises OSError. The time limit is on the whole reply, as the client lets a prompt pass a slow hook."""
    request = f"{head}\r\nHost: 127.0.0.1\r\nConnection: close\r\nContent-Length: {len(content)}\r\n\r\n"
    deadline = time.monotonic() + _ANSWER_SECONDS
    connection = _socket.socket()
    connection.settimeout(_ANSWER_SECONDS)
    reply = b""
    try:
        connection.connect(("127.0.0.1", port))
        connection.sendall(request.encode() + content)
        while len(reply) < _LONGEST_REPLY and (chunk := connection.recv(_LONGEST_REPLY)):
            reply += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
    finally:
        connection.close()
    return reply


def new_challenge() -> str:
    return os.urandom(16).hex()


def proof_of(token: str, challenge: str, port: int) -> str:
    """With the port in it, a stranger gains nothing by passing the challenge on to our service on another port."""
    return hmac.digest(token.encode(), f"{challenge} {port}".encode(), "sha256").hex()


def is_outdated(version: str) -> bool:
    return _numbers_in(version) < _numbers_in(__version__)


def _numbers_in(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def who_holds(home: str, port: int, identity: str) -> str:
    challenge = new_challenge()
    try:
        reply = _ask(port, f"GET /_cachepin/health?challenge={challenge} HTTP/1.1")
        health = dict(json.loads(reply.partition(b"\r\n\r\n")[2]))
    except ConnectionRefusedError:
        return NOBODY
    except TimeoutError:
        return FROZEN
    except (OSError, ValueError, TypeError, RecursionError):
        return STRANGER
    token = read_address(home).get("token")
    if token and health.get("proof") == proof_of(str(token), challenge, port):
        return OUTDATED if is_outdated(health["version"]) else OURS
    return UNPROVEN if health.get("home") == identity else STRANGER


def _examined_holder(home: str, port: int, identity: str) -> str:
    """What is in doubt goes to the whole program, which can look at processes and replace an outdated service."""
    holder = who_holds(home, port, identity)
    if holder not in (OUTDATED, UNPROVEN):
        return holder
    import subprocess

    try:
        examination = subprocess.run(
            [*own_command(), EXAMINE_FLAG, str(port)],
            env=_service_environment(home, from_a_hook=True),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_EXAMINE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return FROZEN
    return examination.stdout.strip() or STRANGER


def read_address(home: str) -> "dict[str, Any]":
    """What the last service wrote about itself."""
    try:
        with open(f"{home}/service.json", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def own_command() -> list[str]:
    """How to run cachepin from any folder. -P keeps a project's own files from standing in for our imports."""
    if getattr(sys, "frozen", False):
        return [sys.executable]
    return [sys.executable, "-P", "-m", "cachepin"]


def _service_environment(home: str, from_a_hook: bool) -> dict[str, str]:
    """The service works for every project, so it takes nothing from the one whose hook happened to start it."""
    from pathlib import Path

    environment = {"PATH": os.defpath, "CACHEPIN_HOME": home, "PYINSTALLER_RESET_ENVIRONMENT": "1"}
    for name, value in os.environ.items():
        is_the_users = name.upper() in _USERS_VARIABLES or name.startswith(_GPU_PREFIXES)
        if name.upper() in _SYSTEM_VARIABLES or (is_the_users and not from_a_hook):
            environment[name] = value
    source = Path(__file__).absolute().parent.parent.parent
    if not source.name.endswith("-packages") and not getattr(sys, "frozen", False):
        environment["PYTHONPATH"] = str(source)  # a checkout, which need not be installed
    return environment


def spawn_service(home: str, arguments: "Sequence[str]", *, from_a_hook: bool = False) -> "subprocess.Popen[bytes]":
    """Gives its keeper, which is detached and windowless, and has none of our pipes."""
    import subprocess
    from contextlib import ExitStack, suppress
    from pathlib import Path

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    environment = _service_environment(home, from_a_hook) | {ARGUMENTS: json.dumps(list(arguments))}
    Path(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = subprocess.DEVNULL
        with suppress(OSError):  # the folder may be full or read-only
            Path(home, STOPPED_MARKER).unlink(missing_ok=True)
            log = stack.enter_context(Path(home, "start.log").open("wb")).fileno()
        return subprocess.Popen(
            [*own_command(), KEEPER_FLAG],
            env=environment,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
        )


def _start(home: str, port: int, identity: str, holder: str, deadline: float) -> str:
    """Gives who holds the port in the end."""
    try:
        process = spawn_service(home, ["--port", str(port)], from_a_hook=True)
    except OSError:
        return holder
    was_frozen = holder == FROZEN  # its keeper is about to replace it
    while time.monotonic() < deadline:
        has_failed = process.poll() is not None and not was_frozen
        holder = _examined_holder(home, port, identity)
        if holder == OURS or has_failed:
            break
        time.sleep(0.03)
    return holder


def _report_launch(home: str, port: int) -> None:
    """If this fails, the service still finds the client by its connection."""
    try:
        given = {} if sys.stdin.isatty() else json.load(sys.stdin.buffer)
        project = os.environ.get("CLAUDE_PROJECT_DIR")
        launch = {"session": given["session_id"], "hook_pid": os.getpid(), "project": project}
        head = f"POST /_cachepin/launch HTTP/1.1\r\nAuthorization: Bearer {read_address(home)['token']}"
        _ask(port, head, json.dumps(launch).encode())
    except (OSError, ValueError, LookupError, TypeError):
        pass


def _goes_elsewhere(port: int) -> bool:
    """A project or a switcher may have set another URL, and left our hook in force."""
    is_run_by_the_client = "CLAUDE_PROJECT_DIR" in os.environ
    return is_run_by_the_client and f":{port}/_cachepin/" not in os.environ.get("ANTHROPIC_BASE_URL", "")


def main(home: str, port_text: str, identity: str) -> int:
    port = int(port_text)
    deadline = time.monotonic() + START_SECONDS
    holder = _examined_holder(home, port, identity)
    if holder != OURS:  # a service that is just ending looks like a stranger, so try in any case
        holder = _start(home, port, identity, holder, deadline)
    if holder == OURS:
        _report_launch(home, port)
        return 0
    if _goes_elsewhere(port):
        return 0
    problem = {
        STRANGER: f"Another program holds port {port}, and would get your prompt and key. End that program",
        NOBODY: f"Its service did not start; the cause is in {home}/start.log. Correct that",
        FROZEN: f"Nothing answers on its port, {port}. Run `cachepin stop --force` and try again",
        OUTDATED: "The service is being upgraded, and waits for a reply to end. Try again in a moment",
    }[holder]
    print(f"Claude Code is routed through cachepin. {problem}, or run `cachepin undo`.", file=sys.stderr)
    return BLOCK_PROMPT


def start_for_the_companion(home: str, identity: str) -> int:
    def is_up() -> bool:
        port = read_address(home).get("port")
        return port is not None and _examined_holder(home, port, identity) == OURS

    if is_up():
        return 0
    process = spawn_service(home, [], from_a_hook=True)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and process.poll() is None:
        if is_up():
            return 0
        time.sleep(0.03)
    return 1


if __name__ == "__main__":
    if sys.argv[1] == START_FLAG:
        sys.exit(start_for_the_companion(*sys.argv[2:4]))
    sys.exit(main(*sys.argv[2:5]))
