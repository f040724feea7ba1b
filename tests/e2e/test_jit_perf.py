"""What the real perf shows of generated code, through `profkeep perf` and without it."""
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.jit import (BINARIES, SOURCES, assert_in_loop, assert_named, assert_stacks,
                         generated_samples, need_x86, record, samples, source_lines)
from support.sudo import every_sudo
from support.tools import NOBODY, PROFKEEP, need, need_root, run

WORKLOADS = BINARIES / "workloads"
GDB_ONLY = BINARIES / "gdb_only"
DWARF = ["--call-graph", "dwarf,1024"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
# Traces profkeep's own processes, and lets go of the programs that they run.
STRACE = ["strace", "-f", "-b", "execve"]
# Arguments for gdb_only that return once the agent has handled all earlier events: it takes them in
# order, and has probed a new process.
AWAIT_AGENT = ["shell", f"kill -CONT $AGENT; {GDB_ONLY} probed"]


def assert_in_turn(found, first, second):
    """Every sample of one name comes before every sample of the other."""
    assert_named(found, first, second)
    names = [sample.frames[0].name for sample in found if sample.frames[0].name in (first, second)]
    assert names == sorted(names, key=[first, second].index)


def with_agent(state, *command):
    """A command that has its agent's pid in $AGENT, and starts with it "stopped" or "running"."""
    stop = "kill -STOP $AGENT;" if state == "stopped" else ""
    return ["sh", "-c", f'export AGENT=$PPID; {stop} exec "$@"', "sh", *command]


def compile_leaves(*names):
    for name in names:
        run("gcc", "-O1", "-g", "-c", f"-DNAME={name}", SOURCES / "leaf.c", "-o", f"{name}.o")


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need("perf")


class TestLibrary:
    @pytest.fixture(autouse=True)
    def can_generate_code(self):
        need_x86()

    def test_names_lines_stacks_and_annotation_after_sigkill(self, work):
        record(WORKLOADS, "kill", options=DWARF, status=128 + signal.SIGKILL)
        found = generated_samples()
        assert_named(found, "doomed")
        assert_stacks(found, "doomed", "call_doomed", "killed")
        lines = source_lines("doomed")
        first, second = (sum(lines[f"workload.calc:{n}"] for n in loop)
                         for loop in ((3, 4, 5), (7, 8, 9)))
        assert min(first, second) >= 10 and first + second == lines.total(), lines
        assert "doomed" in run("perf", "report", "--stdio", "-g", "none").stdout
        assert "imul" in run("perf", "annotate", "--stdio", "-s", "doomed").stdout
        assert sorted(path.name for path in work.iterdir()) == ["perf.data", "perf.data.jit"]

    @pytest.mark.parametrize("arguments, names", [
        (["fork"], ["inherited", "fresh"]),
        (["fork", "and leave"], ["inherited", "fresh"]),
        (["exec"], ["before", "after"]),
        (["reuse"], ["older", "newer"]),
        (["move"], ["bare", "framed"]),
        (["single", "packed"], ["lower", "upper"]),
    ], ids=lambda words: "-".join(words))
    def test_names_in_turn(self, arguments, names):
        record(WORKLOADS, *arguments)
        assert_in_turn(generated_samples(), *names)

    @pytest.mark.parametrize("scene, stack", [
        ("memfd", ["viewed", "call_viewed"]),
        ("remote", ["remote", "call_remote"]),
        ("single", ["lower", "call_lower", "one_by_one"]),
    ], ids=["memfd", "remote", "single"])
    def test_names_and_stacks(self, scene, stack):
        record(WORKLOADS, scene, options=DWARF)
        found = generated_samples()
        assert_named(found, stack[0])
        assert_stacks(found, *stack)

    def test_a_moved_function_keeps_its_lines(self):
        record(WORKLOADS, "move")
        lines = source_lines("bare")
        in_loops = sum(lines[f"workload.calc:{n}"] for n in (3, 4, 5, 7, 8, 9))
        assert in_loops == lines.total() >= 20, lines

    def test_a_jit_s_own_object(self):
        record(WORKLOADS, "object", BINARIES / "leaf.o")
        assert_named(generated_samples(), "leaf")

    def test_a_pid_namespace(self):
        need_root()
        record("unshare", "--pid", "--fork", WORKLOADS, "reuse")
        assert_in_turn(generated_samples(), "older", "newer")

    def test_an_ordinary_user(self, work):
        need_root()
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            pytest.skip("perf_event_paranoid keeps ordinary users from sampling")
        for program in PROFKEEP, WORKLOADS:
            shutil.copy(program, work)
        run("./profkeep", "perf", "./workloads", "reuse", user=NOBODY, env={"HOME": str(work)})
        os.chown("perf.data", 0, 0)
        assert_in_turn(generated_samples(), "older", "newer")

    @pytest.mark.parametrize("output", ["dump", "map"])
    def test_perf_alone_names_a_child_s_code(self, work, output):
        run("perf", "record", "-k", "mono", "-B", "-N", "-F", "1999", *DWARF, "-o", "raw.data",
            WORKLOADS, "fork", env={"PROFKEEP_JIT": output, "PROFKEEP_JIT_DIR": "."})
        log = run("perf", "inject", "-v", "--jit", "-i", "raw.data", "-o", "perf.data").stderr
        # A perf that unwinds with libdw has no stack for these samples, not even the first frame.
        found = samples(options=["--hide-call-graph"])
        for pid in {sample.pid for sample in found}:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        assert log.count("injecting: ") == (2 if output == "dump" else 0)
        assert_in_turn([sample for sample in found if "jitted-" in sample.frames[0].file or
                        "/tmp/perf-" in sample.frames[0].file], "inherited", "fresh")


class TestOtherJits:
    @pytest.mark.parametrize("between", [[], ["fork"], ["thread"]], ids=["alone", "fork", "thread"])
    def test_an_object_at_a_reused_address_has_the_name_for_its_time(self, between):
        need_root()
        compile_leaves("older", "newer")
        record(GDB_ONLY, "older.o", *between, "newer.o")
        assert_in_turn(generated_samples(), "older", "newer")
        assert_in_loop("newer", "leaf.c")

    @every_sudo
    @pytest.mark.parametrize("program, words", [
        (GDB_ONLY, "older.o newer.o"), (WORKLOADS, "reuse")], ids=["gdb", "library"])
    def test_under_sudo_the_jit_is_the_users(self, sudo, work, program, words):
        need_x86()
        compile_leaves("older", "newer")
        shutil.copy(program, "jit")
        run(*sudo.shell(f"HOME=$PWD sudo profkeep perf --user $(id -u) -F 1999 "
                        f"-- ./jit {words}; true"))
        assert_in_turn(generated_samples(), "older", "newer")

    @pytest.mark.parametrize("agent", ["running", "stopped"])
    def test_a_process_outlives_its_main_thread(self, agent):
        """A stopped agent first hears of the process when the main thread has gone."""
        need_root()
        need_x86()
        compile_leaves("older", "newer")
        first = ["probed"] if agent == "running" else []
        record(*with_agent(agent, GDB_ONLY, *first, "leave", *AWAIT_AGENT, "older.o",
                           "leave", *AWAIT_AGENT, "newer.o"))
        assert_in_turn(generated_samples(), "older", "newer")

    def test_the_mapped_file_is_probed_and_not_the_one_that_took_its_name(self):
        need_root()
        need_x86()
        shutil.copy(GDB_ONLY, "jit")
        shutil.copy("/bin/true", "other")
        record(*with_agent("stopped", "./jit", "shell", "mv other jit", *AWAIT_AGENT,
                           BINARIES / "leaf.o"))
        assert_named(generated_samples(), "leaf")

    def test_a_file_that_is_overwritten_is_read_again(self):
        need_root()
        need_x86()
        shutil.copy("/bin/true", "jit")
        script = f'./jit; {GDB_ONLY} probed; cat {GDB_ONLY} > jit; ./jit "$@"'
        record(*with_agent("running", "sh", "-c", script, "sh", *AWAIT_AGENT, BINARIES / "leaf.o"))
        assert_named(generated_samples(), "leaf")

    def test_an_object_larger_than_the_probe_copies(self):
        need_root()
        Path("bulk").write_bytes(bytes(20 << 20))
        run("objcopy", "--add-section", ".bulk=bulk", BINARIES / "leaf.o", "large.o")
        record(GDB_ONLY, BINARIES / "leaf.o", "large.o")
        assert_named(generated_samples(), "leaf")

    @pytest.mark.parametrize("kernel", ["this", "before 6.10"])
    def test_the_tree_is_probed_and_no_other_process(self, kernel):
        need_root()
        need_x86()
        before = []
        if kernel != "this":
            need("strace")
            run(*STRACE, "-Xraw", "-o", "calls", "-e", "bpf", PROFKEEP, "perf", "true")
            calls = [line for line in Path("calls").read_text().splitlines() if " bpf(" in line]
            first = next(n for n, call in enumerate(calls, 1) if "attach_type=0x30" in call
                         and "link_create" in call)
            before = [*STRACE, "-o", "calls", "-e", f"inject=bpf:error=EINVAL:when={first}"]

        def hook_byte(process):
            print(file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        command = [GDB_ONLY, "wait", BINARIES / "leaf.o"]
        with subprocess.Popen([*before, PROFKEEP, "perf", "--", *command], **PIPES) as inside:
            while hook_byte(inside) != "cc":
                assert inside.poll() is None
            with subprocess.Popen(command, **PIPES) as outside:
                assert hook_byte(outside) not in ("cc", "")
        assert len(list(Path("perf.data.jit").glob("*/jitted-*"))) == 1
        assert_named(generated_samples(), "leaf")
        if before:
            assert "PERF_EVENT_IOC_ENABLE" in Path("calls").read_text()


class TestCommand:
    def test_status_input_output_and_descriptors_are_the_command_s(self):
        script = "cat; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; exit 7"
        alone = run("sh", "-c", script, input="hello\n", status=7)
        assert record("sh", "-c", script, input="hello\n", status=7).stdout == alone.stdout
        assert "cannot run" in record("no-such-program", status=127).stderr

    def test_options_go_to_perf_and_the_clock_is_chosen(self):
        run(PROFKEEP, "perf", "-e", "task-clock", "-o", "a b", "-c", "123456", "--", "true")
        events = run("perf", "evlist", "-v", "-i", "a b").stdout
        assert events.startswith("task-clock") and "123456" in events and "clockid: 1" in events
        record("true")
        counted = run("perf", "stat", "-e", "cycles", "true", status=None)
        has_pmu = "not supported" not in counted.stderr
        assert ("cycles" if has_pmu else "cpu-clock") in run("perf", "evlist").stdout

    def test_a_signal_goes_to_the_command_and_the_recording_is_finished(self):
        with subprocess.Popen([PROFKEEP, "perf", "--", "sh", "-c", "echo; exec cat"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.terminate()
            assert process.wait() == 128 + signal.SIGTERM
        run("perf", "evlist")

    def test_a_signal_to_the_whole_job_arrives_once(self):
        script = ("import signal\nwanted = {signal.SIGINT, signal.SIGTERM}\n"
                  "signal.pthread_sigmask(signal.SIG_BLOCK, wanted)\nprint(flush=True)\n"
                  "for _ in range(2):\n    print(signal.sigwait(wanted).name, flush=True)")
        with subprocess.Popen([PROFKEEP, "perf", "--", "/usr/bin/python3", "-c", script],
                              start_new_session=True, **PIPES) as job:
            job.stdout.readline()
            # While profkeep is stopped, a copy that it passes on cannot merge with the original.
            job.send_signal(signal.SIGSTOP)
            os.waitpid(job.pid, os.WUNTRACED)
            os.killpg(job.pid, signal.SIGINT)
            assert job.stdout.readline() == "SIGINT\n"
            job.send_signal(signal.SIGCONT)
            job.terminate()
            assert job.stdout.readline() == "SIGTERM\n"
            assert job.wait() == 0

    def test_sigkill_to_the_whole_job_leaves_a_recording(self):
        need_x86()
        script = '"$0" reuse; echo $PPID; exec cat'
        with subprocess.Popen([PROFKEEP, "perf", "-F", "1999", "--", "sh", "-c", script, WORKLOADS],
                              start_new_session=True, **PIPES) as job:
            agent = os.pidfd_open(int(job.stdout.readline()))
            os.killpg(job.pid, signal.SIGKILL)
            select.select([agent], [], [])
            os.close(agent)
        assert_in_turn(generated_samples(), "older", "newer")

    def test_the_command_outlives_a_killed_agent(self):
        result = record("sh", "-c", "kill -KILL $PPID; echo alive; exit 3", status=3)
        assert result.stdout == "alive\n" and "the agent died" in result.stderr

    def test_the_linger_ends_in_time_and_says_so(self):
        with subprocess.Popen([PROFKEEP, "perf", "--linger=1", "sh", "-c", "exec 3<&0; cat <&3 &"],
                              stderr=subprocess.PIPE, **PIPES) as process:
            assert "left processes running" in process.stderr.readline()
            assert process.wait() == 0

    def test_a_process_that_stays_does_not_hold_the_recording(self):
        with subprocess.Popen([PROFKEEP, "perf", "--linger=0", "sh", "-c", "exec 3<&0; cat <&3 &"],
                              stdin=subprocess.PIPE) as process:
            assert process.wait() == 0
        run("perf", "evlist")

    def test_a_broken_dump_does_not_cost_the_others(self):
        need_x86()
        script = ("import mmap, os\nwith open(f'jit-{os.getpid()}.dump', 'w+b', 0) as dump:\n"
                  "    dump.write(b'DTiJ\\2' + bytes(35))\n"
                  "    mmap.mmap(dump.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)")
        result = record("sh", "-c", '/usr/bin/python3 -c "$1"; "$2" reuse', "sh", script, WORKLOADS)
        assert "the version is 2" in result.stderr
        assert_in_turn(generated_samples(), "older", "newer")

    def test_a_second_run_leaves_a_copy_of_the_first_whole(self, work):
        need_x86()
        record(WORKLOADS, "memfd")
        result = record("touch", "ran", options=["--no-such-option"], status=125)
        assert "no-such-option" in result.stderr and not Path("ran").exists()
        assert_named(generated_samples(), "viewed")
        shutil.copy("perf.data", "copy.data")
        record(WORKLOADS, "reuse")
        assert_in_turn(generated_samples(), "older", "newer")
        assert_named(generated_samples("copy.data"), "viewed")
        assert len(list(work.glob("perf.data.jit/*/*.dump"))) == 1

    def test_a_run_without_generated_code_leaves_one_file(self, work):
        record("true")
        assert [path.name for path in work.iterdir()] == ["perf.data"]

    def test_a_missing_perf_is_explained(self, work):
        result = record("/bin/true", env={"PATH": "/none"}, status=125)
        assert "apt install linux-perf" in result.stderr
        assert not list(work.iterdir())

    def test_a_kernel_that_refuses_is_explained(self):
        need("strace")
        result = run(*STRACE, "-o", "/dev/null", "-e", "inject=perf_event_open:error=EACCES",
                     PROFKEEP, "perf", "true", status=125)
        assert "sysctl kernel.perf_event_paranoid=2" in result.stderr

    @pytest.mark.parametrize("words, message", [
        ([], "no command"), (["-g", "true"], "no command after --"), (["-o"], "needs a file"),
        (["--linger", "x", "true"], "seconds"), (["-z", "--", "true"], "cannot be used"),
        (["-o", "/dev/null", "true"], "not a regular file"), (["-o", "no/x", "true"], "no/x.jit")])
    def test_misuse(self, words, message):
        assert message in run(PROFKEEP, "perf", *words, status=125).stderr
