#!/usr/bin/env python3
"""Starts SGLang workers behind vllm-router, on Linux. The first run installs both. Standard library only.

    python3 start.py --model Qwen/Qwen3.8-27B -- --reasoning-parser qwen3 --tool-call-parser qwen3_coder

Whatever follows `--` goes to each worker. A worker that dies is started again.
"""

import argparse
import http.client
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CPU_VARIABLES = {
    "PYTHONPATH": str(HERE / "cpu"),
    "SGLANG_USE_CPU_ENGINE": "1",
    "TORCHDYNAMO_DISABLE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "SGLANG_HOST_IP": "127.0.0.1",
}
CPU_FLAGS = (
    *("--device", "cpu", "--attention-backend", "torch_native", "--sampling-backend", "pytorch"),
    *("--grammar-backend", "none", "--disable-overlap-schedule", "--dtype", "float32", "--max-total-tokens", "16384"),
    "--sleep-on-idle",  # or a waiting worker spins, and takes the cores from the busy one
)
# This policy sends a new session to the least busy worker, and keeps it there by its X-Session-ID.
# The router does not retry a Messages request, so it has to notice a dead worker before the client's retries run out.
ROUTER_FLAGS = (
    *("--policy", "sticky_least_loaded", "--worker-startup-check-interval", "1"),
    *("--health-check-interval-secs", "2", "--health-failure-threshold", "2", "--log-level", "warning"),
)


@dataclass
class Worker:
    port: int
    command: list[str]
    environment: dict[str, str]
    process: "subprocess.Popen[bytes] | None" = None

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, env=self.environment, stdout=2, start_new_session=True)
        print(f"The worker on port {self.port} is process {self.process.pid}.", flush=True)

    @property
    def has_died(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def stop(self) -> None:
        """With its helper processes, which would keep the GPU's memory."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True, help="a folder, or a name on Hugging Face")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpus-each", type=int, default=1, help="GPUs for each worker")
    parser.add_argument("--cpu", action="store_true", help="only for checks: it is far too slow for work")
    parser.add_argument("--host", default="127.0.0.1", help="the router checks no key, so keep it to a trusted network")
    parser.add_argument("--port", type=int, default=30000, help="the router's; the workers take the next ones")
    parser.add_argument("--environment", type=Path, default=Path.home() / ".cache" / "cachepin-cluster")
    parser.add_argument("--install-only", action="store_true")
    parser.add_argument("worker_flags", nargs="*")
    options = parser.parse_args()
    if options.workers < 1 or options.gpus_each < 1:
        parser.error("it takes at least one worker, and one GPU for each")
    return options


def install(folder: Path, *, cpu: bool) -> None:
    steps = [["-r", str(HERE / "requirements.txt")]]
    if cpu:
        steps = [
            ["-r", str(HERE / "cpu/requirements.txt")],
            ["--no-deps", "-r", str(HERE / "cpu/without-dependencies.txt")],
        ]
    wanted = "".join(Path(step[-1]).read_text() for step in steps)
    stamp = folder / "installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing SGLang and the router in {folder}.", file=sys.stderr)
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet"]
    for command in [[sys.executable, "-m", "venv", str(folder)], *([*pip, *step] for step in steps)]:
        if subprocess.run(command, stdout=2, check=False).returncode:
            sys.exit("The installation failed; the cause is above.")
    stamp.write_text(wanted)


def make_worker(number: int, options: argparse.Namespace) -> Worker:
    port = options.port + 1 + number
    programs = options.environment / "bin"
    command = [str(programs / "python"), "-m", "sglang.launch_server", "--model-path", options.model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--enable-cache-report", "--enable-metrics"]
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "0",  # or a long prefill would make it look dead
    }
    if options.cpu:
        cores = sorted(os.sched_getaffinity(0))
        environment |= CPU_VARIABLES | {"SGLANG_CPU_OMP_THREADS_BIND": str(cores[number % len(cores)])}
        command += CPU_FLAGS
    else:
        command += ["--tp-size", str(options.gpus_each), "--base-gpu-id", str(number * options.gpus_each)]
    return Worker(port, command + options.worker_flags, environment)


def is_healthy(host: str, port: int) -> bool:
    with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(host, port, 5)) as asking:
        asking.request("GET", "/health")
        return asking.getresponse().status == 200
    return False


def run(options: argparse.Namespace, stack: ExitStack) -> None:
    workers = [make_worker(number, options) for number in range(options.workers)]
    for worker in workers:
        worker.start()
        stack.callback(worker.stop)
    while not all(is_healthy("127.0.0.1", worker.port) for worker in workers):
        if any(worker.has_died for worker in workers):
            sys.exit("A worker did not start; the cause is above.")
        time.sleep(1)

    command = [str(options.environment / "bin/vllm-router"), "--host", options.host, "--port", str(options.port)]
    urls = [f"http://127.0.0.1:{worker.port}" for worker in workers]
    router = subprocess.Popen([*command, *ROUTER_FLAGS, "--worker-urls", *urls], stdout=2)
    stack.callback(router.kill)
    while router.poll() is None and not is_healthy(options.host, options.port):
        time.sleep(0.2)
    if router.poll() is None:
        print("Ready. Each person runs:\n  cachepin config affinity on")
        print(f"  cachepin fix --upstream http://{options.host}:{options.port} --upstream-kind compatible", flush=True)

    while router.poll() is None:
        time.sleep(5)
        for worker in workers:
            if worker.has_died:
                worker.stop()
                worker.start()
    sys.exit("The router has ended; the cause is above.")


def main() -> None:
    options = read_options()
    install(options.environment, cpu=options.cpu)
    if not options.install_only:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            run(options, stack)


if __name__ == "__main__":
    main()
