"""Each runtime gets its names with no flags, at a normal exit and after a signal."""
import json
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.jit import generated_samples, is_generated, line_marked, read_dump, record, samples
from support.runtimes import SPIN, from_conda, litter, record_until, summary
from support.tools import PROFKEEP, need, run
from support.workbench import IS_FULL, only_in_full

DWARF = ["--call-graph", "dwarf"]


def check_names(messages, pid):
    """Perf agrees with the summary, and nothing is left over. Returns the JIT samples."""
    found = generated_samples()
    names = Counter(sample.frames[0].name for sample in found)
    assert len(found) - names["[unknown]"] >= 0.99 * len(found), names
    assert sum(count for name, count in names.items() if "hot" in name) >= 50, names
    assert summary(messages).names >= 99
    assert summary(messages).count == pytest.approx(len(found), rel=0.01)
    assert "recorded;" in messages and "lacks names" not in messages
    assert litter(pid) == []
    return found


def check_stacks(found, messages):
    callers = Counter("outer" in sample.frames[1].name for sample in found
                      if "hot" in sample.frames[0].name and len(sample.frames) > 1)
    # A frame pointer skips the caller while a function is entered, as each Erlang loop does.
    assert callers[True] >= 50 and callers[True] >= 0.6 * callers.total(), callers
    assert summary(messages).stacks >= 90


def hot_lines():
    images = ",".join(map(str, Path.cwd().glob("perf.data.jit/*/jitted-*")))
    text = run("perf", "script", "-G", "-F", "ip,sym,srcline", "--dsos", images).stdout
    return Counter(re.findall(r"hot.*\n +(\S+:\d+)$", text, re.M))


def check_runtime(*command, env=None):
    """Records to the exit with stacks of both kinds, and without stacks up to a SIGKILL."""
    pid, messages = record_until(signal.SIGKILL, *command, "forever", env=env)
    check_names(messages, pid)
    assert summary(messages).stacks == 0 and "stacks: add -g" in messages
    for options in DWARF, ["-g"]:
        result = record(*command, options=options, env=env or {})
        check_stacks(check_names(result.stderr, int(result.stdout)), result.stderr)
    return result.stderr


@pytest.mark.parametrize("package", [
    None, *only_in_full("nodejs=12"), *only_in_full("nodejs=18"), *only_in_full("nodejs=26")])
def test_node_deep_in_the_tree(work, package):
    node = from_conda(work, package) / "node" if package else need("node")
    Path("deep").mkdir()
    messages = check_runtime("sh", "-c", 'cd deep && "$@"', "sh", node, SPIN / "spin.js")
    lines = hot_lines()
    assert lines[line_marked("runtimes/spin.js", "hot").removeprefix("runtimes/")] >= 50, lines
    assert summary(messages).lines >= 80


def test_node_after_ctrl_c_has_names_from_its_map(work):
    pid, messages = record_until(signal.SIGINT, need("node"), SPIN / "spin.js", "forever")
    check_names(messages, pid)

    result = record(need("node"), SPIN / "last.js", status=None)
    pid, messages = int(result.stdout), result.stderr
    check_names(messages, pid)
    # V8's buffer holds the hot function, unless the buffer happened to fill just then.
    if summary(messages).lines < 80:
        assert "lines in node: its jitdump was cut short" in messages
        assert "hot" in next(Path().glob(f"perf.data.jit/*/*perf-{pid}.map")).read_text()


def test_erlang(work):
    run(need("erlc"), SPIN / "spin.erl")
    messages = check_runtime("erl", "-noshell", "-s", "spin", "main", "spin")
    lines = hot_lines()
    assert lines["spin.erl:5"] + lines["spin.erl:6"] >= max(50, 0.99 * lines.total()), lines
    assert summary(messages).lines >= 80


@pytest.mark.parametrize("version", ["3.13", *only_in_full("3.12"), *only_in_full("3.14"),
                                     *only_in_full("3.15")])
def test_python(work, version):
    """Its generated code is a few instructions around each call, so it is mostly among callers."""
    command = [from_conda(work, f"python={version}") / "python", SPIN / "spin.py"]

    def check(pid):
        stacks = [[frame.name.split(":/")[0] for frame in sample.frames if is_generated(frame)]
                  for sample in samples()]
        in_hot = Counter(tuple(stack) for stack in stacks if stack[:1] == ["py::hot"])
        assert in_hot["py::hot", "py::outer", "py::<module>"] >= max(20, 0.99 * in_hot.total())
        names = Counter(frame.name for sample in samples() for frame in sample.frames
                        if is_generated(frame) and frame.file != "[unknown]")
        assert names["[unknown]"] <= 0.01 * names.total(), names
        assert litter(pid) == []

    result = record(*command, options=DWARF)
    check(int(result.stdout))
    found = samples()
    share = sum(any("py::" in frame.name for frame in sample.frames) for sample in found)
    stated = re.search(r"functions in Python: the stacks of (.*)% of", result.stderr)
    assert float(stated[1]) == pytest.approx(100 * share / len(found), abs=10)
    check(record_until(signal.SIGKILL, *command, "forever", options=DWARF)[0])
    assert "functions in Python: they show only in stacks" in record(*command).stderr
    messages = record(*command, options=["--keep-env"]).stderr
    assert "leave out --keep-env, or start it with PYTHONPERFSUPPORT=1" in messages

    # A map with another writer's lines is not ours to remove.
    path = Path(record(command[0], "-c", "import os; path = f'/tmp/perf-{os.getpid()}.map'; "
                       "print('1000 10 own', file=open(path, 'a')); print(path)").stdout.strip())
    assert "own" in path.read_text()
    path.unlink()


def check_dotnet(work):
    run(need("mcs"), "-out:spin.exe", SPIN / "Spin.cs")
    framework = {"name": "Microsoft.NETCore.App", "version": "10.0.0"}
    Path("spin.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}}))
    command = [from_conda(work, "dotnet-runtime=10").parent / "lib/dotnet/dotnet", "spin.exe"]
    # Otherwise a function that is replaced while it runs is its own caller.
    env = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_TC_OnStackReplacement": "0"}
    assert "lines in .NET: it gives perf none" in check_runtime(*command, env=env)

    # Only the jitdump names precompiled methods, and .NET must have written it to the end.
    dump, = Path().glob("perf.data.jit/*/*.dump")
    assert any("[PreJIT]" in function.name for function in read_dump(dump))

    # The map alone, for code in a memfd. The user asked for that map, so it stays.
    result = record(*command, env={**env, "COMPlus_PerfMapEnabled": "3"})
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    check_names(result.stderr, int(result.stdout))


def check_julia(work):
    command = [from_conda(work, "julia=1.12") / "julia", SPIN / "spin.jl"]
    assert summary(check_runtime(*command)).lines >= 90
    assert any(line.startswith("spin.jl:") for line in hot_lines())


def check_mono(work):
    run(need("mcs"), "-out:spin.exe", SPIN / "Spin.cs")
    check_runtime(need("mono"), "spin.exe")
    messages = record("mono", "--jitmap", "spin.exe", options=["-g", "--keep-env"])
    Path(f"/tmp/perf-{int(messages.stdout)}.map").unlink()
    assert "may skip callers; start it with MONO_DEBUG=disable_omit_fp" in messages.stderr

    script = ("mount --bind -o ro /tmp /tmp && mount -t tmpfs none /mnt && cd /mnt && HOME=/mnt "
              f"{PROFKEEP} perf -F 1999 -- mono {work}/spin.exe")
    messages = run("unshare", "--mount", "sh", "-c", script).stderr
    assert "names in Mono: make /tmp writable" in messages


if IS_FULL:
    @pytest.mark.parametrize("check", [check_dotnet, check_julia, check_mono])
    def test_runtime_by_hand(work, check):
        check(work)
