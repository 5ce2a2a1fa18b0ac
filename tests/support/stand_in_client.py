"""A process that treats settings, hooks and credentials as the real client was measured to, and starts in no time.

It runs as a script, under the name `claude`, and takes one line of JSON for each prompt.
"""

import http.client
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit


def headers_for(environment, session):
    headers = {"x-claude-code-session-id": session, "user-agent": "claude-cli/2.1.358"}
    if environment.get("ANTHROPIC_API_KEY"):
        headers["x-api-key"] = environment["ANTHROPIC_API_KEY"]
    if environment.get("ANTHROPIC_AUTH_TOKEN"):
        headers["authorization"] = f"Bearer {environment['ANTHROPIC_AUTH_TOKEN']}"
    if not headers.keys() & {"x-api-key", "authorization"}:
        headers |= {"authorization": "Bearer subscription", "anthropic-beta": "oauth-2025-04-20"}
    return headers


def prompt(environment, session, hooks, body):
    for entry in hooks:
        hook = subprocess.run(
            [entry["command"], *entry["args"]] if "args" in entry else ["sh", "-c", entry["command"]],
            input=json.dumps({"session_id": session}),
            env=environment | {"CLAUDE_PROJECT_DIR": os.getcwd()},  # noqa: PTH109
            capture_output=True,
            text=True,
        )
        if hook.returncode == 2:
            return {"status": "blocked", "text": hook.stderr}
    if not environment.get("ANTHROPIC_BASE_URL"):
        return {"status": "to Anthropic", "text": json.dumps(headers_for(environment, session))}
    url = urlsplit(environment["ANTHROPIC_BASE_URL"])
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=60)
    try:
        connection.request("POST", f"{url.path}/v1/messages", json.dumps(body), headers_for(environment, session))
        reply = connection.getresponse()
    except ConnectionError:
        return {"status": "dead port", "text": ""}
    return {"status": reply.status, "text": reply.read().decode()}


if __name__ == "__main__":
    variables = dict(os.environ)
    for line in sys.stdin:
        order = json.loads(line)
        variables |= order["env"]  # a variable that is removed from the settings stays
        print(json.dumps(prompt(variables, order["session"], order["hooks"], order["body"])), flush=True)
