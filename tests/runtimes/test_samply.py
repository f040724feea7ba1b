"""The names and stacks that the real samply hands to Firefox Profiler for our recordings."""
import json
import subprocess
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from support.compilers import OLD_CLANG, OLD_LLVM
from support.jit import BINARIES, SOURCES, generated_samples, need_x86, record
from support.tools import need, need_root, run
from support.workbench import Workbench

METHODS = pytest.mark.parametrize("method", [["-g"], ["--call-graph", "dwarf,4096"]],
                                  ids=["fp", "dwarf"])
SCRIPT = """
function inner(x) { for (let i = 0; i < 1000; i++) x = (x * 31 + i) | 0; return x; }
function outer() { let x = 0; for (let i = 0; i < 1000; i++) x ^= inner(i); return x; }
for (let i = 0; i < 100; i++) outer();
"""


@pytest.fixture(scope="module")
def samply(tmp_path_factory):
    need_x86()
    bench = Workbench(tmp_path_factory.mktemp("samply"))
    bench.add_conda("samply=0.13.1")
    return bench.path[0] / "samply"


def ask_for_names(samply, libraries, addresses):
    """Asks samply's server on loopback as the profiler does. An address is (library, offset)."""
    job = {"memoryMap": [[each["debugName"], each["breakpadId"]] for each in libraries],
           "stacks": [addresses]}
    with subprocess.Popen([samply, "load", "--no-open", "profile.json"], stdout=subprocess.PIPE,
                          text=True, env={"HOME": str(Path.cwd())}) as server:
        try:
            link = next(line for line in server.stdout if "symbolServer=" in line)
            url = urlsplit(unquote(link.strip().partition("symbolServer=")[2]))
            assert url.hostname == "127.0.0.1"
            with closing(HTTPConnection(url.netloc)) as connection:
                connection.request("POST", f"{url.path}/symbolicate/v5", json.dumps(job))
                answer = json.load(connection.getresponse())
        finally:
            server.kill()
    [frames] = answer["results"][0]["stacks"]
    return dict(zip(addresses, (frame.get("function") for frame in frames)))


def read_stacks(thread):
    """For each sample, the frames from the innermost: a label, or (library, offset)."""
    frames, functions, links = (thread[f"{kind}Table"] for kind in ("frame", "func", "stack"))
    for link in thread["samples"]["stack"]:
        stack = []
        while link is not None:
            frame, link = links["frame"][link], links["prefix"][link]
            function = frames["func"][frame]
            resource = functions["resource"][function]
            stack.append(thread["stringArray"][functions["name"][function]] if resource < 0 else
                         (thread["resourceTable"]["lib"][resource], frames["address"][frame]))
        yield stack


def import_stacks(samply, *options):
    """Counts the stacks that end in an image, by the names of their frames."""
    result = run(samply, "import", "--save-only", *options, "-o", "profile.json", "perf.data")
    assert "jitted-" not in result.stderr and "same start address" not in result.stderr
    profile = json.loads(Path("profile.json").read_text())
    images = {n for n, each in enumerate(profile["libs"]) if each["name"].startswith("jitted-")}
    stacks = [stack for thread in profile["threads"] for stack in read_stacks(thread)
              if stack and stack[0][0] in images]
    addresses = {frame for stack in stacks for frame in stack if frame[0] in images}
    names = ask_for_names(samply, profile["libs"], list(addresses))
    return Counter(tuple(
        frame if isinstance(frame, str) else names.get(frame) or profile["libs"][frame[0]]["name"]
        for frame in stack) for stack in stacks)


def assert_same_names_as_perf(stacks):
    names = Counter(stack[0] for stack in stacks.elements())
    assert names == Counter(sample.frames[0].name for sample in generated_samples()
                            if "jitted-" in sample.frames[0].file)


def assert_called(stacks, callee, caller):
    callers = Counter(stack[1:2] for stack in stacks.elements() if callee in stack[0])
    right = sum(count for names, count in callers.items() if names and caller in names[0])
    assert right >= max(20, 0.9 * callers.total()), callers


@METHODS
def test_node(work, samply, method):
    Path("app.js").write_text(SCRIPT)
    record(need("node"), "--perf-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack",
           "app.js", options=method)
    stacks = import_stacks(samply)
    assert_same_names_as_perf(stacks)
    assert_called(stacks, "inner", "outer")


@METHODS
def test_lli(work, samply, method):
    need_root()
    run(need(OLD_CLANG), "-O1", "-g", "-S", "-emit-llvm", SOURCES / "hosted.c",
        f"-f{'no-' * (method == ['-g'])}omit-frame-pointer")
    record(need(f"lli-{OLD_LLVM}"), "--jit-kind=orc", "hosted.ll", options=method)
    stacks = import_stacks(samply)
    assert_same_names_as_perf(stacks)
    assert_called(stacks, "inner", "outer")


@METHODS
def test_a_perf_map_alone(work, samply, method):
    record("sh", "-c", 'echo $$ > pid; PROFKEEP_JIT=map exec "$@"', "sh", BINARIES / "showcase",
           "thread", "caller", "first", "second", options=method)
    Path(f"/tmp/perf-{Path('pid').read_text().strip()}.map").unlink(missing_ok=True)
    stacks = import_stacks(samply)
    assert_same_names_as_perf(stacks)
    assert_called(stacks, "first", "caller")
    assert_called(stacks, "second", "caller")


@pytest.mark.parametrize("options", [[], ["--reuse-threads"]], ids=["plain", "reuse-threads"])
def test_no_function_lends_its_name_to_the_others_in_its_image(work, samply, options):
    """samply gives names like these a frame of their own, and merges functions of one size."""
    record(BINARIES / "showcase", "thread", "JS:*caller", "JS:*first", "JS:*second", options=["-g"])
    stacks = import_stacks(samply, *options)
    assert_same_names_as_perf(stacks)
    assert_called(stacks, "first", "JS:*caller")
    assert_called(stacks, "second", "JS:*caller")


@METHODS
def test_reused_and_moved_code(work, samply, method):
    record("/usr/bin/python3", SOURCES / "foreign.py", "churn", "3", "60", options=method)
    stacks = import_stacks(samply)
    assert_same_names_as_perf(stacks)
    assert_called(stacks, "_", "ffi")
