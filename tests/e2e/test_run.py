"""`profkeep run` as a command: statuses, signals, users, the directory and the processes."""
import json
import os
import pty
import signal
import subprocess

import pytest
from support.cgroups import memory_cgroup
from support.runs import (AS_NOBODY, LINKED, ORDINARY, ROUTES, TREE, UNLINKED, Output, ask, name_of)
from support.tools import NOBODY, PROFKEEP, need, need_root, run

every_route = pytest.mark.parametrize("route", ROUTES, ids=name_of)


def worker(shop, route=ORDINARY):
    return shop.build(TREE / "worker.c", linked=route.linked)


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 3"], 3), (["sh", "-c", "kill -ABRT $$"], 134), (["no-such-command"], 127),
    (["/etc/passwd"], 126)])
def test_status(shop, work, command, status):
    assert shop.collect(ORDINARY, *command, status=status).run["status"] == status


@pytest.mark.parametrize("words, message", [
    (["run"], "no command"), (["run", "--linger", "soon", "true"], "number of seconds"),
    (["run", "--ring-size", "3M", "true"], "power of two"), (["run", "--bogus"], "--bogus"),
    (["run", "--user", "no-such-user", "true"], "no user"), (["run", "-o"], "needs a value"),
    (["run", "--events", "bogus", "true"], "task-clock"), (["agent"], "one of --cgroup and --pid"),
    (["run", "-o", "/etc/passwd/x", "touch", "ran"], "Not a directory"),
    (["label", "x"], "a name and a command"), (["stop", "."], "not the output directory"),
    (["bogus"], "unknown command")])
def test_misuse(work, words, message):
    assert message in run(PROFKEEP, *words, status=125).stderr
    assert not (work / "ran").exists()


def test_input_output_and_summary(shop, work):
    output = shop.collect(ORDINARY, "sh", "-c", 'cat; "$0" count 1', worker(shop), input="text")
    assert output.result.stdout == "text"
    assert "complete: 1 module from 2 processes, without BPF" in output.result.stderr
    assert output.result.stderr.endswith("next: profkeep report out\n")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-profkeep", "to-the-job"])
def test_a_signal_arrives_once(shop, work, send):
    with shop.start(LINKED, worker(shop), "count_signals") as job:
        job.stdout.readline()
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGTERM:
            send(job.pid, number)
            assert job.stdout.readline() == "got it\n"
            # A round trip through the agent, which would have passed a second one on by now.
            run(PROFKEEP, "snapshot", "out")
        send(job.pid, signal.SIGRTMIN)
        assert job.wait() == 0
    assert Output("out").hits() == 3


@every_route
def test_terminal_and_ctrl_c(shop, work, route):
    command = shop.command(route, "run", "-o", "out", "--", worker(shop, route), "serve")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)
    with open(terminal, "r+b", buffering=0) as screen:
        screen.write(b"8\n")
        assert screen.readline() == b"8\r\n" and screen.readline()
        screen.write(b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert (Output("out").run["complete"], Output("out").hits()) == (True, 8)


@every_route
def test_what_outlives_the_linger_is_counted_listed_and_left(shop, work, route):
    with shop.start(route, worker(shop, route), "daemonize", options=["--linger", "0"],
                    stderr=subprocess.PIPE) as job:
        assert job.wait() == 0 and "left running" in job.stderr.read()
        output, pid = Output("out"), int(ask(job, "fork 1").split()[0])
    assert (output.run["complete"], output.hits()) == (True, 7)
    assert output.run["running"] == [{"pid": pid, "name": "program"}]
    assert output.processes[-1]["end"] == "running"


@pytest.mark.parametrize("how", [{"env": {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}},
                                 {"options": ["--user", "nobody"]}], ids=["sudo", "option"])
def test_the_run_is_the_users(shop, work, how):
    output = shop.collect(UNLINKED, "sh", "-c", 'id -u; id -G; echo $USER; "$0" count 2',
                          worker(shop, UNLINKED), **how)
    assert output.result.stdout.split() == [str(NOBODY), str(NOBODY), "nobody"]
    assert {path.stat().st_uid for path in [output.path, *output.path.iterdir()]} == {NOBODY}
    assert output.hits() == 2


@every_route
def test_replace_and_append(shop, work, route):
    program, other = worker(shop, route), shop.build(TREE / "cases.c", linked=route.linked)
    shop.collect(route, other, "returns")
    (work / "out/mine.txt").write_text("kept")
    assert shop.collect(route, program, "count", 3).hits() == 3
    assert shop.collect(route, other, "returns", options=["--append"]).hits() == 103
    output = shop.collect(route, program, "count", 4, options=["--append"])
    assert (output.hits(), output.run["runs"], len(output.run["modules"])) == (107, 3, 2)
    assert [process["run"] for process in output.processes] == [1, 2, 3]
    assert (work / "out/mine.txt").read_text() == "kept"


@pytest.mark.parametrize("name, content, message", [
    ("run.json", '{"format": 2}', "upgrade profkeep"), ("run.json", "{", "not from profkeep"),
    ("counters.json", "mine", "not from profkeep")])
def test_other_files_are_not_overwritten(work, name, content, message):
    (work / name).write_text(content)
    assert message in run(PROFKEEP, "run", "--no-bpf", "-o", ".", "true", status=125).stderr
    assert (work / name).read_text() == content


def test_one_run_at_a_time_in_a_directory(shop, work):
    with shop.start(ORDINARY, worker(shop), "serve") as job:
        ask(job, "1")
        assert Output("out").run["complete"] is False
        assert "another profkeep" in run(PROFKEEP, "run", "-o", "out", "true", status=125).stderr


@every_route
def test_processes(shop, work, route):
    program = worker(shop, route)
    output = shop.collect(route, "sh", "-c", '"$0" count_and_die 3 "a\nb"; "$0" count 70; exit 2',
                          program, status=2)
    first, second, shell = sorted(output.processes, key=lambda process: process["end_ns"]
                                  + 2 ** 64 * ("parent" not in process))
    assert (shell["command"][0], shell["end"], shell["exit_code"]) == ("sh", "exit", 2)
    assert first["command"] == [str(program), "count_and_die", "3", "a\nb"]
    assert first["parent"] == second["parent"] == shell["id"] and first["ppid"] == shell["pid"]
    assert shell["start_ns"] < first["start_ns"] < second["start_ns"] < second["end_ns"]
    assert second["hot"][0]["count"] == 70
    if route.root:
        assert (first["end"], first["signal"], output.run["killed"]) == ("signal", 9, 1)
        assert first["cpu_ns"] > 0 and first["peak_bytes"] > 100_000


@every_route
def test_pid_namespaces(shop, work, route):
    output = shop.collect(route, "unshare", "-Urpf", "--mount-proc", "sh", "-c",
                          '"$0" count_and_die 3; "$0" count 4', worker(shop, route))
    assert output.hits() == 7


def test_events(shop, work):
    output = shop.collect(UNLINKED, "sh", "-c", '"$0" touch_pages 5000; "$0" touch_pages 1; :',
                          worker(shop, UNLINKED), options=["--events", "page-faults,task-clock"])
    shell, large, small = (process["events"] for process in
                           sorted(output.processes, key=lambda process: process["id"]))
    assert 4900 < large["page-faults"] - small["page-faults"] < 5100
    assert 0 < shell["page-faults"] < 1000 and large["task-clock"] > small["task-clock"] > 0


def test_hardware_events_work_or_say_why(shop, work):
    need_root()
    counted = run(need("perf"), "stat", "-e", "instructions", "true", status=None)
    has_pmu = "not supported" not in counted.stderr
    result = run(PROFKEEP, "run", "--events", "instructions", "true", status=0 if has_pmu else 125)
    if has_pmu:
        assert Output("profkeep.out").processes[0]["events"]["instructions"] > 1000
    else:
        assert "no PMU" in result.stderr


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_the_oom_killer(shop, work, route):
    with memory_cgroup(32 << 20) as cgroup:
        output = shop.collect(route, "sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh",
                              worker(shop, route), "exhaust_memory", status=137)
    assert (output.hits(), output.processes[0]["end"]) == (12, "oom")


def test_doctor(shop, work):
    need_root()
    text = run(PROFKEEP, "doctor").stdout
    assert "ok   copying counters at exit" in text and "ok   the compiler wrappers" in text
    text = run(*AS_NOBODY, shop.profkeep, "doctor").stdout
    assert "no   loading the BPF programs" in text and "fix: use sudo" in text


def test_label_without_an_agent_just_runs_the_command(work):
    result = run(PROFKEEP, "label", "<{}>", "--", "/usr/bin/printenv", "PROFKEEP_LABEL")
    assert result.stdout == "<printenv PROFKEEP_LABEL>\n"
    run(PROFKEEP, "label", "x", "--", "no-such-command", status=127)


def test_hostile_names_stay_text(shop, work):
    name = b'-a "b"\n\x1b[2J\xff.x'
    (work / os.fsdecode(name)).write_bytes(worker(shop).read_bytes())
    (work / os.fsdecode(name)).chmod(0o755)
    output = shop.collect(ORDINARY, "prlimit", "--fsize=0", "./" + os.fsdecode(name),
                          "count_and_die", 1, status=137, complete=False)
    assert "\x1b" not in output.result.stderr and '-a "b"??[2J?.x' in output.result.stderr
    output = shop.collect(ORDINARY, "./" + os.fsdecode(name), "count", 1)
    assert output.profiles[0].name.startswith("_a__b____2J_.x-")
    assert json.loads((work / "out/run.json").read_bytes().decode())["complete"]
