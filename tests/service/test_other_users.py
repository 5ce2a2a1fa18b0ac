"""Every user of the machine can reach our port."""

import json
import os
import socket
import subprocess
import sys

import pytest

from cachepin.proxy.peers import kernel_says_own, own_process_holds
from tests.support.bodies import body
from tests.support.client import write_settings
from tests.support.needs import linux_only
from tests.support.processes import cachepin
from tests.support.sessions import URL, KeyServer

pytestmark = linux_only
NOBODY = 65534
ASK = """
import http.client, os, sys, urllib.parse, encodings.idna
url = urllib.parse.urlsplit(sys.argv[1])
os.setuid(int(sys.argv[2]))
connection = http.client.HTTPConnection(url.hostname, url.port)
connection.request("POST", url.path + "/v1/messages", sys.argv[3])
print(connection.getresponse().status)
"""
CONNECT = """
import os, socket, sys
os.setuid(int(sys.argv[2]))
client = socket.socket()
client.connect(("127.0.0.1", int(sys.argv[1])))
sys.stdin.read()
"""


@pytest.fixture
def another_user():
    if subprocess.run([sys.executable, "-c", f"import os; os.setuid({NOBODY})"], capture_output=True).returncode:
        pytest.skip("only root can run a program as another user")
    return NOBODY


def status_for(user, url):
    return int(subprocess.check_output([sys.executable, "-c", ASK, url, str(user), json.dumps(body())]))


@pytest.mark.parametrize("way", ["a route", "the bare port"])
def test_only_the_user_reaches_the_server(stack, serve, another_user, way):
    server = stack.enter_context(KeyServer("a"))
    if way == "a route":
        path = write_settings({"env": server.env})
        cachepin("fix", "--upstream-kind", "compatible")
        url = json.loads(path.read_text())["env"][URL]
    else:
        url = serve(server.url).url
    assert status_for(another_user, url) == 403 and not server.received
    assert status_for(os.getuid(), url) == 200


@pytest.mark.engine
def test_only_the_user_reaches_the_local_model(engine, another_user):
    assert status_for(another_user, engine("tiny-llama").url) == 403


@pytest.mark.parametrize("is_own", [kernel_says_own, own_process_holds])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
def test_both_ways_know_the_users_connection_while_it_is_open(is_own, family):
    try:
        client = socket.socket(family)
    except OSError:
        pytest.skip("it needs IPv6")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = listener.getsockname()
        client.connect(("127.0.0.1" if family == socket.AF_INET else "::ffff:127.0.0.1", ours[1]))
        connection, theirs = listener.accept()
        with connection:
            assert is_own(theirs, ours)
            client.close()
            assert not is_own(theirs, ours)
            assert not is_own(ours, ("127.0.0.1", 1))  # which only the listener would match


@pytest.mark.parametrize("is_own", [kernel_says_own, own_process_holds])
def test_both_ways_know_another_users_connection(is_own, another_user):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = listener.getsockname()
        with subprocess.Popen([sys.executable, "-c", CONNECT, str(ours[1]), str(another_user)], stdin=subprocess.PIPE):
            connection, theirs = listener.accept()
            with connection:
                assert not is_own(theirs, ours)
