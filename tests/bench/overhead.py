"""What a run costs a command that has no counters. Arguments choose benchmarks by name."""
import sys

from harness import HERE, SCRATCH, collected, compare, need_root


def startup():
    setups = {"alone": ["/bin/true"], "profkeep": collected("true"),
              "profkeep --no-bpf": collected("true", options=["--no-bpf"])}
    compare("`true`", setups, rounds=21)
    loop = ["sh", "-c", 'for _ in $(seq 20); do "$@" || exit; done', "sh"]
    compare("`true` 20 times, back to back",
            {name: loop + command for name, command in setups.items()}, rounds=3)


def system_calls():
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=5000000", "status=none"]
    compare("10 million of the cheapest system calls", {
        "alone": command,
        "profkeep": collected(*command),
        "profkeep --no-copy": collected(*command, options=["--no-copy"]),
    }, rounds=3)


def build():
    command = ["make", "-s", "-j2", "-C", HERE.parents[1], f"BUILD={SCRATCH}/build", "all"]
    compare("an uninstrumented parallel build (of profkeep)",
            {"alone": command, "profkeep": collected(*command)}, rounds=3)


if __name__ == "__main__":
    need_root()
    for benchmark in [globals()[name] for name in sys.argv[1:]] or (startup, system_calls, build):
        benchmark()
