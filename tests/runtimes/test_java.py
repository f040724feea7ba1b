"""`profkeep perf -- java`: names, lines, inlined methods and stacks, with no flags."""
import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.java import (AGENT, MIX, OVERLOAD, SPIN, assert_java_named, hottest_line, java,
                          java_line)
from support.jit import check, generated_samples, read_dump, record
from support.runs import AS_NOBODY
from support.tools import BUILD, PROFKEEP, need_root, run

pytestmark = pytest.mark.usefixtures("work")


def kept_dump():
    dump, = Path("perf.data.jit").glob("*/*.dump")
    return dump


def test_methods_have_names_lines_and_callers(common_dir):
    result = record(*java(common_dir), "spin", options=["-g"])
    assert result.stdout == "spin\n"
    assert_java_named(SPIN, OVERLOAD)
    assert hottest_line(OVERLOAD) == java_line("Work.java", "overload")
    assert hottest_line(SPIN).startswith("Mixer.java:")
    stacks = [[frame.name for frame in sample.frames] for sample in generated_samples()
              if sample.frames[0].name == SPIN]
    assert sum("JavaMain" in stack for stack in stacks) >= 0.99 * len(stacks)

    functions = read_dump(kept_dump())
    assert {"Interpreter", "call_stub"} < {function.name for function in functions}
    assert {"demo/Work.java", "java/lang/String.java"} < {
        file for function in functions for _, _, file in function.lines}
    assert check(kept_dump())[0]["sound"]


def test_a_killed_jvm_has_its_names(common_dir):
    record(*java(common_dir), "spin", "kill", status=137)
    assert_java_named(SPIN, OVERLOAD)
    # However late a method is reported, it names all the samples at its fresh addresses.
    times = {function.name: function.time for function in reversed(read_dump(kept_dump()))}
    assert times[SPIN] == times["Interpreter"]


@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
def test_inlined_methods_are_frames(common_dir, compiler):
    command = java(common_dir, compiler, "-Xbatch", "-XX:CompileCommand=quiet",
                   "-XX:CompileCommand=dontinline,demo.Work::spin",
                   "-XX:CompileCommand=inline,demo.Mixer::*")
    record(*command, "spin", options=["--call-graph", "dwarf,1024", "-F", "499"])
    text = run("perf", "script", "--inline", "-F", "ip,sym,srcline", "--symbols", SPIN).stdout
    stacks = [re.findall(r"^\t *[0-9a-f]+ (.*)\n +(\S+)", stack, re.M)
              for stack in text.split("\n\n") if "Mixer.java" in stack]
    calls = [(MIX, java_line("Mixer.java", "mix")), (SPIN, java_line("Work.java", "spin"))]
    innermost = ("demo.Mixer.divide(long, long)", java_line("Mixer.java", "divide"))
    assert len(stacks) >= 20
    # The optimising compiler may note a callee's code as its caller's.
    assert all(calls == stack[:2] or [innermost, *calls] == stack[:3] for stack in stacks), stacks
    assert any(stack[0] == innermost for stack in stacks) or "Stop" not in compiler


def test_reused_addresses_name_the_code_of_the_moment(common_dir):
    command = java(common_dir, "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                   "-XX:ReservedCodeCacheSize=3m", main="Churn")
    turns = [line.split() for line in record(*command).stdout.splitlines()]
    text = run("perf", "script", "--ns", "-F", "time,ip,sym").stdout
    pairs = Counter(
        (name, next(true for true, start, end in turns if int(seconds + fraction) <= int(end)))
        for seconds, fraction, name in re.findall(r"(\d+)\.(\d+): .*\$(Copy\d+)\.apply", text))
    assert all(name == true for name, true in pairs), pairs
    assert len(pairs) == len(turns) == 50
    assert_java_named()
    addresses = [function.address for function in read_dump(kept_dump())
                 if ".applyAsLong" in function.name]
    assert len(set(addresses)) < len(addresses)


def test_loading_the_agent_twice_doubles_nothing(common_dir):
    record(*java(common_dir, f"-agentpath:{AGENT}"), "ready")
    functions = read_dump(kept_dump())
    assert len({(function.name, function.address) for function in functions}) == len(functions)


def test_a_jvm_runs_as_ever_where_no_jitdump_can_be_written(common_dir):
    command = java(common_dir, f"-agentpath:{AGENT}=nonsense", "-XX:-UsePerfData", "-Xcheck:jni")
    result = run("prlimit", "--fsize=0", *command, "ready")
    assert (result.stdout, result.stderr) == ("ready\n", "")


@pytest.mark.parametrize("place, mode", [("with space=", 0o755), ("private", 0o700)])
def test_an_installation_that_a_jvm_could_not_load_from(common_dir, work, place, mode):
    need_root()
    (work / place / AGENT.parent.relative_to(BUILD)).mkdir(parents=True)
    shutil.copy(AGENT, work / place / AGENT.relative_to(BUILD))
    shutil.copy(PROFKEEP, place)
    os.chmod(place, mode)
    os.mkdir("var-tmp")
    script = 'mount --bind var-tmp /var/tmp; exec "$@"'
    result = run("unshare", "--mount", "sh", "-ec", script, "sh",
                 work / place / "profkeep", "perf", "--", *AS_NOBODY, *java(common_dir), "spin")
    assert result.stdout == "spin\n"
    assert_java_named(SPIN, OVERLOAD)


def test_a_32_bit_jvm_is_not_given_the_agent(work):
    Path("java").write_bytes(struct.pack("<4sBBB9xHH44x", b"\x7fELF", 1, 1, 1, 2, 3))
    os.chmod("java", 0o755)
    result = record("printenv", "JAVA_TOOL_OPTIONS", env={"PATH": f"{work}:{os.environ['PATH']}"})
    assert "-agentpath" not in result.stdout and "another kind of machine" in result.stderr
