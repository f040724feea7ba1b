"""`profkeep flags --gcc`: they never break a build, and share the counters wherever they can."""
import json
from pathlib import Path

import pytest

from support import gcov
from support.compilers import GCC
from support.gcov import SOURCES, calls, link_flags
from support.tools import PROFKEEP, need, run

STRICT = ["-Wall", "-Wextra", "-Werror", "-Wl,--fatal-warnings"]


def kill_under_agent(*steps):
    run(PROFKEEP, "run", "--no-bpf", "--", "./program", *steps, "kill", status=137)
    return json.loads(Path("profkeep.out/run.json").read_text())


@pytest.mark.parametrize("options", [
    "-fuse-ld=bfd -no-pie -s", "-fuse-ld=gold -Wl,--gc-sections", "-fuse-ld=lld -Wl,--gc-sections",
    "-static", "-static-pie", "-O2 -flto", "-O2 -flto -fuse-ld=gold", "-fsanitize=address"])
def test_counters_are_shared(work, options):
    gcov.build("linked", *options.split())
    assert kill_under_agent("100", "fork", "10", "join", "1")["complete"]
    assert calls() == 111


def test_musl(work):
    gcov.build("linked", "-static", f"-Wl,{gcov.glibc_calls()}", compiler="musl-gcc")
    assert kill_under_agent("100", "fork", "10", "join", "1")["complete"]
    assert calls() == 111


@pytest.mark.parametrize("command", ["FLAGS --coverage SOURCE", "--coverage FLAGS SOURCE FLAGS",
                                     "FLAGS --coverage -fuse-ld=lld FLAGS SOURCE",
                                     "FLAGS --coverage -fuse-ld=gold FLAGS SOURCE",
                                     "-fprofile-arcs -ftest-coverage SOURCE -lgcov FLAGS"])
def test_the_flags_go_anywhere(work, command):
    words = {"FLAGS": link_flags(), "SOURCE": [SOURCES / "steps.c"]}
    run(GCC, *STRICT, *(part for word in command.split() for part in words.get(word, [word])),
        "-o", "program")
    assert kill_under_agent("5")["complete"]
    assert calls("program-steps.gcda") == 5


@pytest.mark.parametrize("options", ["-c", "-E", "-r", "-fuse-ld=bfd", "-fuse-ld=gold",
                                     "-fuse-ld=lld", "-fuse-ld=mold", "-shared -fPIC", "-m32"])
def test_an_uninstrumented_build_is_unharmed(work, options):
    Path("plain.c").write_text("int main(void) { return 7; }")
    built = run(GCC, *STRICT, *link_flags(), *options.split(), "plain.c", "-o", "plain")
    assert not built.stderr
    if options.startswith(("-fuse", "-m32")):
        run("./plain", status=7)
    # A newer lld loads each wrapped function, used or not. The program must still write nothing.
    is_loaded = b"libgcov profiling" in Path("plain").read_bytes()
    assert not is_loaded or options == "-fuse-ld=lld"
    assert sorted(path.name for path in work.iterdir()) == ["plain", "plain.c"]


@pytest.mark.parametrize("compile_flags, link", [("FLAGS", "-fuse-ld=mold"), ("", ""),
                                                 ("FLAGS", "-Bother")])
def test_without_the_layout_libgcov_keeps_its_job(work, compile_flags, link):
    Path("other").mkdir()
    Path("other/ld").symlink_to(need("mold"))
    run(GCC, "--coverage", *link_flags() * bool(compile_flags), "-c", SOURCES / "steps.c")
    run(GCC, "--coverage", "steps.o", *link_flags(), *link.split(), "-o", "program")
    result = kill_under_agent("5", "dump")
    assert [loss["module"] for loss in result["losses"]] == [str(work / "program")]
    assert "-fdata-sections" in result["losses"][0]["fix"]
    assert calls("steps.gcda") == 5


def test_without_an_agent_the_runtime_changes_nothing(work):
    run(GCC, "--coverage", "-DRESETS", *link_flags(), "-c", SOURCES / "steps.c")
    run(GCC, "--coverage", "-fPIC", "-shared", SOURCES / "steps.c", *link_flags(),
        "-o", "library.so")
    outcomes = []
    for flags in [], link_flags():
        run(GCC, "--coverage", "-rdynamic", "steps.o", *flags, "-o", "program")
        result = run("./program", *"1 library ./library.so dump 2 reset 30 fork 400 join no-exec "
                                   "5000 exec 60000".split())
        files = {path: path.read_bytes() for path in Path().glob("*.gcda")}
        outcomes.append((result.stdout, result.stderr, files))
        for path in files:
            path.unlink()
    assert outcomes[0] == outcomes[1] and len(outcomes[0][2]) == 2
