"""Builds a batch of programs into one binary, in a folder that later runs use again."""
import fcntl
import functools
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.compilers import GCC, GXX, LLVM
from support.tools import BUILD, PROFKEEP, PROGRAMS, run

from .dialects import DIALECTS, Dialect
from .program import Program

SOURCES = PROGRAMS / "lines"
CACHE = BUILD.resolve() / "lines"
KEPT_FOLDERS = 300


@dataclass(frozen=True)
class Toolchain:
    name: str
    language: str
    compiler: str
    # One of llvm, gcc and clang-gcov.
    files: str

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.language]


def toolchains(llvm: int = LLVM) -> dict[str, Toolchain]:
    return {toolchain.name: toolchain for toolchain in [
        Toolchain("clang", "c", f"clang-{llvm}", "llvm"),
        Toolchain("clang++", "c++", f"clang++-{llvm}", "llvm"),
        Toolchain("rustc", "rust", "rustc", "llvm"),
        Toolchain("gcc", "c", GCC, "gcc"),
        Toolchain("g++", "c++", GXX, "gcc"),
        Toolchain("clang-gcov", "c", f"clang-{llvm}", "clang-gcov"),
        Toolchain("clang-gcov-lib", "indirect c", f"clang-{llvm}", "clang-gcov")]}


# The level of optimization, and whether there is debug information.
BUILDS = {"O0": (0, True), "O2": (2, True), "no-g": (0, False)}


def source_of(dialect: Dialect, programs: list[Program]) -> tuple[str, list[int]]:
    """Also returns the number of each program's first line."""
    lines, first_lines = dialect.prelude.splitlines(), []
    for program in programs:
        first_lines.append(len(lines) + 1)
        lines += [line.text for line in program.lines]
    names = ", ".join(program.name for program in programs)
    lines.append(dialect.table.format(names=names, count=len(programs)))
    return "\n".join([*lines, ""]), first_lines


@functools.cache
def runtime_flags(toolchain: Toolchain) -> list[str]:
    option = "rust" if toolchain.language == "rust" else toolchain.files
    flags: str = run(PROFKEEP, "flags", *([] if option == "llvm" else [f"--{option}"])).stdout
    return flags.split()


@functools.cache
def digest_of_inputs(compiler: str, is_linked: bool) -> str:
    files = [SOURCES / "recorder.c", SOURCES / "recorder.h"]
    if is_linked:
        files += sorted([*BUILD.glob("lib/libprofkeep-[cgl]*.a"), *BUILD.glob("lib/profkeep/*.*")])
    version = run(compiler, "--version").stdout.encode()
    return hashlib.sha1(b"".join([version, *map(Path.read_bytes, files)])).hexdigest()


def command_for(toolchain: Toolchain, build: str, is_linked: bool, recorder: Path) -> list[str]:
    level, has_debug_info = BUILDS[build]
    source = f"program.{toolchain.dialect.suffix}"
    if toolchain.language == "rust":
        flags = ["--edition=2021", "-Awarnings", "-Cinstrument-coverage", f"-Copt-level={level}",
                 "-Cdebug-assertions=off", f"-Clink-arg={recorder}", "-Clink-arg=-lc"]
    elif toolchain.files == "llvm":
        flags = ["-fprofile-instr-generate", "-fcoverage-mapping"]
    else:
        flags = ["--coverage"]
    if toolchain.language != "rust":
        flags += ["-w", f"-O{level}", f"-I{SOURCES}", "-pthread", str(recorder)]
    return [toolchain.compiler, source, "-o", "program", *flags, *["-g"] * has_debug_info,
            *(runtime_flags(toolchain) if is_linked else [])]


@contextmanager
def built_folder(command: list[str], source: str, inputs: str) -> Iterator[Path]:
    """A folder, locked for the caller, in which the command has run. command[1] is the source."""
    folder = CACHE / hashlib.sha1(repr((command, source, inputs)).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.touch()
        if not (folder / "build.sh").exists():
            (folder / command[1]).write_text(source)
            run(*command, cwd=folder)
            (folder / "build.sh").write_text(" ".join(command) + "\n")
        yield folder


@functools.cache
def support_file(name: str, product: str, *flags: str) -> Path:
    command = [GCC, name, "-o", product, "-O2", "-g", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCES}",
               "-fno-semantic-interposition", "-fno-reorder-blocks-and-partition", *flags]
    with built_folder(command, (SOURCES / name).read_text(), digest_of_inputs(GCC, False)) as path:
        return path / product


def no_forks_library() -> Path:
    return support_file("no_forks.c", "no_forks.so", "-shared")


@contextmanager
def binary_folder(toolchain: Toolchain, build: str, is_linked: bool, source: str) -> Iterator[Path]:
    """The binary is ./program."""
    recorder = support_file("recorder.c", "recorder.o", "-c")
    with built_folder(command_for(toolchain, build, is_linked, recorder), source,
                      digest_of_inputs(toolchain.compiler, is_linked)) as folder:
        yield folder


def remove_old_folders() -> None:
    for folder in sorted(CACHE.glob("*"), key=lambda path: -path.stat().st_mtime)[KEPT_FOLDERS:]:
        shutil.rmtree(folder, ignore_errors=True)
