"""`profkeep perf -p` on a JVM that is already running, and that must not be harmed."""
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.attaching import ask, attached
from support.java import (AGENT, LATER, OVERLOAD, SPIN, assert_java_named, hottest_line, java,
                          java_line)
from support.jit import read_dump
from support.runs import AS_NOBODY
from support.tools import NOBODY, PROFKEEP, need, need_root, run

pytestmark = pytest.mark.usefixtures("work")

IN_A_CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"]
# The new /tmp hides the classes, which are in the working directory.
OWN_TMP = 'mount -t tmpfs -o "$0" tmpfs /tmp; cp -r . /tmp/classes; cd /tmp/classes; exec "$@"'


class Jvm:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        while children := Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            self.pid = int(children[0])
        self.tmp = Path(f"/proc/{self.pid}/root/tmp")

    def record(self, *steps):
        """Records the JVM while it takes these steps, and returns the messages."""
        return self.run_while_recording(
            "".join(f'echo {step}; read done; [ "$done" = {step} ]; ' for step in steps))

    def run_while_recording(self, script):
        """The script writes to the process's input, and reads its output."""
        result = subprocess.run(
            [PROFKEEP, "perf", "-F", "1999", "-p", str(self.pid), "--", "sh", "-ec", script],
            stdin=self.process.stdout, stdout=self.process.stdin, stderr=subprocess.PIPE, text=True)
        assert result.returncode == 0, result.stderr
        return result.stderr

    def mapped(self, pattern):
        return set(re.findall(pattern, Path(f"/proc/{self.pid}/maps").read_text()))

    def wait_until_the_agent_stops(self):
        deadline = time.monotonic() + 60
        while self.mapped("profkeep-jit-"):
            assert time.monotonic() < deadline
            time.sleep(0.01)


@contextmanager
def running(folder, *options, before=(), env=None, step="spin", status=0):
    """A JVM that has taken one step. It must end well, having printed nothing unasked."""
    need("perf")
    command = java(folder, "-Xbatch", *options)
    command[2] = "."
    with subprocess.Popen([*before, *command, step, "-"], cwd=folder / "java-classes", text=True,
                          env={**os.environ, **(env or {})},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == f"{step}\n"
        yield Jvm(process)
        assert status or process.communicate("ready\n")[0] == "ready\n"
        assert process.wait() == status


def kept_functions():
    dump, = Path("perf.data.jit").glob("*/*.dump")
    return read_dump(dump)


def test_old_and_new_code_is_named_each_time_and_nothing_is_left(common_dir):
    with running(common_dir) as jvm:
        jvm.record("spin", "later")
        assert_java_named(SPIN, OVERLOAD, LATER)
        assert hottest_line(LATER)[-2:] != ":0"
        # The JVM has not noted where older code came from, so no line is made up for it.
        assert not re.search(r":[1-9]", hottest_line(OVERLOAD))
        jvm.wait_until_the_agent_stops()

        jvm.record("spin", "later")
        assert_java_named(SPIN, OVERLOAD, LATER)
        places = [(function.name, function.address) for function in kept_functions()]
        assert len(set(places)) == len(places)
        assert len(jvm.mapped(r"\S*profkeep\S*\.so")) == 1
        jvm.wait_until_the_agent_stops()
        for pattern in f"profkeep-jit-*/jit-{jvm.pid}.dump", f".profkeep*-{jvm.pid}.so":
            assert not list(jvm.tmp.glob(pattern))
        assert not (jvm.tmp / f".attach_pid{jvm.pid}").exists()


@pytest.mark.parametrize("sign", "+-")
def test_stacks_count_only_with_frame_pointers(common_dir, work, sign):
    """The interpreter keeps a frame pointer all the same, so most samples seem to have a caller."""
    Path("options").write_text(f"-XX:{sign}PreserveFramePointer")
    with running(common_dir, "-Xint", f"@{work}/options", step="ready") as jvm:
        with attached("-gp", jvm.pid) as profkeep:
            ask(jvm.process, "spin")
    share = float(re.search(r"([\d.]+)% stacks", profkeep.messages)[1])
    assert share > 80 if sign == "+" else share == 0
    assert ("PreserveFramePointer" in profkeep.messages) == (sign == "-")


def test_an_ordinary_users_own_jvm(common_dir, work):
    """At this rate the agent is sampled too, though that user cannot open its deleted file."""
    need_root()
    shutil.copy(PROFKEEP, work)
    shutil.copytree(AGENT.parent, "lib/profkeep")
    with running(common_dir, "-XX:+PreserveFramePointer", before=AS_NOBODY, step="ready") as jvm:
        with attached("-g", "-F", "9999", "-p", jvm.pid, profkeep="./profkeep", user=NOBODY,
                      group=NOBODY) as profkeep:
            ask(jvm.process, "spin")
    os.chown("perf.data", 0, 0)
    assert_java_named(SPIN, OVERLOAD)
    assert "changed or removed" not in profkeep.messages


def test_a_stopped_jvm_is_not_waited_for(common_dir):
    with running(common_dir, "-XX:+StartAttachListener", step="ready") as jvm:
        jvm.process.send_signal(signal.SIGSTOP)
        os.waitpid(jvm.pid, os.WUNTRACED)
        try:
            assert "it is stopped" in jvm.record()
        finally:
            jvm.process.send_signal(signal.SIGCONT)


def test_a_jvm_in_a_chroot_that_ends_first(common_dir, work):
    need_root()
    script = (f'cd {work}; mkdir root tmp; mount --rbind / root; mount --bind tmp root/tmp; '
              'cp -r "$OLDPWD" tmp/classes; exec unshare --root root --wd /tmp/classes "$@"')
    with running(common_dir, before=["unshare", "--mount", "sh", "-ec", script, "sh"],
                 status=-signal.SIGKILL) as jvm:
        with attached("-p", jvm.pid, stop=None) as profkeep:
            ask(jvm.process, "spin")
            jvm.process.kill()
    assert_java_named(SPIN, OVERLOAD)
    assert "leaving out" not in profkeep.messages
    assert not list(Path("tmp").glob("profkeep-jit-*"))


def test_old_code_has_lines_if_the_jvm_has_noted_them(common_dir):
    with running(common_dir, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints") as jvm:
        jvm.record("spin")
    assert hottest_line(OVERLOAD) == java_line("Work.java", "overload")


@pytest.mark.parametrize("before", [
    pytest.param([*IN_A_CONTAINER, OWN_TMP, "rw", *AS_NOBODY], id="another user"),
    pytest.param([*AS_NOBODY, "unshare", "--map-root-user", *IN_A_CONTAINER[1:], OWN_TMP, "rw"],
                 id="a user namespace")])
def test_a_jvm_in_other_namespaces(common_dir, before):
    need_root()
    with running(common_dir, before=before) as jvm:
        jvm.record("spin")
        jvm.wait_until_the_agent_stops()
        assert {path.name for path in jvm.tmp.iterdir() if "hsperfdata" not in path.name} == {
            ".java_pid1", "classes"}
    assert_java_named(SPIN, OVERLOAD)


def test_a_jvm_whose_tmp_is_noexec(common_dir):
    need_root()
    script = "mount -t tmpfs tmpfs /var/tmp; " + OWN_TMP
    with running(common_dir, before=[*IN_A_CONTAINER, script, "noexec"]) as jvm:
        jvm.record("spin")
    assert_java_named(SPIN, OVERLOAD)


def test_a_jvm_that_starts_during_the_recording(common_dir, work):
    command = ["sh", "-c", 'read go; "$@" spin spin spin spin; read end', "sh", *java(common_dir)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "PROFKEEP_JIT_DIR": str(work)}) as shell:
        Jvm(shell).run_while_recording("echo go; read one; read two; read three; read four")
    assert_java_named(SPIN, OVERLOAD)
    assert not list(work.glob("profkeep-jit-*/*"))


def test_a_jvm_that_takes_no_agent_gives_a_map(common_dir):
    need_root()
    with running(common_dir, "-XX:-EnableDynamicAgentLoading",
                 before=[*IN_A_CONTAINER, OWN_TMP, "rw"]) as jvm:
        assert "only a perf map" in jvm.record("spin", "later")
    report = run("perf", "report", "--stdio", "--sort", "sym").stdout
    assert all(name in report for name in ["demo.Work.spin(long)", "demo.Work.later(long)"])
    assert_java_named()


@pytest.mark.parametrize("options", [["-Xrs"], ["-XX:-UsePerfData"]], ids=" ".join)
def test_unusual_jvms_are_attached_to(common_dir, options):
    with running(common_dir, *options) as jvm:
        jvm.record("spin")
    assert_java_named(SPIN, OVERLOAD)


@pytest.mark.parametrize("options, reason", [
    ("-XX:+DisableAttachMechanism", "DisableAttachMechanism"),
    ("-XX:+DisableAttachMechanism -XX:-UsePerfData", "DisableAttachMechanism"),
    ("@{}/options -XX:-UsePerfData", "no telling"),
    ("-Xrs", "does not handle SIGQUIT")])
def test_no_signal_goes_to_a_jvm_that_it_would_harm(common_dir, work, options, reason):
    Path("options").write_text("-XX:+DisableAttachMechanism")
    with running(common_dir, *options.format(work).split(), step="ready") as jvm:
        (jvm.tmp / f".java_pid{jvm.pid}").unlink(missing_ok=True)
        assert reason in jvm.record("ready")


def test_the_agent_stops_when_profkeep_is_killed(common_dir):
    with running(common_dir, step="ready") as jvm:
        # The command's parent is the process of profkeep that does the work.
        run(PROFKEEP, "perf", "-p", jvm.pid, "--", "sh", "-c",
            f"grep -q profkeep-jit- /proc/{jvm.pid}/maps && touch seen; kill -KILL $PPID",
            status=None)
        assert Path("seen").exists()
        jvm.wait_until_the_agent_stops()


def test_a_jvm_that_was_started_with_the_agent_keeps_it(common_dir, work):
    with running(common_dir, f"-agentpath:{AGENT}", env={"PROFKEEP_JIT_DIR": str(work)}) as jvm:
        jvm.record("spin")
        assert jvm.mapped(r"\S*profkeep[^/\s]*\.so") == {str(AGENT)}
        assert jvm.mapped(r"\.dump\n")
    assert_java_named(SPIN, OVERLOAD)
