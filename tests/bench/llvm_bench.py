"""profkeep beside LLVM's own ways to keep a profile. Arguments choose benchmarks by name."""
import sys

from harness import (CACHE, HERE, ROUNDS, SCRATCH, check, collected, compare, flags, measure,
                     need_root, repeat, workload)
from support import compilers

CLANG = [compilers.NEW_CLANG, "-O1", "-fprofile-instr-generate", "-fcoverage-mapping"]
PROFDATA = f"llvm-profdata-{compilers.NEW_LLVM}"
# Its runtime never starts, so it writes nothing.
FLOOR = ["-Wl,--defsym=__llvm_profile_runtime=0"]


def programs(functions=20_000):
    return {name: workload(name, CLANG, link, functions)
            for name, link in [("floor", FLOOR), ("stock", []), ("linked", flags())]}


def stock(command, pattern):
    return command, {"LLVM_PROFILE_FILE": f"{SCRATCH}/{pattern}.profraw"}


def many(count, functions, rounds=ROUNDS, every_peer=False):
    built = programs(functions)
    continuous = workload("continuous", [*CLANG, "-fprofile-continuous"], functions=functions)
    plain, linked = repeat(count, built["stock"]), repeat(count, built["linked"])
    peers = {
        "%4m": stock(plain, "%4m"),
        "%p and its merge": stock(["sh", "-c", f'"$@" && {PROFDATA} merge *.profraw -o all',
                                   "sh", *plain], "%p"),
    }
    return compare(f"{count:,} processes of {6 * functions:,} counters", {
        "floor": repeat(count, built["floor"]),
        "profkeep, linked, --no-bpf": collected(*linked, options=["--no-bpf"]),
        "profkeep, linked": collected(*linked),
        "profkeep, unlinked": collected(*plain),
        "%c%m": stock(repeat(count, continuous), "%c%m"),
        "%m": stock(plain, "%m"),
        **(peers if every_peer else {}),
    }, rounds)


def draw(medians, path):
    left, scale, longest = 210, 110, 5
    rows = []
    for row, (name, median) in enumerate(medians.items()):
        ratio, top = median / medians["floor"], 40 + 26 * row
        width = scale * min(ratio, longest)
        colour = "#1f6fb2" if name.startswith("profkeep") else "#9aa3ab"
        rows.append(f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{name}</text>'
                    f'<rect x="{left}" y="{top}" width="{width:.0f}" height="18" fill="{colour}"/>'
                    f'<text x="{left + width + 6:.0f}" y="{top + 14}">{ratio:.2f}'
                    f'{" (bar cut)" if ratio > longest else ""}</text>')
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="880" height="{50 + 26 * len(rows)}" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        f'<text x="{left}" y="24" font-weight="bold">500 short processes: time over the floor '
        '(shorter is better)</text>\n' + "\n".join(rows) + "\n</svg>\n")
    print(f"  the chart is {path}")


def processes():
    draw(many(500, 20_000, every_peer=True), CACHE / "performance.svg")


def more_processes():
    many(5000, 20_000, rounds=3)


def more_counters():
    many(500, 200_000, rounds=3)


def forks():
    for functions in 20_000, 200_000:
        built = programs(functions)
        compare(f"1,000 forks from a process of {6 * functions:,} counters", {
            "floor": [built["floor"], "fork", 1000],
            "profkeep, linked": collected(built["linked"], "fork", 1000),
            "profkeep, unlinked": collected(built["stock"], "fork", 1000,
                                            options=["--ring-size", "256M"]),
            }, rounds=5, self_timed=True)


def hot():
    built = programs()
    compare("100 million calls of one function", {
        "floor": [built["floor"], "hot", 100_000_000],
        "profkeep, linked": collected(built["linked"], "hot", 100_000_000),
        "profkeep, unlinked": collected(built["stock"], "hot", 100_000_000),
    }, self_timed=True)


def startup():
    compare("`true`", {
        "alone": ["true"],
        "profkeep": collected("true"),
        "profkeep --no-bpf": collected("true", options=["--no-bpf"]),
    }, rounds=21)


def system_calls():
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=5000000", "status=none"]
    compare("10 million of the cheapest system calls", {
        "alone": command,
        "profkeep": collected(*command),
        "profkeep --no-copy": collected(*command, options=["--no-copy"]),
    }, rounds=5)


def build():
    command = ["make", "-s", "-j2", "-C", HERE.parents[1], f"BUILD={SCRATCH}/build", "all"]
    compare("an uninstrumented parallel build (of profkeep)",
            {"alone": command, "profkeep": collected(*command)}, rounds=3)


def memory():
    """The command's parent is the agent, and it asks for its own peak last."""
    built = programs()
    print("\nthe agent's peak resident memory")
    for route, name in ("linked", "linked"), ("unlinked", "stock"):
        for what, command in [("500 processes", repeat(500, built[name])),
                              ("5,000 processes", repeat(5000, built[name])),
                              ("1,000 forks", [built[name], "fork", 1000]),
                              ("10,000 forks", [built[name], "fork", 10_000])]:
            script = ('"$@" >/dev/null && "$0" snapshot profkeep.out && '
                      "awk '/VmHWM/ { print $2 }' /proc/$PPID/status")
            peak = measure(collected("sh", "-c", script, collected()[0], *command), self_timed=True)
            print(f"  {route + ', ' + what:34} {peak / 1024:9.1f} MiB", flush=True)


if __name__ == "__main__":
    need_root()
    print(check("uname", "-srm").strip())
    every = (processes, more_processes, more_counters, forks, hot, startup, system_calls, build,
             memory)
    for benchmark in [globals()[name] for name in sys.argv[1:]] or every:
        benchmark()
