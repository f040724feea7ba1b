"""Where .gcda files go when a program has other mounts, or another root, than the agent."""
import contextlib
import shutil
from pathlib import Path

import pytest
from support import gcov
from support.compilers import GCC
from support.gcov import ROUTES, build, calls
from support.runs import Output, ask, talk_to
from support.tools import PROFKEEP, need, need_root, run

by_route = pytest.mark.parametrize("route", ROUTES)


def build_in_src(route, *flags):
    """Builds src/program, and moves it to "real tree", so that src/ is an empty mount point."""
    need_root()
    Path("src").mkdir()
    with contextlib.chdir("src"):
        build(route, *flags)
    Path("src").rename("real tree")
    Path("src").mkdir()


def in_container(script, mounts="mount --bind 'real tree' src"):
    return [need("unshare"), "-m", "sh", "-c", f"{mounts} && {script}"]


def collect(*command, options=()):
    run(PROFKEEP, "run", "-o", "out", *options, "--", *command, status=None)
    return Output("out")


def files():
    return sorted(str(path) for path in Path().rglob("*.gcda") if path.parts[0] != "out")


def calls_in(path):
    """gcov wants the notes beside the counts."""
    notes = Path(path).with_suffix(".gcno")
    if not notes.exists():
        shutil.copy("real tree/program.gcno", notes)
    return calls(path)


@by_route
def test_counts_reach_the_file_that_libgcov_writes(work, route):
    build_in_src(route, "-g")
    output = collect(*in_container("src/program 1; src/program 20 fork 300 join; "
                                   "src/program 4000 kill"))
    assert (output.run["losses"], output.run["notes"]) == ([], [])
    assert (files(), calls_in("real tree/program.gcda")) == (["real tree/program.gcda"], 4321)
    assert calls(*gcov.stored_files("out")) == 4321


@by_route
def test_each_program_of_a_process_has_its_own_mounts(work, route):
    build_in_src(route)
    for name in "a", "b":
        shutil.copytree("real tree", name)
    output = collect(*in_container("src/program 1 kill; mount --bind a src; src/program 20 kill; "
                                   "mount --bind b src; exec src/program 300 kill"))
    assert output.run["complete"]
    assert [calls_in(f"{name}/program.gcda") for name in ("real tree", "a", "b")] == [1, 20, 300]


@by_route
def test_links_and_hidden_mounts_are_as_the_program_sees_them(work, route):
    build_in_src(route)
    for name in "out dir/deep", "hidden", "volume/deep":
        Path(name).mkdir(parents=True)
    Path("real tree/link").symlink_to(work / "out dir/deep")
    output = collect(*in_container(
        "cd src && GCOV_PREFIX=link/../deep GCOV_PREFIX_STRIP=99 ./program 5 kill",
        "mount --bind 'real tree' src && mount --bind hidden 'out dir/deep' && "
        "mount --bind volume 'out dir'"))
    assert output.run["complete"]
    assert (files(), calls_in("volume/deep/program.gcda")) == (["volume/deep/program.gcda"], 5)


@by_route
def test_a_private_file_system_is_a_loss(work, route):
    build_in_src(route)
    output = collect(*in_container("'real tree'/program 5 kill", "mount -t tmpfs none src"))
    assert (output.causes(), files()) == ({"gcda-place-unknown"}, [])


@by_route
@pytest.mark.parametrize("launcher", ["chroot jail", "unshare -m chroot jail"])
def test_a_program_that_is_started_in_a_chroot(work, route, launcher):
    build_in_src(route, "-static", "-w")
    Path("real tree").rename("jail")
    shutil.copy("jail/program.gcno", "notes")
    output = collect("sh", "-c", f"{launcher} /program 1; {launcher} /program 20 kill; "
                                 f"GCOV_PREFIX_STRIP=99 {launcher} /program 300 kill")
    deep = f"jail{work}/src/program.gcda"
    assert (output.run["losses"], output.run["notes"]) == ([], [])
    assert files() == sorted([deep, "jail/program.gcda"])
    shutil.copy("notes", Path(deep).with_suffix(".gcno"))
    assert (calls(deep), calls("jail/program.gcda")) == (21, 300)


def test_a_running_process_that_is_taken_in(work):
    build_in_src("unlinked")
    with talk_to(*in_container("exec src/program wait 5 kill")) as job:
        job.stdout.readline()
        run(PROFKEEP, "agent", "--background", "-o", "out", "--pid", job.pid)
        ask(job, "")
        job.wait()
        run(PROFKEEP, "stop", "out")
    assert Output("out").run["complete"]
    assert (files(), calls_in("real tree/program.gcda")) == (["real tree/program.gcda"], 5)


def test_without_bpf_while_the_process_lives(work):
    build_in_src("linked")
    with talk_to(PROFKEEP, "run", "--no-bpf", "-o", "out", "--",
                 *in_container("exec src/program wait 5 kill")) as job:
        job.stdout.readline()
        run(PROFKEEP, "snapshot", "out")
        ask(job, "")
        job.wait()
    assert Output("out").run["complete"]
    assert (files(), calls_in("real tree/program.gcda")) == (["real tree/program.gcda"], 5)


@pytest.mark.parametrize("first", ["true", "'real tree'/program"])
def test_without_bpf_a_child_whose_parent_has_gone(work, first):
    """If the program has run under two sets of mounts, nothing shows which the child has."""
    build_in_src("linked")
    run(GCC, "-shared", "-fPIC", gcov.SOURCES / "orphan.c", "-o", "orphan.so")
    container = in_container("LD_PRELOAD=./orphan.so exec src/program wait fork 5 kill")
    with talk_to(PROFKEEP, "run", "--no-bpf", "-o", "out", "--", "sh", "-c",
                 f'GCOV_PREFIX=elsewhere {first}; "$@"', "sh", *container) as job:
        job.stdout.readline()
        run(PROFKEEP, "snapshot", "out")
        ask(job, "")
        job.wait()
    assert not Path("src/program.gcda").exists()
    if first == "true":
        assert Output("out").run["complete"] and calls_in("real tree/program.gcda") == 5
    else:
        assert Output("out").causes() == {"gcda-place-unknown"}
