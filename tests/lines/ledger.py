"""Reads the logs of one program; see struct ledger in recorder.c."""
from array import array
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

WORD_BYTES = 2
LOG_WORDS = 8192


@dataclass(frozen=True)
class Ledger:
    # One for each process and thread, the first process's first.
    logs: list[list[int]]
    # Whether each of them returned from all its calls.
    have_all_finished: bool

    def counts(self) -> Counter[int]:
        return Counter(slot for log in self.logs for slot in log)


def read_ledger(path: Path) -> Ledger:
    logs, have_all_finished = [], True
    with open(path, "rb") as file:
        for _ in range(array("H", file.read(WORD_BYTES))[0]):
            words = array("H", file.read(LOG_WORDS * WORD_BYTES))
            have_all_finished &= bool(words[0])
            logs.append(words[1:words.index(0, 1)].tolist())
    return Ledger(logs, have_all_finished)
