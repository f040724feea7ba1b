"""Draws where and how a program ends. recorder.c carries it out."""
import random
from collections.abc import Sequence
from dataclasses import dataclass

from .program import Program, Role

ENDINGS = {
    "finish": "returns from main",
    "kill": "SIGKILL in a call",
    "segv": "SIGSEGV in a call",
    "abort": "abort() in a call",
    "exit": "exit() in a call",
    "_exit": "_exit() in a call",
    "exec": "execl() in a call",
    "own-call": "the program itself calls exit(), _exit(), abort() or execl()",
    "fault": "a store in the program's own code faults",
    "other-exits": "another thread calls exit() while this one is parked",
    "other-kills": "another thread sends SIGKILL while this one is parked",
    "in-thread": "a thread of the program ends the process while its creator waits",
    "live": "is parked during a snapshot, and then finishes",
    "instruction": "SIGTERM arrives at an arbitrary instruction of the program",
    "handler": "a signal handler interrupts an arbitrary instruction, and calls _exit()",
}
BETWEEN_STATEMENTS = ("instruction", "handler")
COMPANIES = ("none", "finish", "any")


@dataclass(frozen=True)
class Ending:
    way: str
    # The length of the first process's log at which the ending begins.
    position: int
    # What children and threads do.
    company: str

    def __str__(self) -> str:
        return f"{self.way} {self.position} {self.company}"


def positions_for(way: str, roles: list[Role]) -> list[int]:
    wanted = {"own-call": Role.OWN_END, "in-thread": Role.THREAD}.get(way)
    positions = [position for position, role in enumerate(roles, 1)
                 if role is wanted or not wanted and role not in (Role.OUTCOME, Role.INLINE)]
    if way == "fault":
        return [position for position in positions if Role.INLINE in roles[position:position + 2]]
    return positions


def draw_ending(program: Program, path: list[int], ways: Sequence[str], company: str) -> Ending:
    """`path` is the log of the rehearsal. A program that has no place for any way finishes."""
    draw = random.Random(program.seed)
    roles = [program.roles[slot] for slot in path]
    for way in draw.sample(ways, len(ways)):
        if positions := positions_for(way, roles):
            return Ending(way, draw.choice(positions), company)
    return Ending("finish", 0, company)
