"""`report --lcov` beside the stock tools. Arguments choose benchmarks by name."""
import shutil
import sys

from harness import CACHE, PROFKEEP, check, collected, compare, flags, need_root
from shapes import CLANG, FUNCTION, GCC, LARGE, MANY_OBJECTS
from support import compilers

ROUNDS = 3


def collect(directory, *command):
    check(*collected(*command, options=["-o", directory]))
    return [PROFKEEP, "report", directory, "--lcov", "all.info"]


def run_shape(shape):
    command = shape.command("linked")
    for earlier in shape.object_folder().glob("*.gcda"):
        earlier.unlink()
    return collect(shape.folder / "out", *command)


def quiet(*command):
    return ["sh", "-c", '"$@" >/dev/null', "sh", *command]


def large():
    report = run_shape(LARGE)
    script = (f'llvm-profdata-{compilers.NEW_LLVM} merge "$0"/out/*.profraw -o all.profdata && '
              f'llvm-cov-{compilers.NEW_LLVM} export --format=lcov '
              '--instr-profile=all.profdata "$0"/linked >all.info')
    compare("a report of 200,000 functions, by clang", {
        "llvm-profdata and llvm-cov": ["sh", "-c", script, LARGE.folder],
        "profkeep": quiet(*report),
    }, ROUNDS)


def many_objects():
    report = run_shape(MANY_OBJECTS)
    objects = MANY_OBJECTS.object_folder()
    compare("a report of 400 objects, by GCC", {
        "gcovr -j2": ["gcovr", "-j2", "--gcov-executable", compilers.GCOV, "--root",
                      objects, "--json", "all.json", objects],
        "profkeep": quiet(*report),
    }, ROUNDS)


def build_modules(compiler, count):
    """Programs that each have a source of their own, and one that they all share."""
    folder = CACHE / f"modules-{compiler[0]}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    body = "".join(FUNCTION % (n, n) for n in range(20))
    calls = " + ".join(f"step{n}(1)" for n in range(20))
    (folder / "shared.c").write_text(f"{body}int shared(void) {{ return {calls}; }}\n")
    for number in range(count):
        (folder / f"test{number}.c").write_text(
            f"{body}int shared(void);\nint main(void) {{ return !shared() && {calls}; }}\n")
    command = " ".join(compiler + flags(*(["--gcc"] if compiler is GCC else [])))
    check("sh", "-c", f'cd "$0" && {command} -w -c shared.c && seq 0 {count - 1} | '
          f'xargs -P "$(nproc)" -I N {command} -w testN.c shared.o -o testN', folder)
    return folder


def many_modules():
    for compiler in CLANG, GCC:
        folder = build_modules(compiler, 3000)
        script = 'for n in $(seq 0 $(($1 - 1))); do "$0/test$n"; done'
        compare(f"a report of many programs, by {compiler[0]}", {
            f"{count:,} modules": quiet(*collect(folder / f"out{count}", "sh", "-c", script,
                                                 folder, count))
            for count in (300, 1000, 3000)}, ROUNDS)


if __name__ == "__main__":
    need_root()
    for benchmark in [globals()[name] for name in sys.argv[1:]] or (large, many_objects,
                                                                    many_modules):
        benchmark()
