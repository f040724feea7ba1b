"""Input just past a limit of docs/trust.md is reported, and costs no other module its counts."""
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import bulk, stacks
from support.compilers import GCC
from support.runs import TREE, UNLINKED
from support.tools import PROFKEEP, ROOT, need, run

WORKER = TREE / "worker.c"


def assert_refused(shop, command, detail):
    """Another program's counts must be whole."""
    output = shop.collect(UNLINKED, "sh", "-c", f'{command}; "$0" count 7', shop.build(WORKER),
                          complete=False)
    assert any(detail in loss["detail"] for loss in output.run["losses"]), output.result.stderr
    assert output.hits() == 7


def patch(path, offset, form, value):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(struct.pack(form, value))


def test_counters_in_a_module(shop, work):
    """The program gets no scenario, and the size of its files is limited, so it writes nothing."""
    program = bulk.build_with_gcc((1 << 27) + 1)
    assert_refused(shop, f"prlimit --fsize=0 --core=0 {program} none", "limit")


def test_sections_in_a_file(shop, work):
    """A count of 0 in the header stands for more than it can hold."""
    patch(shutil.copy(shop.build(TREE / "cases.c"), "p"), 60, "H", 0)
    assert_refused(shop, "./p killed", "more sections than the limit of 65279")


def copy_with_section_size(program, section, size):
    """./p, in which the section reaches into a hole at the end of the file."""
    [table] = struct.unpack_from("Q", Path(shutil.copy(program, "p")).read_bytes(), 40)
    [index] = re.findall(rf"\[ *(\d+)\] {section} ", run("readelf", "-SW", "p").stdout)
    patch("p", table + 64 * int(index) + 32, "Q", size)
    run("truncate", "-s", f"+{size}", "p")


def test_the_size_of_a_section(shop, work):
    copy_with_section_size(shop.build(TREE / "cases.c"), "__llvm_prf_names", (2 << 30) + 1)
    assert_refused(shop, "./p killed", "past the limit of 2048 MiB")


def test_the_size_of_a_gcda_file(shop, work):
    run(need(GCC), "-D_GNU_SOURCE", "--coverage", TREE / "cases.c", "-o", "p")
    run("truncate", "-s", (1 << 30) + 4, "p-cases.gcda")
    assert_refused(shop, "./p killed", "too large")


def test_the_length_of_a_label(work):
    run(PROFKEEP, "label", "x" * 4000, "--", "true")
    assert "4000" in run(PROFKEEP, "label", "x" * 4001, "--", "true", status=125).stderr


def test_named_counters_in_a_module(shop, work):
    run(shop.build(TREE / "named.c", f"-I{ROOT}/runtime/include", linked=True, instrument=[]),
        "until_full")


@pytest.mark.parametrize("section, size", [(".eh_frame", 256 << 20), (".debug_info", 1 << 30)])
def test_tables_that_are_too_large_only_leave_lines_unverified(shop, work, section, size):
    copy_with_section_size(stacks.build(shop, "-fomit-frame-pointer"), section, size + 1)
    output = shop.collect(UNLINKED, "./p", "killed", status=137)
    assert output.calls()["killed"] == 1 and stacks.unverified(output)


@pytest.mark.parametrize("size, is_verified", [((1 << 20) - 4096, True), (1 << 20, False)])
def test_the_size_of_a_function(shop, work, size, is_verified):
    (work / "main.c").write_text(f"""
        #include <signal.h>
        int main(void) {{
            __asm__(".nops {size}");
            return raise(SIGKILL);
        }}""")
    output = shop.collect(UNLINKED, shop.build("-g", work / "main.c"), status=137)
    assert (output.calls()["main"], not stacks.unverified(output)) == (1, is_verified)
