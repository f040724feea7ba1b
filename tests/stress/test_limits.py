"""The limits of docs/trust.md that take long to reach. A short run stays well inside them."""
import re
from pathlib import Path

import pytest
from support import bulk
from support.backlog import WHILE_AGENT_IS_STOPPED
from support.compilers import OLD_CLANG
from support.runs import ROUTES, TREE, UNLINKED, name_of
from support.stress import IS_FULL
from support.tools import run

MULTITUDE = TREE / "multitude.c"
MEASURE = 'size() { "$0" snapshot out && grep RssAnon /proc/$PPID/status; }'


def make_libraries(library, count):
    """0.so and on: files of their own, since the loader takes links for one library."""
    image = library.read_bytes()
    for number in range(count):
        Path(f"{number}.so").write_bytes(image)


def make_modules(count):
    """The same, but small, and each a module of its own, since its function has another hash."""
    mark = 0x1122334455667788
    Path("one.ll").write_text(f"""
        @name = private constant [11 x i8] c"library_hit"
        declare void @llvm.instrprof.increment(i8*, i64, i32, i32)
        @__llvm_profile_raw_version = hidden constant i64 8
        define void @library_hit() {{
          call void @llvm.instrprof.increment(
            i8* bitcast ([11 x i8]* @name to i8*), i64 {mark}, i32 1, i32 0)
          ret void
        }}""")
    run(OLD_CLANG, "-w", "-fPIC", "-fprofile-instr-generate", "-c", "one.ll")
    run(OLD_CLANG, "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", "one.o",
        "-o", "one")
    image = Path("one").read_bytes()
    for number in range(count):
        Path(f"{number}.so").write_bytes(
            image.replace(mark.to_bytes(8, "little"), number.to_bytes(8, "little")))


def test_modules_in_a_run(shop, work):
    """The program is the first module, so the last library is one too many."""
    count = 16384 if IS_FULL else 1024
    make_modules(count)
    output = shop.collect(
        UNLINKED, "sh", "-c", f'for i in $(seq 0 512 {count - 1}); do "$0" loads $i 512 0; done',
        shop.build(MULTITUDE), complete=not IS_FULL)
    assert len(output.profiles) == min(count + 1, 16384)
    if IS_FULL:
        [loss] = output.run["losses"]
        assert "limit of 16384 modules" in loss["detail"] and loss["module"].endswith("/16383.so")


@pytest.mark.parametrize("libraries, children",
                         [(4096, 1), (1023, 499)] if IS_FULL else [(127, 19)])
def test_libraries_in_a_process_and_in_all(shop, work, libraries, children):
    make_modules(1)
    make_libraries(work / "0.so", libraries)
    output = shop.collect(UNLINKED, shop.build(MULTITUDE), "loads", 0, libraries, children)
    assert output.hits() == (libraries + 1) * (children + 1)


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_many_libraries_in_many_processes_by_every_route(shop, work, route):
    libraries, children = (200, 45) if IS_FULL else (50, 20)
    make_libraries(shop.library(linked=route.linked), libraries)
    output = shop.collect(route, shop.build(MULTITUDE, linked=route.linked),
                          "loads", 0, libraries, children)
    assert output.hits() == (libraries + 1) * (children + 1)


def test_processes_alive_at_once(shop, work):
    """Many machines have no more pids than the limit, and need some for themselves."""
    spare_pids = int(Path("/proc/sys/kernel/pid_max").read_text()) - 8192
    count = min(32767, spare_pids) if IS_FULL else 1000
    output = shop.collect(UNLINKED, shop.build(MULTITUDE, "-static"), "loads", 0, 0, count)
    assert output.hits() == count + 1


def test_programs_without_counters_take_no_more_room_as_they_go_on(shop, work):
    (work / "empty.s").write_text(".globl _start; _start: mov $60, %eax; xor %edi, %edi; syscall")
    empty = shop.build("-static", "-nostdlib", work / "empty.s", instrument=[])
    first, rest = (9000, 13_000) if IS_FULL else (100, 100)
    output = shop.collect(UNLINKED, "sh", "-ec", f"""{MEASURE}
        $1 conftests {empty} {first}; size; $1 conftests {empty} {rest}; size; $2 loads 0 0 9""",
                          shop.profkeep, shop.build(MULTITUDE, instrument=[]),
                          shop.build(MULTITUDE))
    early_kib, late_kib = map(int, re.findall(r"\d+", output.result.stdout))
    assert late_kib < early_kib + 6144
    assert output.hits() == 10


@pytest.mark.parametrize("toolchain", bulk.TOOLCHAINS)
def test_100_megabytes_of_counters_before_the_agent_has_read_the_file(shop, work, toolchain):
    program = bulk.build(shop, toolchain, 12_500_000 if IS_FULL else 500_000)
    bulk.check(shop.collect(UNLINKED, *WHILE_AGENT_IS_STOPPED, program, "forks", 1,
                            options=["--raw"]), toolchain)
