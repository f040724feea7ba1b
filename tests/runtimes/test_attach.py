"""`profkeep perf -p` and `--cgroup`, on a JIT that does as each test tells it."""
import contextlib
import os
import resource
import select
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.attaching import DRIVEN, ask, attached, recorded_pids, running
from support.cgroups import own_cgroup
from support.jit import (BINARIES, SOURCES, assert_named, generated_samples, need_x86, record,
                         samples)
from support.tools import NOBODY, PROFKEEP, need, need_root, run

GDB_ONLY = BINARIES / "gdb_only"
BREAKPOINT = "cc"
# Its own pids, /tmp, users and clock. The working directory stays, though its path has gone.
CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--fork", "--time",
             "--monotonic=100000", "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh"]


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need("perf")
    need_x86()


@pytest.fixture
def start_jit():
    """Starts driven.py, and removes its perf map in the end."""
    with contextlib.ExitStack() as stack:
        def start(*before, command=DRIVEN, **options):
            jit = stack.enter_context(running(*before, *command, **options))
            jit.map = Path(f"/tmp/perf-{jit.pid}.map")
            jit.map.unlink(missing_ok=True)
            stack.callback(jit.map.unlink, missing_ok=True)
            ask(jit)
            return jit
        yield start


def names_in_turn():
    """The names of the samples in generated code, each once for a run of them."""
    names = [sample.frames[0].name for sample in generated_samples()]
    return [name for at, name in enumerate(names) if not at or names[at - 1] != name]


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def end(process):
    process.stdin.close()
    process.wait()


class TestPids:
    def test_earlier_and_later_code_and_children_are_named_and_files_stay(self, start_jit, work):
        jit, other, bystander = start_jit(), start_jit(), start_jit()
        ask(jit, "add('dumped', 0, 'dump'); add('mapped', 64, 'map')")
        ask(other, "add('second', 0, 'map'); fork()")
        ask(bystander, "add('unrelated', 0, 'map')")
        with attached("-p", f"{jit.pid},{other.pid}", stop=None) as profkeep:
            ask(jit, "call('dumped'); call('mapped'); add('later', 128, 'dump'); call('later')")
            child = ask(jit, "fork(); call('dumped')")
            worker = ask(other, "call('second')")
            ask(bystander, "call('unrelated')")
            end(jit)
            end(other)
        assert names_in_turn() == ["dumped", "mapped", "later", "dumped", "second"]
        assert recorded_pids() == {jit.pid, other.pid, int(child), int(worker)}
        assert "recording 3 processes" in profkeep.messages
        assert jit.map.exists() and (work / f"jit-{jit.pid}.dump").exists()
        assert any("python" in sample.frames[0].file for sample in samples())

    @pytest.mark.parametrize("source, expected", [
        ("dump", ["kept", "older", "own"]), ("map", ["kept", "[unknown]", "own"])])
    def test_a_worker_never_gets_its_parent_s_later_names(self, start_jit, source, expected):
        jit = start_jit()
        worker = ask(jit, f"add('kept', 0, '{source}'); add('older', 64, '{source}'); "
                          f"fork(lambda: [add('newer', at, '{source}') for at in (64, 128)])")
        with attached("-p", worker, stop=signal.SIGTERM):
            ask(jit, f"call('kept'); call('older'); add('own', 128, '{source}'); call('own')")
        Path(f"/tmp/perf-{worker}.map").unlink(missing_ok=True)
        assert names_in_turn() == expected

    def test_a_reused_address_in_a_map_has_the_name_for_its_time(self, start_jit):
        jit = start_jit()
        ask(jit, "add('gone', 0, 'map'); add('older', 0, 'map')")
        with attached("-p", jit.pid) as profkeep:
            ask(jit, "call('older')")
            # The agent wakes only to look at the map, since the JIT is waiting.
            agent = Path(f"/proc/{children_of(profkeep.pid)[0]}/io")
            seen = set()
            while len(seen) < 4:
                seen.add(agent.read_text())
                select.select([], [], [], 0.005)
            ask(jit, "add('newer', 0, 'map'); call('newer')")
        assert names_in_turn() == ["older", "newer"]

    def test_deleted_files_lose_nothing(self, start_jit):
        need_root()
        jit = start_jit()
        ask(jit, "add('dumped', 0, 'dump'); add('mapped', 64, 'map'); os.unlink(jit.dump.name)")
        with attached("-p", jit.pid):
            jit.map.unlink()
            ask(jit, "call('dumped'); call('mapped')")
        assert names_in_turn() == ["dumped", "mapped"]

    @pytest.mark.parametrize("spoil, message", [
        (lambda path: os.utime(path, (1, 1)), "older than the process"),
        (lambda path: os.chown(path, NOBODY, NOBODY), "neither to the process's user nor"),
        (lambda path: path.symlink_to(Path(shutil.move(path, "moved")).absolute()), "is a link"),
    ], ids=["stale", "another's", "link"])
    def test_a_doubtful_map_is_refused(self, start_jit, spoil, message):
        need_root()
        jit = start_jit()
        ask(jit, "add('mapped', 0, 'map')")
        spoil(jit.map)
        with attached("-p", jit.pid) as profkeep:
            ask(jit, "call('mapped')")
        assert names_in_turn() == ["[unknown]"] and message in profkeep.messages

    def test_threads_and_processes_that_come_and_go(self, start_jit):
        jit = start_jit()
        ask(jit, "add('mapped', 0, 'map'); keep_starting_things(); keep_starting_things()")
        with attached("-p", jit.pid) as profkeep:
            ask(jit, "call('mapped')")
        assert_named([sample for sample in generated_samples() if sample.pid == jit.pid], "mapped")
        assert "WARNING" not in profkeep.messages

    def test_a_process_whose_main_thread_has_exited(self):
        need_root()
        with running(GDB_ONLY, "leave", "wait", BINARIES / "leaf.o") as jit:
            ask(jit)
            with attached("-p", jit.pid, stop=None):
                end(jit)
        assert names_in_turn() == ["leaf"]

    def test_more_files_than_descriptors(self, start_jit):
        """Each worker has its /tmp, its own map and those of its ancestors held."""
        jit = start_jit()
        workers = [ask(jit, f"add('f{n}', {n * 64}, 'map'); os.fork() and (os.wait(), exit())")
                   for n in range(12)]
        limit = 44 + 20 * os.cpu_count()
        with attached("-p", jit.pid, preexec_fn=lambda: limit_files(limit)):
            ask(jit, "call('f5'); call('f11')")
        for worker in workers:
            Path(f"/tmp/perf-{worker}.map").unlink(missing_ok=True)
        assert names_in_turn() == ["f5", "f11"]

    def test_an_ordinary_user(self, start_jit, work):
        need_root()
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            pytest.skip("perf_event_paranoid keeps ordinary users from sampling")
        for file in PROFKEEP, SOURCES / "driven.py", SOURCES / "foreign.py":
            shutil.copy(file, work)
        jit = start_jit(command=[*DRIVEN[:-1], "driven.py"], user=NOBODY)
        ask(jit, "add('dumped', 0, 'dump'); add('mapped', 64, 'map'); os.unlink(jit.dump.name)")
        with attached("-g", "-p", jit.pid, profkeep="./profkeep", user=NOBODY):
            ask(jit, "call('dumped'); call('mapped')")
        os.chown("perf.data", 0, 0)
        assert names_in_turn() == ["dumped", "mapped"]
        refused = run("./profkeep", "perf", "-p", os.getpid(), user=NOBODY, status=125)
        assert "no permission" in refused.stderr and "sudo" in refused.stderr


def limit_files(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


class TestEnding:
    def test_ctrl_c_during_the_command_is_no_failure(self):
        with running("cat") as target:
            with attached("-p", target.pid, "--", "sh", "-c", "echo on; exec cat") as profkeep:
                profkeep.stdout.readline()
            ask(target, "alive")

    def test_sigint_ends_it_in_the_background_of_a_script(self):
        with running("cat") as target:
            with attached("-p", target.pid, "--linger=1000", "--", "cat",
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)):
                pass

    def test_ctrl_c_ends_it_though_the_command_survives(self):
        command = ["sh", "-c", "trap '' INT; echo on; exec cat"]
        with running("cat") as target:
            with attached("-p", target.pid, "--linger=0", "--", *command) as profkeep:
                profkeep.stdout.readline()

    def test_nohup(self, start_jit):
        jit = start_jit()
        with attached("-p", jit.pid,
                      preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as profkeep:
            os.killpg(profkeep.pid, signal.SIGHUP)
            ask(jit, "add('one', 0, 'map'); add('two', 64, 'map'); add('three', 128, 'map')")
            ask(jit, "call('one'); call('two'); call('three')")
        assert names_in_turn() == ["one", "two", "three"]

    def test_the_end_of_the_target_ends_the_command(self):
        with running("cat") as target:
            with attached("-p", target.pid, "--linger=0", "--", "cat", stop=None):
                end(target)

    @pytest.mark.parametrize("killed", ["nothing", "launcher", "agent"])
    def test_the_probe_goes_and_perf_too(self, killed):
        need_root()
        with running(GDB_ONLY, "wait") as target, running(GDB_ONLY, "wait") as bystander:
            plain = ask(target)
            assert ask(bystander) == plain
            stop = signal.SIGINT if killed == "nothing" else signal.SIGKILL
            with attached("-p", target.pid, stop=stop) as profkeep:
                assert (ask(target), ask(bystander)) == (BREAKPOINT, plain)
                agent = children_of(profkeep.pid)[0]
                perf = os.pidfd_open(children_of(agent)[0])
                if killed == "agent":
                    profkeep.send_signal(signal.SIGSTOP)
                    os.kill(agent, signal.SIGKILL)
            assert select.select([perf], [], [], 60)[0]
            os.close(perf)
            while ask(target) != plain:
                pass
        assert Path("perf.data").exists() == (killed != "agent")


class TestCgroup:
    def test_members_nested_ones_and_newcomers_and_no_others(self, start_jit):
        member, newcomer, bystander = start_jit(), start_jit(), start_jit()
        for jit, name in (member, "member"), (newcomer, "newcomer"), (bystander, "bystander"):
            ask(jit, f"add('{name}', 0, 'map')")
        with own_cgroup() as cgroup, running(GDB_ONLY, "wait") as probed:
            nested = cgroup / "a,b"
            nested.mkdir()
            plain = ask(probed)
            (nested / "cgroup.procs").write_text(str(member.pid))
            try:
                with attached("--cgroup", cgroup, "--linger=0", stop=None):
                    ask(member, "call('member')")
                    ask(bystander, "call('bystander'); os.system('true')")
                    assert ask(probed) == plain
                    for process in newcomer, probed:
                        (cgroup / "cgroup.procs").write_text(str(process.pid))
                    ask(newcomer, "call('newcomer')")
                    while ask(probed) != BREAKPOINT:
                        pass
                    (cgroup.parent / "cgroup.procs").write_text(str(probed.pid))
                    while ask(probed) != plain:
                        pass
                    end(member)
                    end(newcomer)
            finally:
                for process in member, newcomer, probed:
                    process.kill()
                    process.wait()
        assert names_in_turn() == ["member", "newcomer"]
        assert recorded_pids() == {member.pid, newcomer.pid, probed.pid}

    def test_its_removal_ends_the_recording(self):
        with own_cgroup() as cgroup:
            (cgroup / "a,b").mkdir()
            with attached("--cgroup", cgroup / "a,b", stop=None):
                (cgroup / "a,b").rmdir()

    @pytest.mark.parametrize("profkeep_is", ["inside", "outside"])
    def test_the_command_is_recorded_only_if_it_joins(self, profkeep_is):
        with own_cgroup() as cgroup:
            join = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs; exec "$@"', "sh"]
            words = [PROFKEEP, "perf", "-F", "1999", "--cgroup", cgroup, "--"]
            words = [*join, *words] if profkeep_is == "inside" else [*words, *join]
            run(*words, *DRIVEN, input="add('dumped', 0, 'dump'); call('dumped')\n")
        if profkeep_is == "inside":
            assert not recorded_pids()
        else:
            assert names_in_turn() == ["dumped"]


class TestContainer:
    # Its program is only in its own /tmp.
    COMMAND = ["sh", "-c", 'cp "$0" /tmp/hidden; cp *.py /tmp; cd /tmp; exec ./hidden driven.py',
               DRIVEN[0]]
    WORK = ("call('older'); add('newer', 0, 'dump'); call('newer'); call('mapped'); "
            "[n for n in range(2_000_000) if n < 0]")
    FIRST = "add('older', 0, 'dump'); add('mapped', 64, 'map')"

    @pytest.fixture(autouse=True)
    def scripts(self, work):
        for name in "driven.py", "foreign.py":
            shutil.copy(SOURCES / name, work)

    def assert_all_named(self):
        assert names_in_turn() == ["older", "newer", "mapped"]
        own = Counter(sample.frames[0].name for sample in samples()
                      if "hidden" in sample.frames[0].file)
        assert any(name.lstrip("_").startswith("Py") for name in own), own
        assert "newer" in run("perf", "report", "--stdio").stdout

    def test_attached_while_it_lives_and_after(self, start_jit):
        need_root()
        container = start_jit(*CONTAINER, command=self.COMMAND)
        assert ask(container, self.FIRST) == "1"
        with attached("-p", container.pid):
            ask(container, self.WORK)
        self.assert_all_named()
        end(container)
        self.assert_all_named()

    def test_an_ordinary_user_s_own(self, start_jit, work):
        need_root()
        shutil.copy(PROFKEEP, work)
        user = {"user": NOBODY, "group": NOBODY}
        container = start_jit(*CONTAINER, command=self.COMMAND, **user)
        ask(container, self.FIRST)
        with attached("-p", container.pid, profkeep="./profkeep", **user):
            ask(container, self.WORK)
        os.chown("perf.data", 0, 0)
        self.assert_all_named()

    def test_as_the_command(self):
        need_root()
        record(*CONTAINER, *self.COMMAND, input=f"{self.FIRST}\n{self.WORK}\n")
        self.assert_all_named()

    def test_two_in_turn_with_one_pid_and_one_directory(self):
        need_root()
        script = ('for name in first second; do echo "add(\'$name\', 0, \'dump\'); call(\'$name\')"'
                  ' | unshare --pid --fork "$@"; done')
        record("sh", "-c", script, "sh", *DRIVEN)
        assert names_in_turn() == ["first", "second"]
