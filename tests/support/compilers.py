"""The compilers that the tests use on this distribution, by role. .ci/compilers chooses them.

    role       Debian 12   13   unstable
    OLD_LLVM          14   18         19    the oldest, and the one for a test that names none
    LLVM              19   19         21    has MC/DC and single-byte counters
    NEW_LLVM          22   22         23    the newest
    OLD_GCC           11   13         15
    GCC               12   14         16    the distribution's own

Any other tool of LLVM is named by its version, as in f"llvm-cov-{LLVM}", f"ld.lld-{LLVM}" or
f"lli-{LLVM}". A variable such as PROFKEEP_COMPILERS="LLVM=18 NEW_LLVM=23" overrides some roles.
"""
import os
import subprocess
from pathlib import Path

CHOOSER = Path(__file__).resolve().parents[2] / ".ci" / "compilers"
ROLES = dict(line.split("=") for line in subprocess.check_output([CHOOSER], text=True).split())
ROLES.update(word.split("=") for word in os.environ.get("PROFKEEP_COMPILERS", "").split())

OLD_LLVM, LLVM, NEW_LLVM = (int(ROLES[role]) for role in ("OLD_LLVM", "LLVM", "NEW_LLVM"))
LLVMS = sorted({OLD_LLVM, LLVM, NEW_LLVM})
OLD_CLANG, CLANG, NEW_CLANG = (f"clang-{version}" for version in (OLD_LLVM, LLVM, NEW_LLVM))
CLANGS = [f"clang-{version}" for version in LLVMS]

OLD_GCC, GCC, GXX = ROLES["OLD_GCC"], ROLES["GCC"], ROLES["GXX"]
GCCS = sorted({OLD_GCC, GCC})
GCOV = GCC.replace("gcc", "gcov")


def has_mcdc(version):
    """Whether the clang of this LLVM takes -fcoverage-mcdc."""
    return version >= 18


def raw_version(version):
    """The version of the raw profiles that this LLVM writes."""
    first_writers = {8: 14, 9: 18, 10: 19, 11: 23}
    return max(raw for raw, first in first_writers.items() if first <= version)
