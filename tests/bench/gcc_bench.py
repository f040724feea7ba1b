"""profkeep beside libgcov, on many short processes."""
from harness import SCRATCH, collected, compare, flags, need_root, repeat, workload
from support import compilers

GCC = [compilers.GCC, "-O1"]
# One set of objects serves both routes.
COVERAGE = [*GCC, "--coverage", "-fdata-sections"]
# libgcov is told of no object, so it writes nothing.
FLOOR = ["-Wl,--wrap=__gcov_init,--defsym=__wrap___gcov_init=f0"]
# Every set-up starts without .gcda files.
FRESH = {"GCOV_PREFIX": str(SCRATCH), "GCOV_PREFIX_STRIP": "99"}

if __name__ == "__main__":
    need_root()
    stock = repeat(500, workload("stock", COVERAGE))
    linked = repeat(500, workload("linked", COVERAGE, flags("--gcc")))
    compare("GCC: 500 processes of 120,000 counters", {
        "libgcov": (stock, FRESH),
        "profkeep, unlinked": (collected(*stock), FRESH),
        "profkeep, linked": (collected(*linked), FRESH),
        "profkeep, linked, --no-bpf": (collected(*linked, options=["--no-bpf"]), FRESH),
        "floor": repeat(500, workload("floor", COVERAGE, FLOOR)),
        "uninstrumented": repeat(500, workload("plain", GCC)),
    })
