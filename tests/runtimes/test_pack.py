"""`profkeep pack`, and what plain perf makes of a pack where all the originals are gone."""
import os
import re
import shutil
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from support.jit import BINARIES, line_marked, need_x86, record
from support.rebuilt import (NO_BUILD_ID, assert_mostly, build, lines, names, perf_elsewhere,
                             perf_here, replace_build_id, split_debug_file, stacks)
from support.tools import NOBODY, PROFKEEP, ROOT, need, need_root, run

FIXTURES = ROOT / "tests/fixtures"
DWARF = ["--call-graph", "dwarf,1024"]


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need("perf")
    need_root()


def pack(*arguments, status=0):
    return run(PROFKEEP, "pack", *arguments, status=status, env={"HOME": str(Path.cwd())}).stderr


def record_plainly(*command, options=(), env=None):
    run("perf", "record", "-F", "1999", "--no-bpf-event", "-o", "perf.data", *options,
        "--", *command, env={"HOME": str(Path.cwd()), **(env or {})})


def perf_in(directory):
    return lambda *arguments: run("perf", *arguments, cwd=directory).stdout


def generated_names(found):
    return {name for file, counts in found.items() if file.startswith("jitted-") for name in counts}


def test_a_pack_has_all_that_perf_showed_at_home():
    need_x86()
    build("first")
    split_debug_file()
    shutil.copy(BINARIES / "workloads", "jit")
    record("sh", "-c", "./prog system; ./jit memfd", options=DWARF)
    at_home = names()
    assert generated_names(at_home) == {"viewed"}
    assert all(at_home[file].total() - at_home[file]["?"] >= 10
               for file in ("prog", "[vdso]", "[kernel.kallsyms]"))
    assert "`tar xf perf.data.pack.tar.gz && cd perf.data.pack && perf report`" in pack()

    perf = perf_elsewhere("perf.data.pack.tar.gz")
    assert names(perf) == at_home
    for name, caller in ("first", "caller"), ("viewed", "call_viewed"):
        found = stacks(perf, name)
        assert found == stacks(perf_here, name) and found.most_common(1)[0][0][0] == caller
        assert lines(perf, name) == lines(perf_here, name) != {}
    assert "imul" in perf("annotate", "--stdio", "-s", "viewed")
    assert re.search(r"\d\.\d\d +: +\w+: +add ", perf("annotate", "--stdio", "-s", "first"))
    assert line_marked("rebuilt.c", "hot") in perf("report", "--stdio", "-g", "none", "--no-inline",
                                                   "--no-children", "-S", "first", "-s", "srcline")


def test_a_directory_has_only_what_was_sampled_and_is_for_the_recording_s_readers():
    build("first", NO_BUILD_ID, "-Wl,--no-as-needed", "-lm")
    record("./prog", options=["-e", "cpu-clock:u"])
    Path("prog").unlink()
    assert "`cd './-a b' && perf report`" in pack("-o", "-a b/")
    assert stat.S_IMODE(Path("-a b").stat().st_mode) == 0o700
    assert Path("-a b/README").read_text().startswith("profkeep pack, format 1\n")
    assert not [*Path("-a b").glob("**/libm.*"), *Path("-a b").glob("**/kallsyms")]
    assert_mostly(names(perf_elsewhere("-a b"))["prog"], "first")
    assert_mostly(names(perf_here, "--symfs=-a b", "--input=-a b/perf.data")["prog"], "first")


def test_a_recorded_pid_is_now_that_of_a_process_with_other_mounts():
    """As root, perf would enter that process's mounts, and so leave the pack's directory."""
    build("first")
    record("sh", "-c", "echo $$ > pid; exec ./prog", options=["-e", "cpu-clock:u"])
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        # Each record has the pid and the tid side by side.
        old, new = (struct.pack("<II", pid, pid)
                    for pid in (int(Path("pid").read_text()), other.pid))
        Path("perf.data").write_bytes(Path("perf.data").read_bytes().replace(old, new))
        pack("-o", "pack")
        assert_mostly(names(perf_in("pack"))["prog"], "first")


@pytest.mark.parametrize("new_name", ["perf.data", "other.data"])
def test_a_recording_that_was_moved_with_its_store(new_name):
    need_x86()
    record(BINARIES / "workloads", "reuse", options=["-e", "cpu-clock:u"])
    Path("moved").mkdir()
    Path("perf.data").rename(f"moved/{new_name}")
    Path("perf.data.jit").rename("away")
    assert ".jit directory beside it" in pack(f"moved/{new_name}", "-o", "lacking", status=1)
    Path("away").rename(f"moved/{new_name}.jit")
    pack("-i", f"moved/{new_name}", "-o", "whole.tar")
    assert generated_names(names(perf_elsewhere("whole.tar"))) == {"older", "newer"}


def test_an_image_stays_sparse():
    need_x86()
    record(BINARIES / "workloads", "reuse", options=["-e", "cpu-clock:u"])
    image = next(Path("perf.data.jit").glob("*/jitted-*"))
    os.truncate(image, 1 << 30)
    pack("-o", "small.tar")
    assert Path("small.tar").stat().st_size < 100 << 20


class TestPlainPerf:
    def test_a_rebuilt_program_comes_from_perf_s_cache(self):
        build("first")
        record_plainly("./prog", "system", options=["--no-buildid-mmap"])
        at_home = names()
        build("second")
        pack("-o", "pack")
        assert names(perf_elsewhere("pack")) == at_home
        assert_mostly(at_home["prog"], "first")

    @pytest.mark.parametrize("flags, options", [
        ([], ["--buildid-mmap", "-N"]), ([NO_BUILD_ID], ["-N"]), ([], ["-B", "-N", "-k", "mono"])],
        ids=["build id", "none", "not recorded"])
    def test_a_changed_program_is_left_out(self, flags, options):
        build("first", *flags)
        build("second", *flags, path="next")
        record_plainly("./prog", options=["-e", "cpu-clock:u", *options])
        pack("-o", "before")
        assert_mostly(names(perf_elsewhere("before"))["prog"], "first")
        run("cp", "-p", "next", "prog")
        assert "/prog has changed since the recording" in pack("-o", "after", status=1)
        assert re.search(r"^missing <- .*/prog$", Path("after/README").read_text(), re.M)
        found = names(perf_in("after"))
        assert [list(found[file]) for file in found if file.startswith("prog")] == [["?"]]

    def test_the_files_of_perf_inject(self):
        need_x86()
        record_plainly(BINARIES / "workloads", "reuse",
                       options=["-B", "-N", "-k", "mono", "-e", "cpu-clock:u"],
                       env={"PROFKEEP_JIT": "dump", "PROFKEEP_JIT_DIR": "."})
        perf_here("inject", "--jit", "-i", "perf.data", "-o", "injected.data")
        pack("injected.data", "-o", "pack")
        assert generated_names(names(perf_elsewhere("pack"))) == {"older", "newer"}

    def test_a_perf_map(self):
        need_x86()
        record_plainly("sh", "-c", 'echo $$ > pid; exec "$0" single', BINARIES / "workloads",
                       options=["-N", "-e", "cpu-clock:u"], env={"PROFKEEP_JIT": "map"})
        perf_map = Path(f"/tmp/perf-{Path('pid').read_text().strip()}.map")
        try:
            pack("-o", "pack")
        finally:
            perf_map.unlink()
        assert "lower" in generated_names(names(perf_elsewhere("pack")))


class TestAnotherKernel:
    """The recording is given another build id, and the cache that kernel's symbols."""

    FILE = "[kernel.kallsyms]"

    @pytest.fixture(autouse=True)
    def recording(self, work):
        build("first")
        record("./prog", "system")
        self.at_home = names()[self.FILE]
        digits = perf_here("buildid-list", "--kernel").strip()
        self.digits = digits[::-1]
        replace_build_id("perf.data", digits, self.digits)

    def test_the_running_kernel_s_symbols_are_not_packed(self):
        assert f"not packed: {self.FILE}" in pack("-o", "pack", status=1)
        assert list(names(perf_elsewhere("pack"))[self.FILE]) == ["?"]

    @pytest.mark.parametrize("shift", [0, 2 << 20], ids=["same boot", "another boot"])
    def test_cached_symbols_are_packed_without_modules_that_have_moved(self, shift):
        rows = [line.split(" ", 1) for line in Path("/proc/kallsyms").read_text().splitlines()
                if "\t" not in line]
        start = next(address for address, rest in rows if rest.endswith(" _text"))
        # The kernel's own mapping stands in for that of a module.
        rows += [(start, "t __stayed\t[stayed]"), ("ffffffffc0fff000", "t moved\t[moved]")]
        cached = Path(".debug/.build-id", self.digits[:2], self.digits[2:], "kallsyms")
        cached.parent.mkdir(parents=True)
        cached.write_text("".join(f"{int(address, 16) + shift:016x} {rest}\n"
                                  for address, rest in rows))
        pack("-o", "pack")
        packed = Path("pack/perf.data/kcore_dir/kallsyms").read_text()
        assert re.findall(r"\t(.*)", packed) == ([] if shift else ["[stayed]"])
        assert names(perf_elsewhere("pack"))[self.FILE] == self.at_home


def test_an_ordinary_user_records_and_packs(work):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf_event_paranoid keeps ordinary users from sampling")
    build("first")
    shutil.copy(PROFKEEP, work)
    run("sh", "-ec", "./profkeep perf ./prog; rm prog; ./profkeep pack -o pack", user=NOBODY,
        env={"HOME": str(work)})
    assert_mostly(names(perf_elsewhere("pack"))["prog"], "first")


class TestStoredFormats:
    def test_a_recording_of_release_0_1(self):
        """Its store has a file of `perf inject`'s for each function."""
        pack(FIXTURES / "recording-0.1/perf.data", "-o", "pack")
        assert generated_names(names(perf_elsewhere("pack"))) == {"older", "newer"}

    def test_a_pack_of_format_1(self):
        assert generated_names(names(perf_elsewhere(FIXTURES / "pack-1.tar.gz"))) == {"older",
                                                                                      "newer"}


class TestFailure:
    RECORDING = FIXTURES / "recording-0.1/perf.data"

    @pytest.mark.parametrize("make", ["echo mine > out", "mkdir out", "ln -s nowhere out"])
    def test_nothing_is_overwritten(self, make):
        run("sh", "-c", make)
        before = os.lstat("out")
        assert "out exists" in pack(self.RECORDING, "-o", "out", status=125)
        assert os.lstat("out") == before and os.listdir() == ["out"]

    def test_bad_input_is_explained(self):
        Path("text").write_text("hello")
        Path("short").write_bytes(self.RECORDING.read_bytes()[:2000])
        record_plainly("true", options=["-N", "-z", "-o", "compressed"])
        for name, words in [("absent", "cannot open the recording"), (".", "is a directory"),
                            ("text", "not a finished recording"), ("short", "short"),
                            ("compressed", "perf inject")]:
            assert words in pack(name, "-o", "out", status=125)
        assert "cannot create absent/out" in pack(self.RECORDING, "-o", "absent/out", status=125)
        assert sorted(os.listdir()) == ["compressed", "short", "text"]

    @pytest.mark.parametrize("output", ["pack", "pack.tar.gz"])
    def test_a_full_disk_leaves_nothing(self, output):
        Path("small").mkdir()
        script = 'mount -t tmpfs -o size=8k none small; "$@"; echo $?; ls -A small'
        result = run("unshare", "--mount", "sh", "-c", script, "sh", PROFKEEP, "pack",
                     self.RECORDING, "-o", f"small/{output}")
        assert result.stdout == "125\n" and "No space left" in result.stderr
