"""Each line of docs/trust.md. The agent is root; the program under test is not."""
import os
import shutil
import sys

import pytest
from support.compilers import CLANG
from support.runs import COVERAGE, LINKED, ORDINARY, TREE, UNLINKED, Output, ask, name_of, talk_to
from support.tools import PROFKEEP, PROGRAMS, need, need_root, run

AS_USER = ["--user", "nobody"]


@pytest.fixture
def private_dir(work):
    """A directory that only root can use."""
    need_root()
    (work / "private").mkdir(mode=0o700)
    (work / "private/secret").write_text("secret")
    yield work / "private"
    assert {path.name: path.read_text() for path in (work / "private").iterdir()} == {
        "secret": "secret"}


def test_the_directory_is_opened_as_the_user(shop, work, private_dir):
    (work / "out").symlink_to(private_dir)
    assert "Permission denied" in run(PROFKEEP, "run", *AS_USER, "-o", "out", "true",
                                      status=125).stderr


def test_links_planted_in_the_directory(shop, work, private_dir):
    program = shop.build(TREE / "worker.c")
    [profile] = shop.collect(UNLINKED, program, "count", 1, options=AS_USER).profiles
    names = f"{profile.name} {profile.name}.partial run.json.partial processes.jsonl labels.bin"
    output = shop.collect(UNLINKED, "sh", "-c", f"""
        for name in {names}; do ln -sf {private_dir}/secret out/$name; done
        {shop.profkeep} label x -- {program} count 2""", options=AS_USER, complete=False)
    assert (output.hits(), output.causes()) == (2, {"not-written"})


@pytest.mark.parametrize("route", [LINKED, UNLINKED], ids=name_of)
def test_gcda_paths_are_written_as_the_user(shop, work, private_dir, route):
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "worker.c", "-o", "p",
        *(shop.flags("--gcc") if route.linked else []))
    (work / "p-worker.gcda").symlink_to(private_dir / "secret")
    output = shop.collect(route, "sh", "-c", f"./p count_and_die 1; GCOV_PREFIX={private_dir} ./p "
                          "count_and_die 1", options=AS_USER, status=137, complete=False)
    assert "Permission denied" in output.result.stderr


def test_a_binary_that_the_user_cannot_read_is_not_read(shop, work):
    shutil.copy(shop.build(TREE / "worker.c"), "p")
    (work / "p").chmod(0o711)
    output = shop.collect(UNLINKED, "./p", "count", 1, options=AS_USER, complete=False)
    assert (output.causes(), output.profiles) == ({"unreadable-module"}, [])


@pytest.mark.parametrize("version", [4, 5])
def test_a_file_that_the_debug_information_names_is_not_opened(shop, work, version):
    run(need(CLANG), f"-gdwarf-{version}", "-gsplit-dwarf", *COVERAGE, "-c",
        PROGRAMS / "lines/cases.c")
    run(CLANG, *COVERAGE, "cases.o", "-o", "p")
    os.remove("cases.dwo")
    os.mkfifo("cases.dwo")
    output = shop.collect(UNLINKED, "./p", "server", status=143)
    assert "unverified-lines" in output.causes("notes")


def test_only_counters_leave_the_agent(shop, work):
    """Not even when all of a program's data was copied, before the agent had read its file."""
    (work / "main.c").write_text("""
        #include <string.h>
        char password[64] = "-";
        int main(int argc, char **argv) { strcpy(password, argv[1]); memfrob(password, 8); }""")
    output = shop.collect(UNLINKED, "sh", "-c", 'kill -STOP $PPID; "$0" BBBBBBBB; kill -CONT $PPID',
                          shop.build(work / "main.c"))
    assert output.calls()["main"] == 1
    assert not any(b"hhhhhhhh" in path.read_bytes() for path in output.path.iterdir())


def test_a_setuid_program_shares_nothing(shop, work):
    need_root()
    shutil.copy(shop.build(TREE / "worker.c", linked=True), "p")
    (work / "p").chmod(0o4755)
    output = shop.collect(LINKED, "./p", "count", 1, options=AS_USER)
    assert (output.hits(), output.run["modules"][0]["routes"]) == (1, ["kernel"])


@pytest.mark.parametrize("route", [LINKED, ORDINARY], ids=name_of)
def test_regions_come_only_from_the_tree(shop, work, route):
    program = shop.build(TREE / "worker.c", linked=True)
    with shop.start(route, "sh", "-c", 'printenv PROFKEEP_AGENT; exec "$0" serve', program) as job:
        address = job.stdout.readline().strip()
        with talk_to("env", f"PROFKEEP_AGENT={address}", program, "serve") as stranger:
            ask(stranger, "100")
            ask(job, "1")
            job.stdin.close()
            assert job.wait() == 0
    assert (Output("out").hits(), Output("out").causes("notes")) == (1, {"outsider"})


@pytest.mark.parametrize("scenario, cause", [
    ("garbage", "bad-message"), ("newer_version", "newer-runtime"), ("unsealed", "bad-region"),
    ("pipe_as_region", "bad-region"), ("pipe_as_module", "bad-region"),
    ("past_the_end", "bad-region"), ("huge_note", "bad-region"), ("huge_baseline", "bad-region"),
    ("lingering_socket", "bad-region"), ("silent_connections", None), ("huge_sparse_region", None)])
def test_bad_messages_cost_nobody_else(shop, work, scenario, cause):
    program = shop.build(TREE / "worker.c", linked=True)
    sender = shutil.copy(PROGRAMS / "tree/bad_sender.py", work)
    output = shop.collect(LINKED, sys.executable, sender, scenario, shop.profkeep, program,
                          options=AS_USER, complete=not cause)
    assert output.causes() == ({cause} if cause else set())
    assert output.hits() == 5
    assert int(output.result.stdout) < 64 << 10  # the agent's peak, in KiB


def test_a_runtime_checks_its_agents_version(shop, work):
    script = 'PROFKEEP_AGENT=0:${PROFKEEP_AGENT#1:} "$0" count 4'
    output = shop.collect(ORDINARY, "sh", "-c", script,
                          shop.build(TREE / "worker.c", linked=True), complete=False)
    assert (output.run["modules"], output.hits()) == ([], 4)
