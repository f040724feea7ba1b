"""A program's lines, and the slots that give the true count of each."""
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto


class Role(Enum):
    """What logs a slot, which decides the endings that can happen there."""
    CALL = auto()
    OUTCOME = auto()
    INLINE = auto()
    OWN_END = auto()
    THREAD = auto()


# A branch outcome's count is the sum of these slots' counts.
Outcome = tuple[int, ...]


@dataclass(frozen=True)
class Line:
    text: str
    kind: str = ""
    # The first is logged whenever the line is entered. The others are its later parts, such as the
    # right side of &&. A line without slots is not judged.
    slots: tuple[int, ...] = ()
    # The outcomes that clang and gcov put on this line; they differ for a switch.
    regions_branches: tuple[Outcome, ...] = ()
    arcs_branches: tuple[Outcome, ...] = ()
    # If a function begins here, the slot that its calls log first.
    entry: int = 0
    # The outermost function that the line is in.
    function: str = ""

    def count_range(self, low: Counter[int], high: Counter[int]) -> tuple[int, int]:
        """A child that begins in mid-line runs the later parts once more than the first.

        Such a line may show the count of any of its parts.
        """
        return low[self.slots[0]], max(high[slot] for slot in self.slots)


@dataclass
class Program:
    number: int
    # From this the recorder draws the program's path.
    seed: int
    lines: list[Line] = field(default_factory=list)
    roles: dict[int, Role] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"p{self.number}"
