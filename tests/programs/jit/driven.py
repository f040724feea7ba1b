"""The JIT of foreign.py, to attach to. It runs each line of its input as Python, and answers."""
import os
import sys
import threading
import time

from foreign import Jit


class DrivenJit(Jit):
    """Has no jitdump until a function goes there."""
    dump = None

    def open_dump(self):
        pass

    def record(self, kind, body):
        if not self.dump:
            super().open_dump()
        super().record(kind, body)


jit = DrivenJit()


def add(name, offset, source):
    jit.compile(name, offset, sources=[source])


def call(name):
    """Takes 60 ms of a processor, whatever its speed."""
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        jit.call(name, 10_000_000)


def fork(in_parent=lambda: None):
    """The child takes over the input, once the parent has done `in_parent`."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.read(reader, 1)
        return
    time.sleep(0.05)  # /proc dates the fork only to a hundredth of a second
    in_parent()
    os.write(writer, b"x")
    os.wait()
    os._exit(0)


def keep_starting_things():
    def repeat():
        while True:
            thread = threading.Thread(target=time.sleep, args=[0.002])
            thread.start()
            os.system("exec sleep 0.002")
            thread.join()
    threading.Thread(target=repeat, daemon=True).start()


for line in sys.stdin:
    exec(line)
    print(os.getpid(), flush=True)
