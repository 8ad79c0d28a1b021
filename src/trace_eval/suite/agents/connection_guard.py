"""Refuses a sealed agent's connections in the kernel, whichever library or language makes them."""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from trace_eval.suite.agents import seccomp
from trace_eval.suite.agents.process import Process

_DNS_PORT = 53
# The C library looks up hosts and users through these.
_NAME_SERVICES = ("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/run/avahi-daemon/", "/var/lib/sss/")


class _Refusal(NamedTuple):
    address: str
    time: float
    lineage: set[int]
    """This holds the ids of the process that asked, and of those that it came from."""


class ConnectionGuard:
    """Lets processes reach only the proxy, name services, and servers that they started themselves."""

    def __init__(self) -> None:
        self._refused: list[_Refusal] = []

    def start(self, spawn: Callable[[], Process], proxy_url: str) -> Process:
        listener, process = seccomp.filtered(spawn)
        decide = partial(self._may_go_on, process.pid, urlsplit(proxy_url).netloc)
        threading.Thread(target=seccomp.answer_calls, args=(listener, decide), daemon=True).start()
        return process

    def refused(self, since: float, own: Collection[int], agents: Collection[int]) -> list[str]:
        """Returns what the `own` processes tried to reach, and what was tried by a daemon that may be theirs."""
        recent = [one for one in self._refused.copy() if one.time >= since]
        return [one.address for one in recent if not one.lineage.isdisjoint(own) or one.lineage.isdisjoint(agents)]

    def _may_go_on(self, root: int, proxy: str, call: seccomp.SocketCall) -> bool:
        family = int.from_bytes(call.address[:2], sys.byteorder)
        if family in (socket.AF_INET, socket.AF_INET6):
            host, port = _host(family, call.address), int.from_bytes(call.address[2:4])
            address = f"{host}:{port}"
            if address == proxy or port == _DNS_PORT:
                return True
            if call.sends_nothing:
                return False
            if host.is_loopback and _listens(root, {(str(host), port), ("0.0.0.0", port), ("::", port)}):
                return True
        elif family == socket.AF_UNIX:
            name = os.fsdecode(call.address[2:])
            is_file = not name.startswith("\0")
            address = name.partition("\0")[0] if is_file else name.rstrip("\0").replace("\0", "@")
            path = os.path.realpath(Path(f"/proc/{call.thread}/cwd", address))
            if (is_file and path.startswith(_NAME_SERVICES)) or _listens(root, {address}):
                return True
            if is_file and not os.path.exists(path):  # noqa: PTH110
                return False  # Programs try the sockets of services that may be there.
        elif call.address and family in (socket.AF_UNSPEC, socket.AF_NETLINK):  # These reach only the kernel.
            return True
        else:
            address = "an address that could not be read"
        self._refused.append(_Refusal(address, time.monotonic(), _lineage(call.thread)))
        return False


def _host(family: int, address: bytes) -> IPv4Address | IPv6Address:
    if family == socket.AF_INET:
        return IPv4Address(address[4:8].ljust(4, b"\0"))
    host = IPv6Address(address[8:24].ljust(16, b"\0"))
    return host.ipv4_mapped or host


def _listens(root: int, addresses: Collection[object]) -> bool:
    """Returns whether a process under the same guard serves one of these addresses."""
    import psutil

    with suppress(psutil.Error):
        for member in [leader := psutil.Process(root), *leader.children(recursive=True)]:
            with suppress(psutil.Error):
                if any(one.laddr in addresses and not one.raddr for one in member.net_connections("all")):
                    return True
    return False


def _lineage(thread: int) -> set[int]:
    import psutil

    found = {thread}
    with suppress(psutil.Error, OSError):
        found.add(os.getsid(thread))
        found.update(parent.pid for parent in psutil.Process(thread).parents())
    return found
