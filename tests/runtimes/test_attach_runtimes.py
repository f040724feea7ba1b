"""Attaching to PostgreSQL, lli and node, whose code was compiled before the attach."""
import contextlib
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.attaching import ask, attached, running
from support.compilers import LLVM, NEW_LLVM
from support.jit import SOURCES, assert_named, assert_stacks, generated_samples, source_lines
from support.runtimes import summary
from support.tools import NOBODY, PROFKEEP, need, need_root, run

DWARF = ["--call-graph", "dwarf,1024"]
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@pytest.fixture(autouse=True)
def in_a_fresh_directory(work):
    need_root()


def assert_all_named(found):
    names = Counter(sample.frames[0].name for sample in found)
    assert len(found) >= 50 and names["[unknown]"] <= 0.01 * len(found), names
    return names


class TestPostgres:
    SUM = " + ".join(f"(a * {n} + b) * (b - {n})" for n in range(1, 30))
    QUERY = (f"SELECT {SUM} FROM generate_series(1::bigint, 600) a, "
             "generate_series(1::bigint, 1000) b")

    @pytest.fixture(scope="class")
    def programs(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/lib/llvmjit.so"))
        return found[-1].parents[1] / "bin" if found else pytest.skip("no PostgreSQL with a JIT")

    @pytest.fixture(scope="class")
    def fresh_data(self, programs, common_dir):
        need_root()
        run(programs / "initdb", "--no-sync", "--no-locale", "-U", "tester", common_dir / "pgdata",
            cwd="/", **AS_NOBODY)
        return common_dir / "pgdata"

    @staticmethod
    @contextlib.contextmanager
    def serving(programs, data, more_settings=(), launcher=()):
        """It listens only on a socket in the test's directory."""
        work = Path.cwd()
        settings = ["listen_addresses=", f"unix_socket_directories={work}", "jit_above_cost=0",
                    "jit_inline_above_cost=0", "jit_optimize_above_cost=0", "fsync=off",
                    "autovacuum=off", *more_settings]
        with running(*launcher, programs / "postgres", "-D", data, *(f"--{s}" for s in settings),
                     stderr=subprocess.STDOUT,
                     env={**os.environ, "JITDUMPDIR": str(work), "HOME": str(work)},
                     **({} if launcher else AS_NOBODY)) as server:
            log = ""
            while "ready to accept connections" not in log:
                line = server.stdout.readline()
                assert line, log
                log += line
            server.psql = [programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", work,
                           "-U", "tester", "postgres"]
            yield server
            server.send_signal(signal.SIGINT)
            server.messages = server.stdout.read()
            assert server.wait() == 0

    @pytest.fixture
    def server(self, request, programs, fresh_data):
        settings = ["jit_debugging_support=on", *request.param]
        with self.serving(programs, fresh_data, settings) as server:
            yield server

    @pytest.mark.parametrize("is_launched", [True, False], ids=["launched", "attached"])
    def test_the_advice_gives_names(self, programs, fresh_data, is_launched):
        def record_query(env):
            launcher = [PROFKEEP, "perf", "-F", "1999", "--user", NOBODY, "--"]
            with self.serving(programs, fresh_data, (), launcher if is_launched else ()) as server:
                recording = (contextlib.nullcontext(server) if is_launched
                             else attached("-p", server.pid))
                with recording as profkeep:
                    run(*server.psql, "-c", f"SELECT max(x) FROM ({self.QUERY}) AS q (x)", env=env)
            return profkeep.messages

        messages = record_query({})
        assert summary(messages).names == 0 and "recorded, but" in messages
        advice = re.search(r"names in PostgreSQL: .* PGOPTIONS='(.*?)'", messages)
        assert summary(record_query({"PGOPTIONS": advice[1]})).names >= 99
        assert any(name.startswith("evalexpr") for name in assert_all_named(generated_samples()))

    @pytest.mark.parametrize("server, target", [
        ([], "backend"), ([], "postmaster"), (["jit_profiling_support=on"], "postmaster"),
    ], indirect=["server"], ids=["backend", "postmaster", "with-its-own-dump"])
    def test_names_and_stacks(self, server, target):
        with running(*server.psql) as client:
            backend = int(ask(client, "SELECT pg_backend_pid();"))
            # The first row has the query compiled, and the cursor keeps that code.
            ask(client, f"BEGIN; DECLARE rows NO SCROLL CURSOR FOR {self.QUERY}; FETCH rows;")
            with attached(*DWARF, "-p", backend if target == "backend" else server.pid):
                ask(client, "MOVE ALL rows; SELECT 1;")
                if target == "postmaster":
                    run(*server.psql, "-c", f"SELECT max(x) FROM ({self.QUERY}) AS q (x)")
            assert ask(client, "COMMIT; SELECT 42;") == "42"
        found = generated_samples()
        assert any(name.startswith("evalexpr") for name in assert_all_named(found))
        pids = {sample.pid for sample in found}
        assert backend in pids and len(pids) == (1 if target == "backend" else 2)
        with_caller = sum(any(frame.name == "standard_ExecutorRun" for frame in sample.frames)
                          for sample in found)
        assert with_caller >= 0.99 * len(found)


@pytest.mark.parametrize("version, kind", [(LLVM, "orc"), (NEW_LLVM, "mcjit")])
def test_lli(version, kind):
    Path("waiting.c").write_text(
        '#define main hosted\n#include "hosted.c"\n#undef main\n'
        'int main(int argc, char **argv) {\n'
        '  for (int i = 0; i < 2; i++) { getchar(); puts("on"); fflush(stdout); }\n'
        '  return hosted(argc, argv);\n}\n')
    run(need(f"clang-{version}"), "-O1", "-g", "-S", "-emit-llvm", "-I", SOURCES, "waiting.c")
    with running(need(f"lli-{version}"), f"--jit-kind={kind}", "waiting.ll") as lli:
        ask(lli)
        with attached(*DWARF, "-p", lli.pid, stop=None):
            ask(lli)
        assert lli.wait() == 0
    found = [sample for sample in generated_samples() if sample.frames[0].name != "outer"]
    assert_named(found, "inner")
    assert_stacks(found, "inner", "outer")
    assert all(line.startswith("hosted.c:") for line in source_lines("inner"))


@pytest.mark.parametrize("flags", [["--perf-basic-prof"], ["--perf-basic-prof", "--perf-prof"]],
                         ids=["map", "map-and-dump"])
def test_node_in_a_private_tmp(flags):
    script = ("function hot(x) { for (let i = 0; i < 1e5; i++) x = Math.imul(x, x) + 1 | 0; "
              "return x; }\nprocess.stdin.on('data', () => {\n"
              "  for (let i = 0; i < 1500; i++) globalThis.kept = hot(i);\n"
              "  console.log('done');\n});")
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /tmp; cd /tmp; exec "$@"',
               "sh"]
    with running(*private, need("node"), *flags, "-e", script) as node:
        ask(node)
        with attached("-p", node.pid):
            ask(node)
            node.kill()
    names = assert_all_named(generated_samples())
    assert names.most_common(1)[0][0].startswith(("JS:", "LazyCompile:", "Function:")), names
