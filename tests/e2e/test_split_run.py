"""`profkeep run --sudo`, where only the agent goes through sudo."""
import array
import os
import pty
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from support.runs import AS_NOBODY, TREE, Output, ask, talk_to
from support.sudo import ALICE, BOB, GROUPS, PASSWORD, every_sudo
from support.tools import NOBODY, run

pytestmark = every_sudo
RUN = "profkeep run --sudo -o out"


def worker(shop, linked=False):
    return shop.build(TREE / "worker.c", linked=linked)


def routes(output):
    return {route for module in output.run["modules"] for route in module["routes"]}


def find_agent(directory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.connect(f"{directory}/agent.sock")
        return struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def test_counts_labels_descriptors_and_status(sudo, shop):
    """The linked program is an orphan with no environment, and still has to find the agent."""
    script = """
        profkeep label first -- "$1" count_and_die 3
        cat; echo fifth >&5
        (parent=$BASHPID
         (while kill -0 $parent; do :; done 2> /dev/null; exec env -i "$2" count 4) &)
        exit 7"""
    result = run(*sudo.shell(f'{RUN} --strict -- bash -c "$1" bash "$2" "$3" 5>&1', script,
                             worker(shop), worker(shop, linked=True)), input="first\n", status=7)
    output = Output("out")
    assert result.stdout == "first\nfifth\n" and "complete" in result.stderr
    assert (output.hits(), output.run["complete"], output.run["status"]) == (7, True, 7)
    assert routes(output) == {"kernel", "region"}
    assert "first" in {process.get("label") for process in output.processes}
    assert {path.stat().st_uid for path in [output.path, *output.path.iterdir()]} == {ALICE}


def test_snapshot_stop_and_signal(sudo, shop):
    with talk_to(*sudo.shell(f'exec {RUN} -- "$1" serve', worker(shop))) as job:
        ask(job, "3")
        status = Path(f"/proc/{find_agent('out')}/status").read_text()
        assert f"Uid:\t65535\t{ALICE}\t65535" in status and f"CapEff:\t{0:016}" in status
        assert f"Groups:\t{GROUPS[0]} {GROUPS[1]}" in status
        run(*sudo.shell("profkeep snapshot out"))
        assert Output("out").hits() == 3
        ask(job, "2")
        run(*sudo.shell("profkeep stop out"))
        assert (Output("out").hits(), Output("out").run["complete"]) == (5, True)
        ask(job, "1")
        job.terminate()
        assert job.wait() == 128 + signal.SIGTERM


def test_killing_the_job_leaves_complete_output(sudo, shop):
    with talk_to(*sudo.shell(f'exec {RUN} -- "$1" serve', worker(shop)),
                 stderr=subprocess.PIPE) as job:
        ask(job, "6")
        os.killpg(job.pid, signal.SIGKILL)
        job.stderr.read()
    assert (Output("out").hits(), Output("out").run["complete"]) == (6, True)


@pytest.mark.parametrize("victim", ["agent", "stand-in"])
def test_the_command_outlives_profkeep(sudo, shop, victim):
    script = f"""exec {RUN} -- sh -c 'echo $PPID; exec "$0" serve' "$1" """
    with talk_to(*sudo.shell(script, worker(shop)), stderr=subprocess.PIPE) as job:
        stand_in = int(job.stdout.readline())
        os.kill(find_agent("out") if victim == "agent" else stand_in, signal.SIGKILL)
        ask(job, "2")
        job.stdin.close()
        assert job.wait() == 125 and "the agent died" in job.stderr.read()
    if victim == "agent":
        assert not Output("out").run["complete"]
    else:
        assert Output("out").hits() == 2


def test_linger_and_strict(sudo, shop):
    script = f"""exec {RUN} --linger 0.2 -- sh -c 'exec 3<&0; "$0" serve <&3 &' "$1" """
    with talk_to(*sudo.shell(script, worker(shop))) as job:
        assert job.wait() == 0
        assert len(Output("out").run["running"]) == 1
    run(*sudo.shell(f'{RUN} --no-copy --strict -- "$1" count 1', worker(shop)), status=125)
    assert Output("out").causes() == {"unlinked"}


@pytest.mark.parametrize("outer", ["--sudo", "--no-bpf"])
def test_inside_another_run(sudo, shop, outer):
    run(*sudo.shell(f'profkeep run {outer} --strict -o outer -- {RUN} --strict -- "$1" count 5',
                    worker(shop, linked=True)))
    assert Output("outer").hits() == Output("out").hits() == 5


def test_password_and_terminal(sudo):
    terminal, other_end = pty.openpty()
    script = f"""{RUN} -- sh -c 'echo "on $(tty)"; read line; echo "got $line"; exec cat'"""
    job = subprocess.Popen(["setsid", "--ctty", *map(str, sudo.shell(script, user=BOB))],
                           stdin=other_end, stdout=other_end, stderr=other_end)

    def read_until(text):
        seen = ""
        while text not in seen:
            seen += os.read(terminal, 4096).decode()

    name = os.ttyname(other_end)
    os.close(other_end)
    read_until("assword")
    os.write(terminal, f"{PASSWORD}\n".encode())
    read_until(f"on {name}")
    os.write(terminal, b"this\n")
    read_until("got this")
    os.write(terminal, b"\x03")
    assert job.wait() == 128 + signal.SIGINT and Output("out").run["complete"]
    os.close(terminal)


@pytest.mark.parametrize("start, user, message", [
    (RUN, BOB, "sudo did not start the agent"),
    (f"PATH=/nowhere /run/bin/{RUN}", ALICE, "needs sudo"),
    (f"{RUN} --user root", ALICE, "runs the command as you"),
    (f"{RUN} --no-bpf", ALICE, "cannot go with --no-bpf"),
    (f"{RUN} -o /etc/out", ALICE, "Permission denied")])
def test_refusals(sudo, start, user, message):
    """Bob has no terminal on which to give his password."""
    result = run(*sudo.shell(f"{start} -- /bin/touch ran", user=user), status=125,
                 start_new_session=True)
    assert message in result.stderr and not Path("ran").exists()


@pytest.mark.parametrize("listener_uid, message", [
    (NOBODY, "does not belong to user"), (ALICE, "is not a command that user")])
def test_the_agent_follows_no_process_of_another_user(sudo, listener_uid, message):
    """The test plays a launcher that names a process of another user, which it started itself."""
    name = f"test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, \
            talk_to(*AS_NOBODY, "cat") as other:
        ask(other, "ready")
        listener.bind(f"\0profkeep-launcher-{name}")
        os.seteuid(listener_uid)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        said = run(*sudo.shell(f"sudo profkeep run --for-launcher {name} -o out true"),
                   status=None).stderr
        if listener_uid == ALICE:
            reader, writer = os.pipe()
            here = os.open(".", os.O_PATH)
            with listener.accept()[0] as link, open(reader) as messages:
                link.send(struct.pack("iIQI4096s0Q", other.pid, 0, 0, 0, b""))
                for fd in writer, here:
                    link.sendmsg([b"x"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS,
                                           array.array("i", [fd]))])
                    os.close(fd)
                link.send(b"x")
                link.send(b"x")
                said = messages.read()
    assert message in said and not Path("out").exists()
