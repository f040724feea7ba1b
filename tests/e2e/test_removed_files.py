"""Programs that are removed or overwritten before the agent reads them, as by `configure`."""
import pytest
from support import stacks
from support.backlog import WHILE_AGENT_IS_STOPPED
from support.compilers import GCC
from support.runs import TREE, UNLINKED, Output
from support.tools import NOBODY, need, run

CASES = TREE / "cases.c"


def collect(shop, script, options=(), **more):
    return shop.collect(UNLINKED, *WHILE_AGENT_IS_STOPPED, "sh", "-c", script,
                        options=["--strict", *options], **more)


def test_programs_without_counters_are_no_loss(shop, work):
    """The last one has holes between its segments, which the page cache lacks."""
    (work / "empty.c").write_text("int main(void) { return 0; }")
    builds = "", "-static", "-Wl,-z,max-page-size=0x400000"
    output = collect(shop, "".join(f"""
        {need(GCC)} empty.c {flags} -o conftest; ./conftest; cp conftest kept; rm conftest
        ./kept; cp /bin/true kept; ./kept; rm kept""" for flags in builds))
    assert (output.run["modules"], output.run["notes"]) == ([], [])


@pytest.mark.parametrize("removal", ["rm p l.so", "cp /bin/true p; : >l.so"])
def test_a_program_and_its_library_are_collected(shop, work, removal):
    output = collect(shop, f"""cp {shop.build(CASES)} p; cp {shop.library()} l.so
                               ./p unloads ./l.so; {removal}""")
    assert output.hits() == 110
    assert {module["path"] for module in output.run["modules"]} == {f"{work}/p", f"{work}/l.so"}


def test_its_stack_is_unwound_too(shop, work):
    output = collect(shop, f"cp {stacks.build(shop)} p; ./p killed; rm p")
    assert (output.calls()["killed"], stacks.unverified(output)) == (1, [])


def test_programs_of_one_size_that_replace_each_other_within_a_tick(shop, work):
    for name in "one", "two":
        (work / f"{name}.c").write_text(f"void {name}(void) {{}} int main(void) {{ {name}(); }}")
    one, two = shop.build(work / "one.c"), shop.build(work / "two.c")
    assert one.stat().st_size == two.stat().st_size
    driver = shop.build(TREE / "multitude.c", instrument=[])
    calls = collect(shop, f"{driver} turns {one} {two} 3; {driver} turns {one} {two} 20").calls()
    assert (calls["one"], calls["two"]) == (23, 23)


def test_on_overlayfs(shop, work):
    output = collect(shop, f"""
        mkdir o; unshare -m sh -ec '
        mount -t tmpfs x o; cd o; mkdir lower upper work top; cp {shop.library()} lower/l.so
        mount -t overlay x -o lowerdir=lower,upperdir=upper,workdir=work top; cd top
        cp {shop.build(CASES)} p; ./p unloads ./l.so'""")
    assert output.hits() == 110


@pytest.mark.parametrize("change, options", [
    ("truncate -s 33M p", []), ("chmod 111 p", ["--user", str(NOBODY)])],
    ids=["too-large", "unreadable"])
def test_a_program_that_has_no_copy_is_a_loss(shop, work, change, options):
    run("sh", "-ec", f"cp {shop.build(CASES)} p; {change}")
    with shop.start(UNLINKED, "sh", "-c", "echo $PPID; read x; ./p killed; rm -f p; echo",
                    options=["--strict", *options]) as job:
        agent = job.stdout.readline().strip()
        run("kill", "-STOP", agent)
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        run("kill", "-CONT", agent)
        assert job.wait() == 125
    [loss] = Output("out").run["losses"]
    assert (loss["cause"], loss["processes"][0]["name"]) == ("binary-gone", "p")
