"""Whether the other end of a loopback connection is this user's. Every user of the machine can reach our port."""

import os
import socket
import struct
import sys
from collections import deque
from contextlib import suppress
from itertools import chain

import psutil

End = tuple[str, int]

# From Linux's sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_FLAG = 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBxxI36sIII")
_PORTS_AND_HOSTS = struct.Struct("!HH16s16s")
_REPLY = struct.Struct("=4x4s56xII")
_ROOT = 0

_recent_holders: deque[psutil.Process] = deque(maxlen=32)


def kernel_says_own(client: End, server: End) -> bool:
    """One look-up in Linux's table of sockets. False wherever that does not tell."""
    if sys.platform != "linux":
        return False
    ends = _PORTS_AND_HOSTS.pack(client[1], server[1], socket.inet_aton(client[0]), socket.inet_aton(server[0]))
    request = _REQUEST.pack(socket.AF_INET, socket.IPPROTO_TCP, _ANY, ends, 0, _ANY, _ANY)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST_FLAG, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + request)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return False
    _, kind, *_ = _HEADER.unpack_from(reply)
    if kind != _SOCK_DIAG_BY_FAMILY:
        return False
    ports, user, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # Failing a connection, the kernel gives a listener. A closed socket has no inode, and reads as root's.
    is_that_connection = ends.startswith(ports) and inode != 0
    return is_that_connection and user in (os.geteuid(), _ROOT)  # root can read our token anyway


def own_process_holds(client: End, server: End) -> bool:
    """For any system. The first connection of a process takes a search through all of the user's."""
    user = psutil.Process().username()
    for process in chain(list(_recent_holders), psutil.process_iter()):
        with suppress(psutil.Error, OSError):
            if process.username() == user and _holds(process, client, server):
                if process not in _recent_holders:
                    _recent_holders.appendleft(process)
                return True
    return False


def _holds(process: psutil.Process, client: End, server: End) -> bool:
    connections = [one for one in process.net_connections("tcp") if one.laddr and one.raddr]
    return any((_as_ipv4(*one.laddr), _as_ipv4(*one.raddr)) == (client, server) for one in connections)


def _as_ipv4(host: str = "", port: int = 0) -> End:
    return host.removeprefix("::ffff:"), port
