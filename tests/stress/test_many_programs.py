"""More GCC objects, over all of a run's programs, than BPF's map of parts holds."""
from pathlib import Path

import pytest
from support.compilers import GCC
from support.many_objects import delivered, reported
from support.runs import UNLINKED
from support.tools import need, need_root, run

MAX_PART_ENTRIES = 1 << 16
OBJECTS = 2200
PROGRAMS = MAX_PART_ENTRIES // OBJECTS + 3


@pytest.fixture
def in_memory(work, monkeypatch):
    """The output has a file for each object, and a disk can take minutes to remove them all."""
    need_root()
    folder = Path("memory").resolve()
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1G", "x", folder)
    monkeypatch.chdir(folder)
    yield
    run("umount", "--lazy", folder)


def test_programs_that_push_each_other_out_of_the_map(shop, in_memory):
    """Each link moves the counters, and so makes a module of its own. The first ones come back."""
    Path("model.c").write_text("static void __attribute__((used)) idle(void) {}")
    Path("main.c").write_text("void hit(void) {} int main(void) { hit(); }")
    run(need(GCC), "--coverage", "-c", "model.c", "main.c")
    model = Path("model.o").read_bytes()
    for number in range(OBJECTS):
        Path(f"o{number:04}.o").write_bytes(model.replace(b"model.gcda", b"o%04d.gcda" % number))
    run("sh", "-ec", f"""ld -r o*.o -o library.o
        for n in $(seq {PROGRAMS}); do
            echo ".bss; .zero $n * 64" | as --noexecstack -o shift.o
            {GCC} --coverage shift.o main.o library.o -o program$n
        done""")
    output = shop.collect(UNLINKED, "sh", "-c",
                          f"for n in $(seq {PROGRAMS}) 1 1 2 2; do ./program$n; done")
    assert len(output.run["modules"]) == PROGRAMS
    assert (reported(), delivered(["main"])) == ([PROGRAMS + 4], [PROGRAMS + 4])
