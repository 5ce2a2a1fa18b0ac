from contextlib import contextmanager, suppress
from subprocess import DEVNULL

import httpx

from tests.support.needs import model_file, tool
from tests.support.processes import free_port, running, wait_until


@contextmanager
def llama_server(model, *flags):
    url = f"http://127.0.0.1:{(port := free_port())}"
    program = tool("llama-server/bin/llama-server", marker="engine")
    command = [program, "-m", model_file(model), "--port", port, "--jinja"]

    def ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success

    with running([*command, "--host", "127.0.0.1", *flags], stdout=DEVNULL, stderr=DEVNULL) as process:
        wait_until(ready, 60)
        yield url
