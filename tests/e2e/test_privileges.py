"""What is left of the agent's privileges once it collects; docs/trust.md has the table."""
import os
import re
import shutil
from pathlib import Path

import pytest
from support.runs import AS_NOBODY, TREE, UNLINKED, Output, ask, talk_to
from support.tools import NOBODY, need, need_root, run

NO_ACCOUNT = 65535
NUMBERS = {"chown": 0, "dac_override": 1, "dac_read_search": 2, "fowner": 3, "kill": 5,
           "sys_ptrace": 19, "lease": 28, "perfmon": 38, "bpf": 39, "checkpoint_restore": 40}
FOR_PROC = {"sys_ptrace", "dac_read_search", "checkpoint_restore"}
FOR_ANY_FILE = {"dac_override", "fowner", "chown", "lease"}
FIELDS = "Uid|Gid|Groups|Cap...|NoNewPrivs"
BPF_ALONE = "-all,+bpf,+perfmon"


def mask(names):
    return f"{sum(1 << NUMBERS[name] for name in names):016x}"


def rights(text):
    return {key: " ".join(value.split()) for key, value in re.findall(
        rf"^({FIELDS}):(.*)$", text, re.M)}


def rights_of_every_thread(pid):
    threads = [rights(path.read_text()) for path in Path(f"/proc/{pid}/task").glob("*/status")]
    assert len(threads) > 1 and all(thread == threads[0] for thread in threads)
    return threads[0]


def assert_capabilities(found, active, reserve=(), bounding=()):
    assert {key: found[key] for key in found if key.startswith(("Cap", "No"))} == {
        "CapEff": mask(active), "CapPrm": mask({*active, *reserve}), "CapBnd": mask(bounding),
        "CapInh": mask([]), "CapAmb": mask([]), "NoNewPrivs": "1"}


def run_server(shop, *options, before=(), mode=0o755):
    """Returns the agent's rights and the command's. The snapshot has to read the live server."""
    program = Path(shutil.copy(shop.build(TREE / "worker.c"), "server")).absolute()
    program.chmod(mode)
    command = shop.command(UNLINKED, "run", "-o", "out", *options, "--", "sh", "-c",
                           'echo $PPID $$; exec "$0" serve', program)
    with talk_to(*before, *command) as job:
        agent, server = job.stdout.readline().split()
        ask(job, "3")
        run(shop.profkeep, "snapshot", "out")
        assert Output("out").hits() == 3
        found = rights_of_every_thread(agent), rights(Path(f"/proc/{server}/status").read_text())
        job.stdin.close()
        assert job.wait() == 0
    assert (Output("out").run["complete"], Output("out").run["mode"]) == (True, "bpf")
    return found


def test_for_an_ordinary_user(shop, work):
    """The server is set-user-ID root, so only the reserve lets the agent read its memory."""
    agent, command = run_server(shop, "--user", "nobody", mode=0o4755)
    assert command["Uid"] == f"{NOBODY} 0 0 0"
    assert agent["Uid"] == f"{NO_ACCOUNT} {NOBODY} {NO_ACCOUNT} {NOBODY}"
    assert (agent["Gid"], agent["Groups"]) == (command["Gid"], command["Groups"])
    assert_capabilities(agent, {"kill"}, FOR_PROC)
    ours = rights(Path("/proc/self/status").read_text())
    assert (command["CapBnd"], command["NoNewPrivs"]) == (ours["CapBnd"], ours["NoNewPrivs"])


def test_for_root(shop, work):
    agent, command = run_server(shop)
    assert_capabilities(agent, {"kill", *FOR_PROC, *FOR_ANY_FILE})
    assert command == rights(Path("/proc/self/status").read_text())


def test_for_root_with_only_what_bpf_needs(shop, work):
    """The command has both capabilities too, so the agent needs them in order to read it."""
    agent, _ = run_server(shop, before=[need("setpriv"), f"--bounding-set={BPF_ALONE}"])
    assert_capabilities(agent, {"bpf", "perfmon"}, bounding={"bpf", "perfmon"})


def test_for_an_ordinary_user_with_only_what_bpf_needs(shop, work):
    agent, _ = run_server(shop, before=[*AS_NOBODY, *(
        f"--{kind}={BPF_ALONE}" for kind in ("bounding-set", "inh-caps", "ambient-caps"))])
    assert_capabilities(agent, {"bpf", "perfmon"}, bounding={"bpf", "perfmon"})


@pytest.mark.parametrize("user, active, reserve", [
    ("nobody", set(), FOR_PROC), ("root", FOR_PROC | FOR_ANY_FILE, set())])
def test_for_an_agent_without_a_command(shop, work, user, active, reserve):
    need_root()
    with talk_to(*AS_NOBODY, shop.build(TREE / "worker.c"), "serve",
                 env={**os.environ, "LLVM_PROFILE_FILE": "/dev/null"}) as server:
        ask(server, "4")
        with talk_to("sh", "-c", 'exec "$@" 2>&1', "sh", shop.profkeep, "agent", "-o", "out",
                     "--user", user, "--pid", server.pid) as agent:
            assert "collecting from 1 " in agent.stdout.readline()
            assert_capabilities(rights_of_every_thread(agent.pid), active, reserve)
            run(shop.profkeep, "stop", "out")
            assert agent.wait() == 0
    assert (Output("out").hits(), Output("out").run["complete"]) == (4, True)


def test_the_command_cannot_signal_the_agent(shop, work):
    output = shop.collect(UNLINKED, "sh", "-c", "kill -0 $PPID", options=["--user", "nobody"],
                          status=1)
    assert "not permitted" in output.result.stderr


def test_a_signal_reaches_a_command_that_has_changed_its_user(shop, work):
    with shop.start(UNLINKED, *AS_NOBODY, shop.build(TREE / "worker.c"), "serve") as job:
        ask(job, "1")
        job.terminate()
        assert job.wait() == 128 + 15
