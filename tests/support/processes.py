"""Runs cachepin as users do."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from cachepin.claude_code.hook import KEEPER_FLAG
from cachepin.control.client import ServiceClient

CACHEPIN = [sys.executable, "-m", "cachepin"]


def cachepin(*arguments, code=0, **options):
    options.setdefault("input", "")
    done = subprocess.run(
        [*CACHEPIN, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=200, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def cachepin_json(*arguments):
    return json.loads(cachepin(*arguments, "--json").stdout)


def failure(*arguments, code=1):
    """The one line of a command that fails."""
    (line,) = cachepin(*arguments, code=code).stderr.splitlines()
    return line


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return result


def services_under(folder):
    """The keepers and services whose home is this folder, or lies in it. The keepers come first."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            command = process.cmdline()
            is_a_service = KEEPER_FLAG in command or "serve" in command
            if is_a_service and Path(process.environ().get("CACHEPIN_HOME", "")).is_relative_to(folder):
                found.insert(0 if KEEPER_FLAG in command else len(found), process)
    return found


def end_services_under(folder):
    """Also those that are still starting, or wait to take over."""
    while processes := services_under(folder):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: all(map(has_ended, processes)), 10)


def end_service(home):
    if home.service_address.exists():
        with suppress(OSError):
            home.stopped_marker.touch()
    end_services_under(home.root)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1  # the last holds its port
    return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def serving(home, *flags):
    environment = os.environ | {"CACHEPIN_HOME": str(home.root)}
    with running([*CACHEPIN, "serve", "--port", "0", *flags], env=environment) as process:
        control = wait_until(lambda: process.poll() is not None or ServiceClient.find(home), 120)
        assert process.poll() is None
        url = f"http://127.0.0.1:{control.address.port}"
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
            wait_until(lambda: client.get("/_cachepin/health").is_success, 120)
            client.control, client.process, client.url = control, process, url
            yield client
