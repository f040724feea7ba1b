"""`profkeep agent`, live snapshots, labels and marks, for both toolchains by both routes."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from support.cgroups import own_cgroup
from support.runs import (AS_NOBODY, LINKED, ORDINARY, ROUTES, TREE, UNLINKED, Output, ask, name_of,
                          talk_to)
from support.tools import PROFKEEP, need, need_root, run

Server = namedtuple("Server", "program route")


@pytest.fixture(params=[(compiler, route) for compiler in ("clang", "gcc")
                        for route in (ORDINARY, UNLINKED)], ids=lambda p: f"{p[0]}-{p[1].name}")
def server(request, shop, work):
    compiler, route = request.param
    if compiler == "clang":
        return Server(shop.build(TREE / "worker.c", linked=route.linked), route)
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "worker.c", "-o", "server",
        *(shop.flags("--gcc") if route.linked else []))
    return Server(work / "server", route)


def hits(*options):
    """The calls of hit(), as the report has them."""
    run(PROFKEEP, "report", "out", "--lcov", "out.info", *options)
    return sum(map(int, re.findall(r"^FNDA:(\d+),(?:.*[:;])?hit$", Path("out.info").read_text(),
                                   re.M)))


@contextlib.contextmanager
def agent(*options, command=(PROFKEEP,)):
    need_root()
    run(*command, "agent", "--background", "-o", "out", *options)
    try:
        yield
    finally:
        run(PROFKEEP, "stop", "out")


def test_snapshots_never_count_twice(shop, server):
    with shop.start(server.route, server.program, "serve") as job:
        for line, total in ("5", 5), ("0", 5), ("fork 10", 15), ("1", 16):
            ask(job, line)
            run(PROFKEEP, "snapshot", "out")
            assert hits() == total
        job.stdin.close()
        assert job.wait() == 0
    assert hits() == 16 and Output("out").run["complete"]
    assert "has finished" in run(PROFKEEP, "snapshot", "out").stderr


def test_marks(shop, server):
    with shop.start(server.route, server.program, "serve") as job:
        ask(job, "1000")
        for name, lines in ("a", ["1", "fork 2"]), ("b", ["10"]), ("", ["500"]), ("a", ["4"]):
            run(PROFKEEP, "mark", "out", name)
            for line in lines:
                ask(job, line)
            run(PROFKEEP, "snapshot", "out")
        ask(job, "die")
        assert job.wait() == 137
    assert (hits(), hits("--label", "a"), hits("--label", "b")) == (1517, 7, 10)


def test_labels(shop, server):
    output = shop.collect(server.route, "sh", "-c", """
        $1 label one -- sh -c "$0 count 1; $0 count_and_die 2"
        $1 label "two words" -- $0 crowd 10
        TEST=three $0 count 100
        $0 count 1000""", server.program, shop.profkeep, options=["--label-env", "TEST"])
    assert [hits("--label", name) for name in ("one", "two words", "three")] == [3, 10, 100]
    assert run(PROFKEEP, "who", "out", "crowd").stdout == "two words\n"
    assert sum(process.get("label") == "two words" for process in output.processes) == 11


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_a_label_outlasts_a_cleared_environment(shop, work, route):
    shop.collect(route, shop.profkeep, "label", "x", "--", "sh", "-c", 'env -i "$0" count 3; :',
                 shop.build(TREE / "worker.c", linked=route.linked))
    assert hits("--label", "x") == 3


def test_agent_for_a_running_process(shop, server):
    with talk_to(server.program, "serve") as job:
        ask(job, "5")
        with agent("--pid", job.pid):
            ask(job, "fork 10")
            run(PROFKEEP, "snapshot", "out")
            assert hits() == 15
            ask(job, "100")
        assert ask(job, "1")
    assert (hits(), Output("out").run["losses"], Output("out").run["complete"]) == (115, [], True)


def test_agent_finds_loaded_libraries_and_threads(shop, work):
    (work / "main.c").write_text("""
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        void library_hits(long);
        static void *serve(void *unused) {
            for (long count; scanf("%ld", &count) == 1; puts("done"), fflush(stdout))
                library_hits(count);
            raise(SIGKILL);
            return unused;
        }
        int main(void) { pthread_t t; pthread_create(&t, 0, serve, 0); pthread_exit(0); }""")
    for linker in "bfd", "lld":
        program = shop.build(work / "main.c", shop.library(f"-fuse-ld={linker}"))
        with talk_to(program) as job:
            ask(job, "3")
            with agent("--pid", job.pid):
                ask(job, "4")
                job.stdin.close()
                job.wait()
        assert (Output("out").hits(), Output("out").run["complete"]) == (7, True)


def with_few_rights(shop):
    """The words that run profkeep as an ordinary user who may use BPF."""
    rights = "+bpf,+perfmon"
    return [*AS_NOBODY, f"--inh-caps={rights}", f"--ambient-caps={rights}", shop.profkeep]


def library_server(shop, library):
    """A program that is not instrumented, and calls a copy of `library` in this directory."""
    source = shop.common_dir / "library_server.c"
    source.write_text("""
        #include <stdio.h>
        void library_hits(long);
        int main(void) {
            for (long count; scanf("%ld", &count) == 1; puts("done"), fflush(stdout))
                library_hits(count);
        }""")
    shutil.copy(library, "libserved.so")
    return shop.build(source, "-L.", "-lserved", "-Wl,-rpath,.", instrument=[])


@pytest.mark.parametrize("linker", ["bfd", "lld", "patchelf"])
def test_agent_finds_libraries_without_being_root(shop, work, linker):
    library = shop.library(*([] if linker == "patchelf" else [f"-fuse-ld={linker}"]))
    program = library_server(shop, library)
    if linker == "patchelf":
        run(need("patchelf"), "--set-rpath", "/long" * 400, "libserved.so")
    need_root()
    with talk_to(*AS_NOBODY, program) as job:
        ask(job, "3")
        with agent("--pid", job.pid, command=with_few_rights(shop)):
            ask(job, "4")
            job.kill()
            job.wait()
    assert (Output("out").hits(), Output("out").run["complete"]) == (7, True)


def test_a_replaced_library_is_read_by_root_and_otherwise_a_loss(shop, work):
    need_root()
    with talk_to(*AS_NOBODY, library_server(shop, shop.library())) as job:
        ask(job, "3")
        os.replace(shutil.copy(shop.library("-fuse-ld=lld"), "new"), "libserved.so")
        with agent("--pid", job.pid, command=with_few_rights(shop)):
            pass
        [loss] = Output("out").run["losses"]
        assert "libserved.so" in loss["module"] and loss["processes"][0]["pid"] == job.pid
        with agent("--pid", job.pid):
            pass
    assert (Output("out").hits(), Output("out").run["complete"]) == (3, True)


def test_a_process_that_the_agent_may_not_look_at_is_a_loss(shop, work):
    with talk_to(shop.build(TREE / "worker.c"), "serve") as job:
        ask(job, "3")
        with agent("--pid", job.pid, command=with_few_rights(shop)):
            pass
    [loss] = Output("out").run["losses"]
    assert (loss["cause"], loss["processes"][0]["pid"]) == ("unreadable-process", job.pid)


def test_agent_for_a_program_that_was_started_through_the_loader(shop, work):
    with talk_to("/lib64/ld-linux-x86-64.so.2", shop.build(TREE / "worker.c"), "serve") as job:
        ask(job, "3")
        with agent("--pid", job.pid):
            ask(job, "die")
    assert (Output("out").hits(), Output("out").run["complete"]) == (3, True)


def test_a_worker_that_was_forked_before_the_agent_is_a_loss(shop, work):
    with talk_to(shop.build(TREE / "worker.c"), "daemonize") as job:
        pid = int(ask(job, "1").split()[0])
        with agent("--pid", pid):
            ask(job, "die")
    [loss] = Output("out").run["losses"]
    assert (loss["cause"], loss["processes"][0]["pid"]) == ("adopted-fork", pid)


@pytest.fixture
def cgroup():
    with own_cgroup() as path:
        (path / "inner").mkdir()
        yield path


def test_agent_for_a_cgroup(shop, work, cgroup):
    inside = ["sh", "-c", f'echo $$ >{cgroup}/inner/cgroup.procs; exec "$@"', "sh"]
    plain, linked = (shop.build(TREE / "worker.c", linked=linked) for linked in (False, True))
    with talk_to(*inside, plain, "serve") as before, talk_to(plain, "serve") as moved:
        ask(before, "1")
        ask(moved, "20")
        with agent("--cgroup", cgroup):
            run(*inside, plain, "count_and_die", 300, status=-9)
            run(*inside, linked, "count_and_die", 4000, status=-9,
                env={"PROFKEEP_AGENT": f"{work}/out/agent.sock"})
            run(linked, "count", 50000, env={"PROFKEEP_AGENT": f"{work}/out/agent.sock"})
            (cgroup / "cgroup.procs").write_text(str(moved.pid))
            ask(before, "die")
    output = Output("out")
    assert output.hits() == 4321
    assert "region" in [way for module in output.run["modules"] for way in module["routes"]]
    assert (work / "default.profraw").stat().st_size  # the outsider's own


def newcomer(shop, *flags):
    """A program that enters a cgroup, counts 110 times and ends."""
    return shop.build("-DCOUNTS", TREE / "newcomer.c", shop.library(*flags), *flags)


@contextlib.contextmanager
def stopped_agent(*options):
    """An agent that does nothing until the block is over, so that it cannot win any race."""
    with talk_to(PROFKEEP, "agent", "-o", "out", *options, stderr=subprocess.PIPE) as job:
        with job.stderr:
            while "collecting from" not in (line := job.stderr.readline()):
                assert line
            job.send_signal(signal.SIGSTOP)
            os.waitpid(job.pid, os.WUNTRACED)
            yield
            job.send_signal(signal.SIGCONT)
            run(PROFKEEP, "stop", "out")


def outcome():
    output = Output("out")
    return output.hits(), output.run["losses"], output.run["complete"]


@pytest.mark.parametrize("way, linker", [("process", "bfd"), ("scattered", "lld"),
                                         ("thread", "bfd")])
def test_a_process_that_moves_in_and_ends_at_once(shop, work, cgroup, way, linker):
    program = newcomer(shop, f"-fuse-ld={linker}")
    if way == "thread":
        (cgroup / "inner/cgroup.type").write_text("threaded")
    with stopped_agent("--cgroup", cgroup / "inner"):
        for _ in range(10):
            run("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh", program, way,
                cgroup / "inner")
        run(program, "process", cgroup)
    assert outcome() == (1100, [], True)
    assert [process["command"][1] for process in Output("out").processes] == [way] * 10


def test_a_process_that_moves_in_and_runs_another_program(shop, work, cgroup):
    with stopped_agent("--cgroup", cgroup):
        run(newcomer(shop), "exec", cgroup, shop.build(TREE / "worker.c"), "count", 20)
    assert outcome() == (21, [], True)


def test_a_fork_of_an_instrumented_outsider_is_a_loss(shop, work, cgroup):
    with stopped_agent("--cgroup", cgroup):
        run(newcomer(shop), "born", cgroup)
    assert (Output("out").hits(), Output("out").causes()) == (110, {"adopted-fork"})


@pytest.mark.parametrize("way", ["waits", "races", "born"])
def test_the_start_of_a_service_is_complete(shop, work, cgroup, way):
    (work / "service.c").write_text("""
        #include <unistd.h>
        void library_hits(long);
        int main(void) { char byte; read(0, &byte, 1); library_hits(1); _exit(0); }""")
    service = shop.build(work / "service.c", shop.library("-fuse-ld=lld"))
    manager = shop.build(TREE / "newcomer.c", instrument=[])
    with agent("--cgroup", cgroup):
        for _ in range(40):
            run(manager, way, cgroup, service)
    assert outcome() == (40, [], True)


def test_a_cgroup_that_is_made_later_and_made_again(shop, work, cgroup):
    program, service = newcomer(shop), cgroup / "later/service"
    with stopped_agent("--cgroup", service):
        for folder in service, service / "below", service, cgroup / "later/service2", \
                cgroup / "inner/service", cgroup / "inner/later/service":
            folder.mkdir(parents=True, exist_ok=True)
            run(program, "process", folder)
            folder.rmdir()
    assert outcome() == (330, [], True)


def test_the_agent_says_that_it_waits_for_its_cgroup(work, cgroup):
    result = run(PROFKEEP, "agent", "--background", "-o", "out", "--cgroup", cgroup / "missing")
    run(PROFKEEP, "stop", "out")
    assert f"waiting for the cgroup {cgroup}/missing" in result.stderr


def test_an_idle_newcomer_is_in_a_snapshot(server, cgroup):
    with talk_to(server.program, "serve") as job, agent("--cgroup", cgroup):
        ask(job, "5")
        (cgroup / "cgroup.procs").write_text(str(job.pid))
        run(PROFKEEP, "snapshot", "out")
        assert hits() == 5
        ask(job, "10")
        ask(job, "die")
        job.wait()
    assert hits() == 15 and Output("out").run["complete"]


@pytest.mark.parametrize("options, message", [(["--pid", 2 ** 22], "no process"),
                                              (["--cgroup", "/tmp"], "cgroup v2"),
                                              (["--cgroup", "/tmp/no/such"], "cgroup v2")])
def test_agent_for_nothing(work, options, message):
    need_root()
    assert message in run(PROFKEEP, "agent", "--background", *options, status=125).stderr


def test_only_root_and_the_user_have_control(shop, work):
    stranger = ["setpriv", "--reuid=12345", "--regid=12345", "--clear-groups", shop.profkeep]
    with shop.start(LINKED, shop.build(TREE / "worker.c", linked=True), "serve",
                    options=["--user", "nobody"]) as job:
        ask(job, "2")
        for words in ["stop", "out"], ["snapshot", "out"], ["mark", "out", "x"]:
            assert "only root and user" in run(*stranger, *words, status=125).stderr
        run(*AS_NOBODY, shop.profkeep, "stop", "out")
        assert (Output("out").run["complete"], Output("out").hits()) == (True, 2)
        assert ask(job, "fork 1")
        job.stdin.close()
        assert job.wait() == 0
