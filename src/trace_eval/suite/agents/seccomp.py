"""Has Linux pause each system call that names a socket's address, and ask this process whether it may go on.

See seccomp_unotify(2). It needs no privileges. A filter holds one thread, and every process that descends from it.
"""

import ctypes
import errno
import os
import platform
import re
import select
import struct
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class _Numbers(NamedTuple):
    architecture: int
    seccomp: int
    connect: int
    sendto: int


_MACHINES = {"x86_64": _Numbers(0xC000003E, 317, 42, 44), "aarch64": _Numbers(0xC00000B7, 277, 203, 206)}
_IO_URING_SETUP = 425
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NO_NEW_PRIVILEGES, _SET_FILTER, _NEW_LISTENER, _CONTINUE = 38, 1, 8, 1
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_QUESTION, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_LONGEST_ADDRESS = 128


class SocketCall(NamedTuple):
    thread: int
    address: bytes
    """This is a `struct sockaddr`. It is empty if it could not be read."""
    sends_nothing: bool
    """To connect a UDP socket only picks a route, which resolvers do to sort addresses."""


@cache
def is_available() -> bool:
    if sys.platform != "linux" or platform.machine() not in _MACHINES:
        return False
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")  # Above 1, a parent may not read its child's memory.
    is_recent = [*map(int, re.findall(r"\d+", platform.release())[:2])] >= [5, 8]
    with suppress(OSError):
        os.close(filtered(lambda: None)[0])
        return is_recent and not (yama.exists() and int(yama.read_text()) > 1)
    return False


def filtered(start: Callable[[], T]) -> tuple[int, T]:
    """Calls `start` under a new filter. Returns the descriptor on which its questions arrive, and the result."""
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(_filter_this_thread).result()
        try:
            return listener, thread.submit(start).result()
        except BaseException:
            os.close(listener)
            raise


def answer_calls(listener: int, may_go_on: Callable[[SocketCall], bool]) -> None:
    """Answers until the filter's last process has ended. A call that may not go on fails as a refused connection."""
    import fcntl

    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    try:
        while waiting.poll()[0][1] & select.POLLIN:
            with suppress(OSError):  # The caller may have been killed.
                fcntl.ioctl(listener, _RECEIVE, question := bytearray(_QUESTION.size))
                key, thread, _, number, _, _, *arguments = _QUESTION.unpack(question)
                outcome = (0, _CONTINUE) if may_go_on(_call(thread, number, arguments)) else (-errno.ECONNREFUSED, 0)
                fcntl.ioctl(listener, _SEND, bytearray(_ANSWER.pack(key, 0, *outcome)))
    finally:
        os.close(listener)


def _call(thread: int, number: int, arguments: list[int]) -> SocketCall:
    connects = number == _MACHINES[platform.machine()].connect
    place, size = arguments[1:3] if connects else arguments[4:6]
    with suppress(OSError, OverflowError), Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        protocol = os.getxattr(f"/proc/{thread}/fd/{arguments[0] & 0xFFFFFFFF}", "system.sockprotoname")
        address = os.pread(memory.fileno(), min(size & 0xFFFFFFFF, _LONGEST_ADDRESS), place)
        return SocketCall(thread, address, connects and protocol.startswith(b"UDP"))
    return SocketCall(thread, b"", False)


def _filter_this_thread() -> int:
    numbers = _MACHINES[platform.machine()]
    # Each step has an operation, how many steps to skip if it holds and if it does not, and a value.
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 8, numbers.architecture),
        (_LOAD, 0, 0, 0),
        (_IF_EQUAL, 8, 0, _IO_URING_SETUP),  # A ring connects with no system call. Libraries do without one.
        (_IF_EQUAL, 6, 0, numbers.connect),
        (_IF_EQUAL, 0, 4, numbers.sendto),
        (_LOAD, 0, 0, 48),  # These are the two halves of the pointer to the address. A plain `send` has none.
        (_IF_EQUAL, 0, 3, 0),
        (_LOAD, 0, 0, 52),
        (_IF_EQUAL, 0, 1, 0),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ASK),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    listener: int = libc.syscall(*map(ctypes.c_long, (numbers.seccomp, _SET_FILTER, _NEW_LISTENER)), program)
    if listener < 0:
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")
    return listener
