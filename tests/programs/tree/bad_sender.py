"""bad_sender.py SCENARIO PROFKEEP PROGRAM: a broken runtime, run under `profkeep run -o out`.

It sends its agent one bad thing, runs PROGRAM properly, and prints the agent's peak memory in KiB.
"""
import fcntl
import os
import re
import signal
import socket
import struct
import subprocess
import sys

scenario, profkeep, program = sys.argv[1:]
token = int(os.environ["PROFKEEP_AGENT"].split(":")[1], 16)
LLVM, NAMED = 1, 3
kept = []


def connect():
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("out/agent.sock")
    return connection


def send(fds, version=1, kind=NAMED, span=(0, 4096, 4096), baseline_count=0):
    message = struct.pack("<IHHQQ6I4Q4QII3Q72x", 0x70656b70, version, 1, token, 0, kind, 0, 0, 0, 0,
                          0, 0, 0, 0, 0, 0, 64, 4096, baseline_count, 1, 0, *span)
    with connect() as connection:
        socket.send_fds(connection, [message], fds)


def region(size=8192, note_size=0, sealed=True):
    fd = os.memfd_create("region", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    os.write(fd, struct.pack("<IIQ", 1, 0, note_size))
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW if sealed else 0)
    return fd


def lingering_socket():
    """Its last close waits for a peer, on loopback, that never reads."""
    listener = socket.create_server(("127.0.0.1", 0))
    kept.append(listener)
    with socket.create_connection(listener.getsockname()) as stuck:
        stuck.setblocking(False)
        while stuck.send(bytes(1 << 22)) == 1 << 22:
            pass
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 100000))
        # The agent is stuck if its close is the last. Ours, if it is, ends at the alarm.
        signal.signal(signal.SIGALRM, lambda *_: None)
        send([stuck.fileno()])
        signal.alarm(1)


{
    "garbage": lambda: connect().send(b"\xff" * 60000),
    "newer_version": lambda: send([], version=2),
    "unsealed": lambda: send([region(sealed=False)]),
    "pipe_as_region": lambda: send([os.pipe()[0]]),
    "pipe_as_module": lambda: send([region(), os.pipe()[0]], kind=LLVM),
    "past_the_end": lambda: send([region()], span=(0, 4096, 1 << 40)),
    "huge_note": lambda: send([region(1 << 40, note_size=1 << 39)]),
    "huge_baseline": lambda: send([region(1 << 40)], baseline_count=1 << 27),
    "huge_sparse_region": lambda: send([region(1 << 40)], span=(0, 1 << 30, 4096)),
    "lingering_socket": lingering_socket,
    "silent_connections": lambda: kept.extend(connect() for _ in range(900)),
}[scenario]()
subprocess.run([program, "count", "5"], check=True)
subprocess.run([profkeep, "snapshot", "out"], check=True)
print(re.search(r"VmHWM:\s*(\d+)", open(f"/proc/{os.getppid()}/status").read())[1])
