"""The real Claude Code: only our own copies, with a dummy key, on a network that has only loopback."""

import json
import os
import subprocess
from contextlib import contextmanager

from cachepin.config.paths import claude_folder
from cachepin.simulator.server import say, use_tool
from scripts.isolated import only_loopback
from tests.support.needs import need, tool

VERSIONS = ("2.1.88", "2.1.170", "2.1.358")
_KEPT = ("PATH", "HOME", "CLAUDE_CONFIG_DIR", "CACHEPIN_HOME", "CACHEPIN_MANAGED_SETTINGS_DIR", "CACHEPIN_TEST_TOOLS")


def client_command(version):
    need(only_loopback(), "a network namespace that has only loopback", marker="client")
    packages = tool(f"claude-{version}/node_modules/@anthropic-ai", marker="client")
    if version == "2.1.88":
        return ["node", str(packages / "claude-code" / "cli.js")]
    return [str(next(packages.glob("claude-code-linux-*/claude")))]


def client_environment(url=None, **variables):
    fixed = {"SHELL": "/bin/bash", "ANTHROPIC_API_KEY": "sk-dummy-key", "DISABLE_AUTOUPDATER": "1"}
    return {name: os.environ[name] for name in _KEPT} | fixed | ({"ANTHROPIC_BASE_URL": url} if url else {}) | variables


def claude(version, prompt, *flags, url=None, cwd=None, check=True, before=(), seconds=200, **variables):
    command = [*before, *client_command(version), "-p", prompt, "--allowedTools", "Bash,Read,Agent", *flags]
    environment = client_environment(url, **variables)
    done = subprocess.run(command, env=environment, cwd=cwd, input="", capture_output=True, text=True, timeout=seconds)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


@contextmanager
def conversation(version, *flags, url=None, **variables):
    """One running session. Gives a function that sends a prompt and returns the turn's result."""
    streaming = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command, pipe = [*client_command(version), *streaming, "--allowedTools", "Bash,Read", *flags], subprocess.PIPE
    with subprocess.Popen(
        command, env=client_environment(url, **variables), stdin=pipe, stdout=pipe, text=True
    ) as child:

        def ask(prompt):
            print(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}), file=child.stdin)
            child.stdin.flush()
            return next(row for row in map(json.loads, child.stdout) if row["type"] == "result")

        def control(**request):
            print(json.dumps({"type": "control_request", "request_id": "1", "request": request}), file=child.stdin)
            child.stdin.flush()
            return next(row for row in map(json.loads, child.stdout) if row["type"] == "control_response")

        ask.control = control
        try:
            yield ask
            child.stdin.close()
            child.wait(30)
        finally:
            child.kill()


def write_settings(values, path=None):
    path = path or claude_folder() / "settings.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json.dumps(values, indent=2).encode() + b"\n")
    return path


def turns_so_far(body):
    return sum(message["role"] == "assistant" for message in body["messages"])


def is_subagent(body):
    return "SUBTASK" in json.dumps(body["messages"][0])


def long_task(body):
    """A dozen tool turns without text, and three parallel subagents of one type with different prompts."""
    turn = turns_so_far(body)
    if not body.get("tools") or turn >= (2 if is_subagent(body) else 13):
        return [say("All done.")]
    if turn == 3:
        prompts = ("SUBTASK alpha, the first", "SUBTASK: another one, beta", "SUBTASK number three is gamma")
        return [use_tool("Agent", description="look", prompt=p, subagent_type="general-purpose") for p in prompts]
    return [use_tool("Bash", command=f"seq {turn * 40 + 1}", description="count")]
