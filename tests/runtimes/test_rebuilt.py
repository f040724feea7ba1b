"""A real program keeps its names, and never gets another build's, whatever becomes of its file."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.jit import BINARIES, line_marked, need_x86, record
from support.rebuilt import (NO_BUILD_ID, assert_mostly, build, build_id, lines, names, perf_here,
                             replace_build_id, split_debug_file, stacks)
from support.tools import NOBODY, need, need_root, run

both_kinds = pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]], ids=["build id", "none"])


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need("perf")


def listed_build_ids():
    text = perf_here("buildid-list", "--with-hits")
    return {"[vdso]" if "vdso" in path else Path(path).name: digits
            for digits, path in re.findall(r"^(\w+) +(.*)$", text, re.M)}


@both_kinds
def test_a_later_change_to_the_file_changes_nothing(flags):
    build("first", *flags)
    build("second", "-O0", *flags, path="next")
    record("./prog", options=["--call-graph", "dwarf,1024"])
    for change in "cat next > prog", "mv next prog", "rm prog":
        run("sh", "-c", change)
        assert_mostly(names()["prog"], "first")
        assert_mostly(stacks(perf_here, "first"), ("caller", "main"))


@both_kinds
@pytest.mark.parametrize("change", ["cp -p next prog", "rm prog; cp -p next prog"],
                         ids=["in place", "anew"])
def test_two_builds_at_one_path_are_told_apart(flags, change):
    build("first", *flags)
    build("second", *flags, path="next")
    result = record("sh", "-c", f"./prog; {change}; ./prog")
    text = perf_here("script", "-F", "pid,ip,sym", "--comms", "prog")
    rows = re.findall(r"^ *(\d+) +\w+ (.*)$", text, re.M)
    earlier = {name for pid, name in rows if pid == rows[0][0]}
    later = [name for pid, name in rows if pid != rows[0][0]]
    assert "second" not in earlier and "first" not in later
    assert "first" in earlier or "prog was changed or removed" in result.stderr
    if not flags:
        assert later.count("second") >= 20


@both_kinds
@pytest.mark.parametrize("script", [
    "mount -t tmpfs none private; cp prog private; rm prog; exec private/prog",
    "exec 3< prog; rm prog; exec /proc/self/fd/3"], ids=["container", "deleted"])
def test_a_program_that_no_path_leads_to_is_kept(flags, script):
    need_root()
    build("first", *flags)
    Path("private").mkdir()
    record("unshare", "--mount", "sh", "-c", script)
    assert_mostly(names()["prog"], "first")


def test_a_new_name_under_the_same_build_id_is_shown():
    for name in "first", "other":
        build(name, "-Wl,--build-id=0x" + "ab" * 20)
        record("./prog")
        assert_mostly(names()["prog"], name)
        shutil.copy("perf.data", f"{name}.data")
    shutil.copy("first.data", "perf.data")
    assert_mostly(names()["prog"], "first")


def test_a_build_that_an_earlier_recording_kept_is_named_and_not_copied_again():
    build("first")
    build("second", path="next")
    record("./prog")
    [copy] = Path("perf.data.jit").glob("programs/**/prog")
    inode = copy.stat().st_ino
    record("sh", "-c", "./prog; cat next > prog")
    assert_mostly(names()["prog"], "first")
    assert copy.stat().st_ino == inode


def test_many_lost_programs_get_few_messages():
    build("first")
    script = "for n in 1 2 3 4 5; do cp prog $n; ./$n; rm $n; done"
    messages = record("sh", "-c", script).stderr
    lost = [file for file, counts in names().items() if file.isdigit() and "first" not in counts]
    assert messages.count("was changed or removed") == min(3, len(lost))
    assert (f"for {len(lost) - 3} more" in messages) == (len(lost) > 3)


def test_without_its_copy_a_rebuilt_program_has_no_names():
    build("first")
    record("./prog")
    shutil.rmtree("perf.data.jit")
    build("second")
    assert list(names()["prog"]) == ["?"]


@both_kinds
def test_a_separate_debug_file_is_kept_too(flags):
    build("first", *flags)
    split_debug_file()
    record("./prog")
    build("second", *flags)
    split_debug_file()
    assert_mostly(names()["prog"], "first")
    assert lines(perf_here, "first")[line_marked("rebuilt.c", "hot")] >= 5


def test_an_installed_program_has_a_build_id_and_no_copy(work):
    shell = Path("/bin/sh").resolve()
    record(shell, "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done")
    assert f"{build_id(shell)} {shell}\n" in perf_here("buildid-list")
    assert [path.name for path in work.iterdir()] == ["perf.data"]


def test_a_large_program_is_linked_if_it_is_new_and_left_if_it_is_old():
    build("first")
    os.truncate("prog", 17 << 20)
    record("./prog", options=["-o", "new.data"])
    [link] = Path("new.data.jit").glob("programs/**/prog")
    assert link.samefile("prog")
    os.utime("prog", (0, 0))
    record("./prog")
    assert not Path("perf.data.jit").exists()
    build("second")
    assert list(names()["prog"]) == ["?"]
    assert_mostly(names(perf_here, "-i", "new.data")["prog"], "first")


def test_a_store_whose_path_looks_like_a_perf_map(work):
    build("first")
    output = Path(f"/tmp/perf-{os.getpid()}.test.data")
    try:
        record("./prog", options=["-o", output])
        assert_mostly(names(perf_here, "-i", output)["prog"], "first")
    finally:
        output.unlink(missing_ok=True)
        shutil.rmtree(f"{output}.jit", ignore_errors=True)


class TestCache:
    def test_perf_archive_has_the_programs_and_the_cache_has_no_generated_code(self):
        need_x86()
        Path(".debug").mkdir()
        build("first")
        record("sh", "-c", f"./prog; {BINARIES}/workloads reuse")
        assert any(name.startswith("jitted-") for name in listed_build_ids())
        assert not list(Path(".debug").glob("**/*jitted*"))
        perf_here("archive")
        shutil.rmtree(".debug")
        shutil.rmtree("perf.data.jit")
        build("second")
        Path(".debug").mkdir()
        run("tar", "xf", "perf.data.tar.bz2", "-C", ".debug")
        assert_mostly(names()["prog"], "first")

    def test_a_build_whose_id_does_not_cover_its_names_stays_out(self):
        Path(".debug").mkdir()
        for name in "first", "other":
            build(name, "-g0", "-Wl,--build-id=0x" + "ab" * 20)
            record("./prog")
            assert_mostly(names()["prog"], name)

    def test_perf_s_option_against_the_cache_holds(self):
        Path(".debug").mkdir()
        build("first")
        record("./prog", options=["-N"])
        assert not list(Path(".debug").iterdir())

    def test_root_leaves_another_user_s_cache_alone(self):
        need_root()
        Path(".debug").mkdir()
        os.chown(".debug", NOBODY, NOBODY)
        build("first")
        record("./prog")
        assert not list(Path(".debug").iterdir())


class TestKernel:
    """Another kernel is played by changing the build ids in the recording."""

    @pytest.fixture(autouse=True)
    def recording(self, work):
        need_root()
        if tuple(map(int, re.findall(r"\d+", perf_here("version"))[:2])) >= (7, 2):
            pytest.skip("this perf reads the running kernel's symbols whatever the build id")
        Path(".debug").mkdir()
        build("first")
        record("./prog", "system")

    @pytest.mark.parametrize("file", ["[kernel.kallsyms]", "[vdso]"])
    def test_another_kernel_s_symbols_come_from_the_cache_or_not_at_all(self, file):
        before = names()[file]
        assert before.total() - before["?"] >= 10
        old = listed_build_ids()[file]
        new = old[::-1]
        replace_build_id("perf.data", old, new)
        assert list(names()[file]) == ["?"]

        kept = Path(".debug", file, old).rename(Path(".debug", file, new))
        if file == "[vdso]":
            replace_build_id(kept / "vdso", old, new)
        Path(".debug/.build-id", new[:2]).mkdir(exist_ok=True)
        Path(".debug/.build-id", new[:2], new[2:]).symlink_to(kept.resolve())
        assert names()[file] == before
