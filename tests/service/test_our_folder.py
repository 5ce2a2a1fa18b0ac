"""The service while its folder is full, read-only, busy or gone. The cases with a disk run as a script."""

import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import ensure_service
from tests.support.bodies import body, session
from tests.support.client import write_settings
from tests.support.disks import Disk, run_with_own_mounts
from tests.support.needs import posix_only
from tests.support.processes import cachepin, cachepin_json, end_service, has_ended, services_under, serving, wait_until
from tests.support.raw_server import RawServer
from tests.support.reports import call, report, tell
from tests.support.sessions import KeyServer, ask_once

pytestmark = posix_only


def requests_counted():
    return cachepin_json("report")["totals"]["requests"]


@pytest.mark.parametrize("how", ["stop", "terminate"])
@pytest.mark.parametrize("next_writer", ["a command", "a service"])
@pytest.mark.slow
def test_no_answered_call_is_lost_when_it_ends_during_an_import(home, stack, serve, how, next_writer):
    upstream = stack.enter_context(RawServer())
    proxy = serve(upstream.url)
    proxy.post("/v1/messages", json=body(), headers=session())
    assert requests_counted() == 1
    with FileLock(home.lock("ledger")):
        for _ in range(20):
            proxy.post("/v1/messages", json=body(), headers=session()).raise_for_status()
        tell(proxy, report(session="s2", calls=[call()]))
        cachepin("stop", "--force") if how == "stop" else proxy.process.terminate()
        proxy.process.wait(30)
    (backlog,) = home.root.glob("backlog-*.json")
    shutil.copy(backlog, home.root / "backlog-1.json")  # as if a kill had come before it was deleted
    if next_writer == "a service":
        serve(upstream.url)
    assert requests_counted() == 22 and not list(home.root.glob("backlog-*"))


def test_it_ends_with_its_keeper_when_its_folder_is_deleted(home):
    address = ensure_service(home, ["--port", "0"]).address
    processes = [psutil.Process(address.pid), psutil.Process(address.keeper)]
    assert requests_counted() == 0
    shutil.rmtree(home.root)
    wait_until(lambda: all(map(has_ended, processes)))


def test_a_deleted_address_is_written_again(home):
    address = ensure_service(home, ["--port", "0"]).address
    home.service_address.unlink()
    assert wait_until(lambda: ServiceClient.find(home)).address == address


@pytest.mark.parametrize("state", ["full", "read-only"])
@pytest.mark.parametrize("address", ["kept", "lost"])
@pytest.mark.slow
def test_prompts_go_on_whatever_the_state_of_our_folder(state, address):
    run_with_own_mounts(__file__, "prompts_go_on", state, address)


@pytest.mark.slow
def test_calls_that_a_full_disk_could_not_take_are_reported():
    run_with_own_mounts(__file__, "a_loss_is_reported")


def prompts_go_on(home, disk, state, address):
    with KeyServer("a") as server:
        write_settings({"env": server.env})
        cachepin("fix", "--upstream-kind", "compatible")
        cachepin("stop", "--force")
        wait_until(lambda: not services_under(home.root))
        if address == "lost":
            home.service_address.unlink()
        disk.fill() if state == "full" else disk.make_read_only()
        assert [ask_once().status, ask_once().status] == [200, 200]
        assert server.take() == [{server.key}] * 2
    if address == "kept":
        assert "cannot be written" in " ".join(cachepin_json("status")["service"]["faults"])
    if state == "full":
        disk.free()
        wait_until(lambda: (found := ServiceClient.find(home)) and not found.status().faults)
        written = json.loads(home.service_address.read_text())
        assert cachepin_json("status")["service"]["pid"] == written["pid"] and requests_counted() == 2
    assert "not running" not in cachepin("stop", "--force").stdout
    assert "not running" in cachepin("stop").stdout


def a_loss_is_reported(home, disk):
    with RawServer() as upstream, serving(home, "--upstream", upstream.url) as proxy:
        assert requests_counted() == 0
        with FileLock(home.lock("ledger")):
            disk.fill()
            for _ in range(3):
                proxy.post("/v1/messages", json=body()).raise_for_status()
            cachepin("stop", "--force")
    disk.free()
    assert "lost 3 calls" in cachepin("report").stderr
    assert "lost" not in cachepin("report").stderr


if __name__ == "__main__":
    our_home = Home.find()
    try:
        globals()[sys.argv[1]](our_home, Disk(Path(our_home.root), "8m"), *sys.argv[2:])
    finally:
        end_service(our_home)
