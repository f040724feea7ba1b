"""Builds each variant of each module once, in a cache that later runs and other workers share.

GCC compiles the path of each .gcda file into the module. So that no two scenarios share files, a
module is compiled in a folder with a long name, and each copy has those paths overwritten.
"""
import fcntl
import functools
import hashlib
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.tools import BUILD, PROFKEEP, PROGRAMS

from . import leaves
from .scenario import compiler_of, family_of, writes_gcda

SOURCES = PROGRAMS / "scenarios"
INTERPRETER = ("interpreter", "modules", "threads", "processes", "surroundings", "deaths")
LONG_NAME = "room-for-a-path" * 12
BUILD_ID = hashlib.sha1(b"to be overwritten").digest()


class Object(NamedTuple):
    path: Path
    stem: str  # of its .gcno and .gcda files, relative to the tree of objects


class Module(NamedTuple):
    path: Path
    objects: tuple


def call(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{result.stderr}")
    return result.stdout


def digest(*things):
    return hashlib.sha1(repr(things).encode()).hexdigest()[:16]


@functools.cache
def cache_dir():
    """The name changes with anything that goes into a module. Older caches are removed."""
    inputs = [*SOURCES.iterdir(), Path(__file__), Path(leaves.__file__),
              *(BUILD / "lib").glob("libprofkeep-[cgl]*.a"), *BUILD.glob("lib/profkeep/*.*")]
    path = BUILD.resolve() / "scenarios" / digest(*(file.read_bytes() for file in sorted(inputs)))
    for other in path.parent.glob("*"):
        if other != path:
            shutil.rmtree(other)
    path.mkdir(parents=True, exist_ok=True)
    return path


def make_once(name, key, make):
    """The path of a file that make(path) has created, now or earlier."""
    folder = cache_dir() / digest(name, key)
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            make(path)
            (folder / "done").touch()
    return path


def source(name, text):
    return make_once(name, text, lambda path: path.write_text(text))


def output_of(name, *command):
    return make_once(name, (version(command[0]), command), lambda path: call(*command, "-o", path))


@functools.cache
def version(tool):
    return call(tool, "--version")


@functools.cache
def runtime_flags(toolchain):
    options = {"gcc": ["--gcc"], "clang": [], "clang-gcov": ["--clang-gcov"], "rustc": ["--rust"]}
    return call(PROFKEEP, "flags", *options[family_of(toolchain)]).split()


def coverage_flags(toolchain, is_linked):
    if toolchain == "rustc":
        flags = ["-Cinstrument-coverage"]
    elif writes_gcda(toolchain):
        flags = ["--coverage", "-fprofile-update=atomic"]
    else:
        flags = ["-fprofile-instr-generate", "-fcoverage-mapping", "-fprofile-update=atomic"]
    return flags + (runtime_flags(toolchain) if is_linked else [])


def compile_c(compiler, file, stem, *flags):
    return Object(output_of(f"{LONG_NAME}/{stem}.o", compiler, "-c", "-fPIC", "-D_GNU_SOURCE",
                            "-w", f"-I{SOURCES}", *flags, file), stem)


def objects_of(toolchain, name, is_linked, resets, is_all_counted):
    """The module's C objects."""
    compiler = "cc" if toolchain == "rustc" else compiler_of(toolchain)
    flags = coverage_flags(toolchain, is_linked)
    folder = "" if name == "main" else f"{name}/"
    call_flags = ["-DRESETS"] if resets else []
    if writes_gcda(toolchain):
        call_flags += ["-DWITH_LIBGCOV", *flags]
    if family_of(toolchain) == "clang-gcov" and is_all_counted:
        call_flags.append("-DUNCOUNTED=")
    objects = [compile_c(compiler, SOURCES / "calls.c", f"{folder}calls", *call_flags)]
    if name == "main":
        stems = INTERPRETER if toolchain == "rustc" else (*INTERPRETER, "main")
        objects += [compile_c(compiler, SOURCES / f"{stem}.c", stem,
                              *(flags if is_all_counted else [])) for stem in stems]
    if toolchain != "rustc":
        objects.append(compile_c(compiler, source("util.c", leaves.c_util(name)), f"{folder}util",
                                 *flags))
        # One object serves linked and unlinked modules, so it has the flags that linking needs.
        objects.append(compile_c(compiler, source("common.c", leaves.c_common()), "common",
                                 *coverage_flags(toolchain, True)))
    return objects


def file_name(name):
    return "program" if name == "main" else f"lib{name}.so"


def link_c(toolchain, name, is_linked, link, inputs):
    # libgcov's fork wrapper calls pthread_mutex_init() through a weak reference, and so crashes in
    # a static program that has threads but not that function.
    options = {"plain": [], "static": ["-static", "-Wl,-u,pthread_mutex_init"],
               "rdynamic": ["-rdynamic"], "shared": ["-shared"]}
    build_id = [f"-Wl,--build-id=0x{BUILD_ID.hex()}"] if writes_gcda(toolchain) else []
    return output_of(file_name(name), compiler_of(toolchain), *options[link], *inputs, *build_id,
                     *coverage_flags(toolchain, is_linked))


def link_rust(name, is_linked, link, inputs):
    options = {"plain": [], "static": ["-Ctarget-feature=+crt-static"],
               "rdynamic": ["-Clink-arg=-rdynamic"], "shared": ["--crate-type=cdylib"]}
    included = [source("common.rs", leaves.rust_common())]
    if name == "main":
        included.append(SOURCES / "main.rs")
    # The inputs come after rustc's own libraries, and need libc once more.
    libc = "-l:libc.a" if link == "static" else "-lc"
    return output_of(file_name(name), "rustc", "--edition=2021", "-Awarnings", "-Cstrip=debuginfo",
                     f"--crate-name={name}", source("util.rs", leaves.rust_util(name, included)),
                     *options[link], *(f"-Clink-arg={word}" for word in [*inputs, libc]),
                     *coverage_flags("rustc", is_linked))


@functools.cache
def build(toolchain, name, is_linked, resets, link="shared", is_all_counted=False, library=None):
    objects = objects_of(toolchain, name, is_linked, resets, is_all_counted)
    inputs = [entry.path for entry in objects]
    if library:
        inputs += ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{library.path.parent}", "-llibrary"]
    if toolchain == "rustc":
        return Module(link_rust(name, is_linked, link, inputs), ())
    return Module(link_c(toolchain, name, is_linked, link, inputs), tuple(objects))


def module_of(scenario, name):
    variant = (scenario.toolchain, name, name in scenario.linked, name in scenario.resets)
    if name != "main":
        return build(*variant, "shared", scenario.is_clang_gcov and scenario.counted == "all")
    library = None if scenario.link == "static" else module_of(scenario, "library")
    return build(*variant, scenario.link, scenario.counted == "all", library)


@functools.cache
def notes_of(module):
    """{stem: path} of the module's .gcno files."""
    notes = {entry.stem: entry.path.with_suffix(".gcno") for entry in module.objects}
    return {stem: path for stem, path in notes.items() if path.exists()}


@functools.lru_cache(maxsize=16)
def content_of(path, is_stripped):
    if is_stripped:
        path = output_of(path.name, "strip", path)
    return path.read_bytes()


def copy_for(scenario, name, tree):
    """The content of a module whose .gcda files go under `tree`."""
    content = content_of(module_of(scenario, name).path, scenario.stripped == "yes")
    if not scenario.writes_gcda:
        return content

    def move(match):
        path = bytes(tree) + match.group(1) + b"\0"
        if len(path) > len(match.group()) - len(match.group(1)):
            raise ValueError(f"{tree} is too long; set TMPDIR to a shorter path")
        # The linker can make another string of the old path's end.
        return path + match.group()[len(path):]

    compiled_path = re.escape(bytes(cache_dir())) + rb"/\w+/%s(/[\w/]+\.gcda)" % LONG_NAME.encode()
    content = re.sub(compiled_path, move, content)
    return content.replace(BUILD_ID, hashlib.sha1(content).digest())
