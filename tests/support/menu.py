"""The program menu.c, built, run under labels and looked up."""
import functools
import shutil

from support.tools import PROFKEEP, PROGRAMS, need, run

SOURCES = PROGRAMS / "report"
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]


@functools.cache
def runtime_flags(*options):
    return run(PROFKEEP, "flags", *options).stdout.split()


def build(compiler, output="menu", source="menu.c", flags=None):
    """Builds a copy of the source in the current directory, linked with the runtime."""
    if (SOURCES / source).exists():
        shutil.copy(SOURCES / source, source)
    if compiler.startswith("g"):
        flags = (flags or ["--coverage"]) + runtime_flags("--gcc")
    else:
        flags = (flags or COVERAGE) + runtime_flags()
    run(need(compiler), source, *flags, "-o", output)


def collect(*commands, directory="out", options=()):
    """Runs each command under its last word as a label."""
    script = "".join(f"TEST={command.split()[-1]} {command}; " for command in commands)
    run(PROFKEEP, "run", "--no-bpf", "--label-env", "TEST", *options, "-o", directory, "--",
        "sh", "-c", script + "true")


def line_of(word, source="menu.c"):
    lines = (SOURCES / source).read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if f"/* {word} */" in text or
                text.endswith(f"// {word}"))
