"""libprofkeep-jit as something to link: its exports, its dependencies, and its users' languages."""
import ctypes
import json
import re
from pathlib import Path

import pytest

from support.jit import BINARIES, SOURCES, need_x86, read_dump
from support.tools import BUILD, PROFKEEP, ROOT, need, run

SHARED = BUILD / "lib" / "libprofkeep-jit.so"
STATIC = BUILD / "lib" / "libprofkeep-jit.a"
GDB_NAMES = {"__jit_debug_descriptor", "__jit_debug_register_code"}


def symbols(*arguments):
    return {line.split()[-1] for line in run("nm", *arguments).stdout.splitlines()
            if re.match(r".{16} [B-Zw] ", line)}


def test_exports_are_the_header_s_and_the_version_script_s():
    header = (ROOT / "runtime/include/profkeep/jit.h").read_text()
    declared = set(re.findall(r"^\w+ (profkeep_jit_\w+)\(", header, re.M))
    listed = set(re.findall(r"^\t\t(\w+);", (ROOT / "runtime/jit/exports.map").read_text(), re.M))
    assert listed == declared | GDB_NAMES == symbols("-g", "--defined-only", STATIC)
    assert symbols("-D", "--defined-only", SHARED) == (
        {f"{name}@@PROFKEEP_JIT_0.1" for name in declared} |
        {f"{name}@PROFKEEP_JIT_GDB" for name in GDB_NAMES})


def test_it_has_a_soname_and_needs_only_libc():
    dynamic = run("readelf", "-d", SHARED).stdout
    assert "soname: [libprofkeep-jit.so.0]" in dynamic
    assert [name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)
            if not name.startswith("ld-")] == ["libc.so.6"]


def test_the_sweep_covers_every_call_that_can_fail():
    """What is left cannot fail, or has nothing to be done about it."""
    left = {name for name in symbols("-u", BINARIES / "faulty.a")
            if not re.match(r"faulty_|_|mem|str|s?n?printf|pthread_mutex_", name)}
    assert left <= {"clock_gettime", "close", "geteuid", "getpid", "munmap", "qsort",
                    "pthread_setcancelstate", "secure_getenv", "sysconf", "tdelete", "tfind"}


@pytest.mark.parametrize("linking", [[], ["--static"]], ids=["shared", "static"])
def test_cpp_builds_with_pkg_config(work, linking):
    flags = run("pkg-config", *linking, "--cflags", "--libs", "profkeep-jit",
                env={"PKG_CONFIG_PATH": str(BUILD / "lib/pkgconfig")}).stdout.split()
    run(need("g++"), "-std=c++11", "-pedantic", "-Wall", "-Werror", *linking,
        SOURCES / "user.cc", *flags)
    run("./a.out", env={"PROFKEEP_JIT_DIR": ".", "LD_LIBRARY_PATH": str(SHARED.parent)})
    function, = read_dump(*work.glob("*/jit-*.dump"))
    assert (function.name, function.code) == ("from::cpp(int)", b"code\0")


def test_it_is_usable_over_ffi_and_from_an_older_header(work):
    class Options(ctypes.Structure):
        _fields_ = [("struct_size", ctypes.c_size_t), ("flags", ctypes.c_uint32),
                    ("pid", ctypes.c_int32), ("directory", ctypes.c_char_p)]

    class Function(ctypes.Structure):
        _fields_ = [("struct_size", ctypes.c_size_t), ("name", ctypes.c_char_p),
                    ("address", ctypes.c_uint64), ("size", ctypes.c_uint64)]

    library, jit, code = ctypes.CDLL(SHARED), ctypes.c_void_p(), ctypes.create_string_buffer(b"abc")
    options = Options(ctypes.sizeof(Options), 2, 0, b".")
    functions = (Function * 2)(*(
        Function(ctypes.sizeof(Function), name, ctypes.addressof(code) + i, 1)
        for i, name in enumerate([b"first", b"second"])))
    assert library.profkeep_jit_open(ctypes.byref(options), ctypes.byref(jit)) == 0
    assert library.profkeep_jit_register_batch(jit, functions, ctypes.c_size_t(2), None) == 0
    library.profkeep_jit_close(jit)
    assert [(function.name, function.code) for function in read_dump(*work.glob("*/jit-*.dump"))
            ] == [("first", b"a"), ("second", b"b")]


def test_eight_threads_at_the_same_addresses_are_clean_under_tsan(work):
    # TSan's fixed memory layout does not allow for the address randomisation of newer kernels.
    result = run("setarch", "-R", BUILD / "tsan/tests/jit/library", "threads",
                 env={"PROFKEEP_JIT_DIR": "."})
    Path(result.stdout.split()[1]).unlink()
    assert result.stderr == ""
    assert "__tsan_write8" in symbols("-u", BUILD / "tsan/lib/libprofkeep-jit.a")


def test_generated_code_counts_into_the_runtime_s_counters(work):
    need_x86()
    Path("counting.calc").write_text("def f\ncount calls\nrepeat 7\ncount turns\nend\nend\n"
                                     "def g\nrepeat 100\ncall f\nend\nend\n")
    run(PROFKEEP, "run", "-o", "out", "--", BUILD / "examples/jit/calc", "counting.calc")
    assert json.loads(Path("out/counters.json").read_text())["counters"] == {
        "calls": 100, "turns": 700}
