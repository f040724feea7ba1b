"""What libprofkeep-jit writes, with glibc and musl, or on arm64 (`make test-arm64-jit`)."""
import errno
import os
import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.jit import check, read_dump, read_map
from support.tools import BUILD, need, need_root, run

# The compiler, where its programs are built, and what runs them.
TARGETS = {
    "glibc": ("gcc", BUILD, []),
    "musl": ("musl-gcc", BUILD / "musl", []),
    "arm64": ("aarch64-linux-gnu-gcc", BUILD / "arm64",
              ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
}
CHOSEN = os.environ.get("JIT_TEST_TARGETS", "glibc musl").split()
RAMP = bytes(range(19))
INLINES = [(4, 12, 0, 11, "a.src", "outer"), (9, 7, 1, 13, "a.src", "inner"),
           (16, 3, 0, 14, "a.src", "two lines")]
MODES = pytest.mark.parametrize("mode", ["", "plain"])


class Player:
    """Runs scenes of tests/programs/jit/library.c, with their dumps in the working directory."""

    def __init__(self, target):
        self.compiler, build, self.emulator = TARGETS[target]
        need(self.compiler)
        self.binaries = build / "tests" / "jit"
        self.command = [*self.emulator, self.binaries / "library"]
        self.maps = []

    def __call__(self, *arguments, mode="", before=(), **options):
        result = run(*before, *self.command, *arguments, status=None, **options,
                     env={"PROFKEEP_JIT": mode, "PROFKEEP_JIT_DIR": "."})
        self.maps += map(Path, re.findall(r"^map (.*)", result.stdout, re.M))
        assert result.returncode == 0, result.stderr
        return {key: int(value) for key, value in re.findall(r"(\w+) (-?\d+)\n", result.stdout)}

    def dumps(self, index=0):
        return sorted(Path().glob(f"*/jit-{self.maps[index].stem[5:]}.dump"))

    def places(self, index=0):
        """The names and addresses of one process, on which its map and its dump must agree."""
        dump, = self.dumps(index)
        functions = read_dump(dump)
        assert {f"perf-{function.pid}.map" for function in functions} <= {self.maps[index].name}
        places = [(function.name, function.address) for function in functions]
        assert places == [(name.rstrip(), address)
                          for name, address, _ in read_map(self.maps[index])]
        return places


@pytest.fixture(params=CHOSEN)
def play(request, work):
    player = Player(request.param)
    yield player
    for path in player.maps:
        path.unlink(missing_ok=True)


def assert_sound(*paths):
    assert [report for report in check(*paths) if not report["sound"]] == []


@MODES
def test_records_say_what_was_registered(play, mode):
    play("records", mode=mode)
    assert play.places() == [
        ("first", 0x10000), ("a 1 1 forged", 0x11000), ("f", 0x12000), ("first", 0x20000),
        ("low", 0x30000), ("high", 0x30020), ("high", 0x40000), ("n" * 100000, 0x100000),
        ("first", 0x20000)]
    functions = read_dump(*play.dumps())
    assert [function.code for function in functions] == [RAMP] * 7 + [b"\xcc" * 700000, RAMP]
    for function in functions[4:7]:
        assert function.has_table
        assert function.lines == [(0, 10, "a.src"), (4, 12, "a.src"), (9, 3, "b.src"),
                                  (19, 3, "b.src")]
    assert [report["problems"] for report in check(*play.dumps(), *play.maps)] == [[], []]
    assert (b"\n\n" in play.maps[0].read_bytes()) == (mode != "plain")


def test_bad_descriptions_are_refused_whole(play):
    play("misuse")
    assert play.places() == [("good", 0x1000)]


def test_inlined_calls_are_checked_and_written(play):
    play("inlines")
    assert [(function.name, function.address, function.inlines)
            for function in read_dump(*play.dumps())] == [
        ("good", 0x1000, INLINES), ("good", 0x3000, INLINES), ("old", 0x1000, [])]
    report, = check(*play.dumps())
    assert [(problem["kind"], problem["level"]) for problem in report["problems"]] == [
        ("inlines", "note")]


@pytest.mark.parametrize("words, flags", [("", 0), ("map", 1), ("dump,later,gdb", 6), ("maps", 0)])
def test_the_environment_chooses_the_outputs(play, words, flags):
    assert play("environment", mode=words) == {"flags": flags}
    assert (play.maps[0].exists(), len(play.dumps())) == (bool(flags & 1), bool(flags & 2))


def test_symbols_are_taken_from_an_object(play):
    Path("two.s").write_text("""
        .type outside, %function
        .type one, %function
        .type two, %function
        .type alias, %function
        datum: .skip 16
        one: .skip 8
        two: .skip 24
        .size two, 20
        .set alias, two
    """)
    run(play.compiler, "-c", "two.s")
    objcopy = run(play.compiler, "-print-prog-name=objcopy").stdout.strip()
    run(objcopy, "--change-section-vma", ".text=0x50000", "two.o")
    play("object", "two.o")
    assert read_map(play.maps[0]) == [("one", 0x50010, 8), ("two", 0x50018, 20)]


@MODES
@pytest.mark.parametrize("how", ["fork", "clone"])
def test_a_child_has_files_of_its_own(play, mode, how):
    play("family", how, mode=mode)
    assert play.places(0) == [("inherited", 0x1000), ("freed", 0x2000), ("moved", 0x3000),
                              ("moved", 0x4000), ("parent", 0x7000)]
    assert play.places(1) == [("inherited", 0x1000), ("moved", 0x4000), ("child", 0x5000),
                              ("moved", 0x6000)]
    assert read_dump(*play.dumps(1))[0][:5] == read_dump(*play.dumps(0))[0][:5]
    assert read_dump(*play.dumps(1))[0].inlines == INLINES


def test_exec_keeps_what_came_before(play):
    play("relay", "before", need("env"), *play.command, "relay", "after")
    assert [name for name, _, _ in read_map(play.maps[0])] == ["before", "after"]
    assert sorted(read_dump(path)[0].name for path in play.dumps()) == ["after", "before"]


@MODES
def test_users_and_other_runtimes_keep_their_lines(play, mode):
    play("company", "a", mode=mode)
    assert Counter(name for name, _, _ in read_map(play.maps[0])) == {
        "one": 3000, "two": 3000, "theirs": 2000}
    assert [len(read_dump(path)) for path in play.dumps()] == [3000, 3000]
    assert_sound(*play.maps, *play.dumps())


def test_a_runtime_that_truncates_the_map_raises_no_signal(play):
    play("company", "w")
    assert play.maps[0].read_text().count(" 10 theirs\n") == 2000


@pytest.mark.parametrize("kind, code", [("symlink", errno.ELOOP), ("link", errno.EPERM),
                                        ("fifo", errno.EPERM)])
def test_nothing_is_written_through_a_planted_name(play, work, kind, code):
    Path("victim").write_text("precious")
    assert play("planted", kind, work / "victim") == {"result": -code}
    assert Path("victim").read_text() == "precious"


def test_an_earlier_process_s_map_is_replaced(play):
    Path("old").write_text("1000 10 stale\n")
    os.utime("old", (1, 1))
    assert play("planted", "rename", "old") == {"result": 0}
    assert play.places() == [("function", 0x1000)]


def test_a_line_left_unfinished_by_another_is_not_joined(play):
    for mode in "", "plain":
        Path("old").write_text("9000 10 unfinished")
        os.utime("old", (time.time() + 60,) * 2)
        play("planted", "rename", "old", mode=mode)
        assert [name for name, _, _ in read_map(play.maps[-1])] == ["unfinished", "function"]


def with_mount(options, place, then="true"):
    """Words that run a command with a tmpfs of its own at `place`, and then a shell command."""
    need_root()
    return [need("unshare"), "--mount", "sh", "-ec",
            f'mount -t tmpfs -o {options} none {place}; "$@"; {then}', "sh"]


def test_a_noexec_directory_is_an_error_or_is_passed_over(play):
    Path("noexec").mkdir()
    mount = with_mount("noexec", "noexec", 'test -z "$(ls noexec)"')
    assert play("open", "noexec", before=mount) == {"result": -errno.EPERM}
    assert play("open", before=[*mount, "env", "PROFKEEP_JIT_DIR=noexec"]) == {"result": 0}
    dump, = Path("/tmp").glob(f"profkeep-jit-*/jit-{play.maps[-1].stem[5:]}.dump")
    names = [function.name for function in read_dump(dump)]
    dump.unlink()
    dump.parent.rmdir()
    assert names == ["function"]


@MODES
def test_a_full_disk_gives_an_error_and_a_whole_dump(play, mode):
    Path("small").mkdir()
    mount = [*with_mount("size=100k", "small", "cp -r small/* ."), "env", "PROFKEEP_JIT_DIR=small"]
    result = play("fill", mode="dump," + mode, before=mount)
    assert result["result"] == -errno.ENOSPC
    assert len(read_dump(*play.dumps())) == result["count"] > 1000
    assert check(*play.dumps())[0]["problems"] == []


@MODES
@pytest.mark.parametrize("output", ["map", "dump"])
def test_a_file_size_limit_gives_an_error_and_a_whole_file(play, mode, output):
    result = play("fill", "limited", mode=f"{output},{mode}")
    report, = check(*play.dumps() or play.maps)
    assert result["result"] == -errno.EFBIG
    assert (report["functions"], report["problems"]) == (result["count"], [])
    assert result["count"] > 500


@MODES
def test_a_closed_descriptor_is_not_used_again(play, mode):
    Path("victim").write_text("precious")
    play("lose-descriptors", mode=mode)
    assert Path("victim").read_text() == "precious"
    assert len(play.places()) == 1000


@MODES
def test_a_record_whose_call_returned_survives_sigkill(play, mode):
    chance = random.Random(1)
    for _ in range(10):
        Path("count").write_bytes(bytes(8))
        with subprocess.Popen([*play.command, "endless", "count"], stdout=subprocess.PIPE,
                              env={**os.environ, "PROFKEEP_JIT": mode, "PROFKEEP_JIT_DIR": "."},
                              text=True) as process:
            play.maps.append(Path(process.stdout.readline().split()[1]))
            wanted = chance.randrange(1, 500)
            while int.from_bytes(Path("count").read_bytes(), "little") < wanted:
                assert process.poll() is None
            process.kill()
        count = int.from_bytes(Path("count").read_bytes(), "little")
        for report in check(play.maps[-1], *play.dumps(-1)):
            assert report["functions"] - count in (0, 1)
            # The kernel itself can stop a write() between two pages.
            assert report["sound"] or mode == "plain" and report["type"] == "perf map"


def test_threads_and_forks_at_the_same_addresses(play):
    play("threads", "forking")
    assert [len(read_dump(path)) for path in play.dumps()] == [4 * 200 * 3] * 2
    assert Counter(name for name, _, _ in read_map(play.maps[0])) == {"shared": 8 * 200 * 3}
    assert [read_map(path).count(("child", 0x9000, 19)) for path in play.maps[1:]] == [1] * 5


@MODES
def test_a_cancelled_thread_leaves_the_library_usable(play, mode):
    play("cancel", mode=mode)
    assert play.places() == [("cancelled", 0x1000), ("after", 0x2000)]


@MODES
@pytest.mark.parametrize("fault", range(4), ids=["once", "from-then-on", "eintr", "short"])
def test_any_call_may_fail(play, mode, fault):
    objcopy = run(play.compiler, "-print-prog-name=objcopy").stdout.strip()
    run(objcopy, "--change-section-vma", ".text=0x50000", play.binaries / "leaf.o", "leaf.o")
    result = run(*play.emulator, play.binaries / "sweep", fault, "leaf.o", status=None,
                 env={"PROFKEEP_JIT": mode})
    pids = re.findall(r"^run (\d+)", result.stdout, re.M)
    play.maps = [Path(f"/tmp/perf-{pid}.map") for pid in pids]
    assert result.returncode == 0, result.stderr
    assert len(pids) > 10

    maps = {pid: path for pid, path in zip(pids, play.maps) if path.exists()}
    dumps = {path.stem[4:]: path for path in Path().glob("*/jit-*.dump") if path.stat().st_size}
    promised = re.findall(r"^ok (\d+) (\w+)", result.stdout, re.M)
    in_maps = {(pid, row[0]) for pid, path in maps.items() for row in read_map(path)}
    in_dumps = {(pid, row[0]) for pid, path in dumps.items() for row in read_dump(path)}
    assert set(promised) <= in_maps & in_dumps
    assert_sound(*maps.values(), *dumps.values())
