"""A JIT that writes its own jitdump and perf map, with none of profkeep's code.

Usage: foreign.py mixed | late | inherited | deleted | wall_clock | churn SEED STEPS
It appends "PID START END NAME" to the file "truth" for each call, with the times in nanoseconds.
"""
import ctypes
import mmap
import os
import random
import struct
import sys
import time

LIBC = ctypes.CDLL(None)
LIBC.mmap.restype = ctypes.c_void_p
PAGE, ARENA_BYTES = 4096, 4 * 4096
RUNNABLE = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
# push %rbp; mov %rsp, %rbp; again: dec %rdi; jnz again; pop %rbp; ret
LOOP = bytes.fromhex("55 4889e5 48ffcf 75fb 5d c3")


class Jit:
    clock = time.monotonic_ns

    def __init__(self, fd=-1):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS if fd < 0 else mmap.MAP_SHARED
        self.arena = LIBC.mmap(None, ctypes.c_size_t(ARENA_BYTES), RUNNABLE, flags, fd, 0)
        self.live = {}  # name: (offset, size, code index)
        self.count = 0
        self.open_dump()

    def open_dump(self):
        self.dump = open(f"jit-{os.getpid()}.dump", "w+b", buffering=0)
        self.dump.write(struct.pack("<4sIIIIIQQ", b"DTiJ", 1, 40, 62, 0, os.getpid(), 1, 0))
        self.marker = mmap.mmap(self.dump.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)

    def record(self, kind, body):
        self.dump.write(struct.pack("<IIQ", kind, 16 + len(body), self.clock()) + body)

    def place(self, name, offset, size, index):
        self.live = {other: found for other, found in self.live.items()
                     if found[0] + found[1] <= offset or offset + size <= found[0]}
        self.live[name] = offset, size, index
        code = LOOP.rjust(size, b"\x90")
        ctypes.memmove(self.arena + offset, code, size)
        return code

    def compile(self, name, offset, size=32, sources=("dump",), lines=()):
        """`lines` are (offset, line, file). The thread id is not the kernel's, like Erlang's."""
        self.count += 1
        address, code = self.arena + offset, self.place(name, offset, size, self.count)
        if lines:
            self.record(2, struct.pack("<QQ", address, len(lines)) + b"".join(
                struct.pack("<QII", address + at, line, 0) + file + b"\0"
                for at, line, file in lines))
        if "dump" in sources:
            self.record(0, struct.pack("<IIQQQQ", os.getpid(), 0xdeadbeef, address, address, size,
                                       self.count) + name.encode() + b"\0" + code)
        if "map" in sources:
            with open(f"/tmp/perf-{os.getpid()}.map", "a") as file:
                file.write(f"{address:x} {size:x} {name}\n")

    def move(self, name, offset):
        old, size, index = self.live.pop(name)
        self.place(name, offset, size, index)
        self.record(1, struct.pack("<IIQQQQQ", os.getpid(), os.getpid(), self.arena + offset,
                                   self.arena + old, self.arena + offset, size, index))

    def protect(self, offset):
        for protection in mmap.PROT_READ | mmap.PROT_WRITE, RUNNABLE:
            LIBC.mprotect(ctypes.c_void_p(self.arena + offset), PAGE, protection)

    def call(self, name, rounds=60_000_000, shown=None):
        function = ctypes.CFUNCTYPE(None, ctypes.c_long)(self.arena + self.live[name][0])
        start = time.monotonic_ns()
        function(rounds)
        with open("truth", "a") as truth:
            truth.write(f"{os.getpid()} {start} {time.monotonic_ns()} {shown or name}\n")


def churn(jit, chance, steps):
    """Compiles over older code, moves, changes protection and forks, all at random."""
    jit.compile(f"first_{os.getpid()}", 0)
    first_index = jit.count
    for _ in range(steps):
        offset, kind = chance.randrange(0, ARENA_BYTES - 1024, 16), chance.random()
        own = [name for name, found in jit.live.items() if found[2] >= first_index]
        if kind < 0.5:
            jit.compile(f"f_{os.getpid()}_{jit.count}", offset, chance.randrange(16, 1024))
        elif kind < 0.65:
            jit.move(chance.choice(own), offset)
        elif kind < 0.9:
            jit.protect(offset // PAGE * PAGE)
        elif steps > 10 and os.fork() == 0:
            jit.open_dump()
            churn(jit, random.Random(offset), steps // 15)
            os._exit(0)
        jit.call(chance.choice(list(jit.live)), 3_000_000)
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def mixed():
    """Each function needs another source, or another repair."""
    memfd = os.memfd_create("code")
    os.ftruncate(memfd, ARENA_BYTES)
    for jit, kind in (Jit(memfd), "memfd"), (Jit(), "plain"):
        jit.compile(f"mapped_{kind}", 0, sources=["map"])
        jit.protect(0)
        jit.call(f"mapped_{kind}")
    jit.compile("ab", 64, sources=["map"])
    jit.call("ab")
    jit.compile("region", 1024, 1024, sources=["map"])
    jit.compile("stub_in_region", 1100)
    jit.call("stub_in_region")
    jit.compile("early", 128, lines=[(-50, 3, b"early.erl"), (32, 0, b"")])
    jit.call("early")
    jit.compile("unnamed", 256, sources=[])
    jit.call("unnamed", shown="[unknown]")
    jit.compile("named_later", 256)
    jit.call("named_later")
    # The dump is cut short in the record of a function that replaces another.
    jit.compile("before_the_cut", 512, sources=["dump", "map"])
    jit.call("before_the_cut")
    jit.compile("after_the_cut", 528, 64, sources=["dump", "map"])
    jit.dump.truncate(jit.dump.tell() - 9)
    jit.call("after_the_cut")


def late():
    """Writes its map only at the end, with a region, a stub in it, and a reused address."""
    jit, lines = Jit(), ""
    for name, offset, size in ("region", 0, 1024), ("stub", 64, 32), ("old", 2048, 32), (
            "new", 2048, 32):
        jit.compile(name, offset, size, sources=[])
        jit.call(name)
        lines += f"{jit.arena + offset:x} {size:x} {name}\n"
    with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
        file.write(lines)


def inherited():
    """A child runs its parent's function, and then compiles another over it."""
    jit = Jit()
    jit.compile("old", 0, sources=["map"])
    jit.call("old", 1)
    if os.fork():
        os.wait()
        return
    jit.call("old")
    jit.compile("new", 0, sources=["map"])
    jit.call("new")


def deleted():
    """Keeps its code in a file that has no name any more, and names only half of it."""
    fd = os.open("code", os.O_RDWR | os.O_CREAT)
    os.unlink("code")
    os.ftruncate(fd, ARENA_BYTES)
    jit = Jit(fd)
    jit.compile("named", 0)
    jit.call("named")
    jit.compile("unnamed", 64, sources=[])
    jit.call("unnamed", shown="[unknown]")


def wall_clock():
    jit = Jit()
    jit.clock = time.time_ns
    jit.compile("misdated", 0)
    jit.call("misdated")


if __name__ == "__main__":
    if sys.argv[1] == "churn":
        churn(Jit(), random.Random(int(sys.argv[2])), int(sys.argv[3]))
    else:
        globals()[sys.argv[1]]()
