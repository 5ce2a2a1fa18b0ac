"""An MCP server with three tools, on standard input and output."""

import json
import sys


def answer(request):
    if request["method"] == "initialize":
        about = {"serverInfo": {"name": "github", "version": "1"}, "capabilities": {"tools": {}}}
        return about | {"protocolVersion": request["params"]["protocolVersion"], "instructions": "Ask it about issues."}
    return {
        "tools": [{"name": f"late{n}", "description": "Looks.", "inputSchema": {"type": "object"}} for n in range(3)]
    }


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer(request)}), flush=True)
