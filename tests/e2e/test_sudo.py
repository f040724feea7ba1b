"""Under `sudo profkeep`, the command runs as it would have without sudo."""
import shutil
from pathlib import Path

import pytest
from support.runs import TREE, Output
from support.sudo import (ALICE, BIN, BOB, GROUPS, PRIMARY_GROUP, SYSTEM_PATH, every_sudo,
                          on_terminal)
from support.tools import NOBODY, PROGRAMS, need, run

pytestmark = every_sudo

# sudo, its PAM modules or the dynamic loader change each of these. `state` is only on this PATH.
SETTINGS = """
    export PATH=$PWD/venv:$PATH CI=true VIRTUAL_ENV=$PWD/venv LD_LIBRARY_PATH=/some/where
    export LLVM_PROFILE_FILE=$PWD/mine.profraw TMPDIR=$PWD HOME=/elsewhere TWO_LINES=$'a\\nb=c'
    umask 007
    ulimit -S -n 500 -c 77 -s 4000 -t 999 -u 5000 -d 100000000
"""


@pytest.fixture(autouse=True)
def venv(work):
    Path("venv").mkdir()
    shutil.copy(PROGRAMS / "sudo/state", "venv")


def facts(name):
    return set(Path(name).read_text().splitlines())


def can_raise_hard_limits():
    return run("prlimit", "--core=0", "prlimit", "--core=1", "true", status=None).returncode == 0


def differences(sudo, script, terminal=False, user=ALICE):
    """The facts that the script's `state after` has gained and lost, PROFKEEP_AGENT apart."""
    # sudo sets this hard limit to 0, which not even root can undo without CAP_SYS_RESOURCE.
    if "--sudo" not in script and not can_raise_hard_limits():
        settings = SETTINGS + "ulimit -c 0\n"
    else:
        settings = SETTINGS
    words = sudo.shell(f"set -e; {settings} state before; {script}; true", user=user)
    run(*(on_terminal(words) if terminal else words), input="")
    gained = {fact for fact in facts("after") - facts("before") if "PROFKEEP_AGENT=" not in fact}
    return gained, facts("before") - facts("after")


@pytest.mark.parametrize("start, terminal, user", [
    ("sudo profkeep run", False, ALICE), ("sudo profkeep run --no-bpf", True, ALICE),
    ("sudo profkeep run --no-bpf --user alice", False, ALICE),
    ("sudo profkeep run --no-bpf", False, 0), ("profkeep run --sudo", True, ALICE)])
def test_nothing_differs(sudo, start, terminal, user):
    assert differences(sudo, f"{start} -- state after", terminal, user) == (set(), set())
    status = Path("profkeep.out/run.json").stat()
    assert (status.st_uid, status.st_mode & 0o007) == (user, 0)


def test_preserved_environment(sudo):
    """sudo-rs has no -E."""
    option = "-E" if sudo.name == "sudo" else "--preserve-env=CI,HOME"
    assert differences(sudo, f"sudo {option} profkeep run --no-bpf state after") == (set(), set())


@pytest.mark.parametrize("start", ["sudo", "sudo env"])
def test_variables_on_the_command_line(sudo, start):
    assert differences(
        sudo, f"{start} CI=no HOME=/given NEW=1 profkeep run --no-bpf state after USER=root") == (
        {"CI=no", "HOME=/given", "NEW=1"}, {"CI=true", "HOME=/elsewhere"})


def test_a_script_in_between(sudo, work):
    Path("between").write_text("""#!/bin/sh
        export NEW=1 PATH=/first:$PATH
        unset CI
        ulimit -S -n 600
        umask 077
        profkeep run --no-bpf state after; true""")
    Path("between").chmod(0o755)
    gained, lost = differences(sudo, "sudo CI=true ./between", terminal=True)
    assert {" ".join(fact.split()[:4]) for fact in gained} == {
        "NEW=1", f"PATH=/first:{work}/venv:{BIN}:{SYSTEM_PATH}", "Umask: 0077",
        "Max open files 600"}
    assert "CI=true" in lost and len(lost) == 4


@pytest.mark.parametrize("start, uid", [
    ("sudo profkeep run --user root", 0), ("sudo profkeep run --user bob", BOB),
    ("sudo -u bob profkeep run", BOB), ("sudo sudo profkeep run", 0),
    (f"sudo SUDO_UID={NOBODY} profkeep run", NOBODY)])
def test_another_user_gets_nothing_of_the_callers(sudo, start, uid):
    run(*sudo.shell(f"{SETTINGS} umask 0; {start} --no-bpf venv/state after; true"))
    after = Path("after").read_text()
    assert Path("after").stat().st_uid == uid
    for text in "venv:", "CI=", "/some/where", "/elsewhere", "mine.profraw", str(GROUPS[0]):
        assert text not in after


def test_perf(sudo):
    """Root's own tools must not be found on the user's PATH."""
    need("perf")
    Path("venv/perf").write_text("#!/bin/sh\nexit 1\n")
    Path("venv/perf").chmod(0o755)
    script = "PROFKEEP_JIT=map sudo profkeep perf --user $(id -u) -e task-clock -- state after"
    added, lost = differences(sudo, script)
    assert "PROFKEEP_JIT=dump,map" in added and lost == set()
    script = script.replace("perf", "perf --keep-env")
    assert differences(sudo, script) == ({"PROFKEEP_JIT=map"}, set())
    assert run(*sudo.shell("sudo profkeep perf -e task-clock -- id -u; true")).stdout == "0\n"


def test_the_agent_ignores_the_users_variables(sudo):
    """With PROFKEEP_DEBUG an agent would print libbpf's log."""
    result = run(*sudo.shell("""
        export PROFKEEP_DEBUG=1 LD_PRELOAD=/no/such/library.so
        sudo profkeep run -q -- /bin/true; true"""))
    # Only the command's loader complains, since a set-user-ID sudo ignores the variable.
    assert result.stderr.count("/no/such/library.so") == 1 == len(result.stderr.splitlines())


def test_the_output_may_need_a_group_of_the_callers(sudo, shop):
    Path("shared").mkdir(mode=0o770)
    shutil.chown("shared", group=GROUPS[1])
    Path("shared").chmod(0o770)
    run(*sudo.shell('sudo profkeep run -o shared/out "$1" count 3; true',
                    shop.build(TREE / "worker.c")))
    assert Output("shared/out").hits() == 3


def test_a_parent_of_another_user_lends_nothing(sudo):
    """The shell execs sudo, whose parent is then this test: root, with a limit of its own."""
    run(*sudo.shell(f"{SETTINGS} exec sudo profkeep run --no-bpf state after"))
    after = {" ".join(fact.split()[:4]) for fact in facts("after")}
    umask = "0027" if sudo.name == "sudo" else "0007"
    assert {"CI=true", f"Groups: {PRIMARY_GROUP}", f"Umask: {umask}", "Max open files 500"} < after
