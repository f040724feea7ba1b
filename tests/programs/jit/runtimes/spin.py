"""Calls a small function. With "forever" it then says its pid, and goes on until a signal."""
import os
import sys


def hot(value):
    return value + 1


def outer():
    value = 0
    for _ in range(2_000_000):
        value = hot(value)


outer()
print(os.getpid(), flush=True)
while sys.argv[1:] == ["forever"]:
    outer()
