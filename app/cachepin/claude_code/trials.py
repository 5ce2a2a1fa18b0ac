"""Runs short headless sessions of the user's own client, with the stamp on and off."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from cachepin.claude_code.settings.variables import STAMP_SWITCH
from cachepin.diagnosis.audit import Trial
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.messages.usage import ReportedUsage, Usage

SESSIONS_PER_ARM = 4
SESSION_SECONDS = 180
# The stamp is derived from a few characters of the prompt, so these differ from their start.
PROMPTS = (
    "Say hello, and use no tool.",
    "Name one colour. Answer in a word, with no tool.",
    "What is six times seven? Just the number, please.",
    "Give the capital of Peru in one word.",
    "Reply with any fruit, and nothing else.",
)


class _Result(msgspec.Struct):
    type: str = ""
    is_error: bool = False
    result: str = ""
    usage: ReportedUsage | None = None


def run_trials(client: Sequence[str], variables: Mapping[str, str], environment: Mapping[str, str]) -> Iterator[Trial]:
    """The arms take turns, so that a change on the server meets both. Each first warms the cache up."""
    with tempfile.TemporaryDirectory(prefix="cachepin-audit-") as folder:
        for number, prompt in enumerate(PROMPTS[: SESSIONS_PER_ARM + 1]):
            for stamp in (True, False):
                settings = json.dumps({"env": {**variables, STAMP_SWITCH: str(stamp).lower()}})
                # The mark keeps one arm from reading the other's whole prompt.
                flags = ["-p", f"{prompt} [{secrets.token_hex(3)}]", "--output-format", "json", "--max-turns", "1"]
                usage = _session([*client, *flags, "--settings", settings], folder, environment)
                if number:
                    yield Trial.of(stamp, usage)


def _session(command: list[str], folder: str, environment: Mapping[str, str]) -> Usage:
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=b"", capture_output=True, timeout=SESSION_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise CachepinError(f"Claude Code gave no answer in {SESSION_SECONDS} seconds, so the audit ends.") from None
    result = _result_in(done.stdout)
    usage = result.usage.as_usage() if result and result.usage else Usage()
    if usage.prompt:
        return usage
    if result and not result.is_error:
        return Usage()
    said = (done.stderr or done.stdout).decode(errors="replace")
    if result and result.result:
        said = result.result
    raise CachepinError(f"Claude Code failed, so the audit ends: {' '.join(said.split())[:300]}")


def _result_in(output: bytes) -> _Result | None:
    try:
        printed = msgspec.json.decode(output, type=_Result | list[_Result])
    except BAD_JSON:
        return None
    rows = printed if isinstance(printed, list) else [printed]  # a list in verbose mode
    return next((row for row in rows if row.type == "result"), None)
