"""Without BPF, a module that does not reach the agent is a loss, however short its life."""
import shutil

import pytest
from support.runs import AS_NOBODY, LINKED, ORDINARY, TREE, UNLINKED, Output, ask, talk_to
from support.tools import need, need_root, run

CALLS_LIBRARY = """
    #include <stdio.h>
    void library_hits(long);
    int main(void) { library_hits(3); puts("ready"); fflush(stdout); while (getchar() != EOF); }"""


def worker(shop, linked=True):
    return shop.build(TREE / "worker.c", linked=linked)


def gcc_worker(*flags):
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "worker.c", "-o", "worker", *flags)
    return "./worker"


def with_library(shop, linked):
    source = shop.common_dir / "calls_library.c"
    source.write_text(CALLS_LIBRARY)
    return shop.build(source, shop.library(linked=linked), linked=True)


def only_loss(output):
    """What is said of the module, as (its file's name, the processes' names, the detail)."""
    [loss] = [loss for loss in output.run["losses"] if "module" in loss]
    assert loss["cause"] == "unlinked" and loss["fix"]
    return (loss["module"].rsplit("/", 1)[1], {process["name"] for process in loss["processes"]},
            loss["detail"])


@pytest.mark.parametrize("obstacle", [
    ["strace", "-f", "--seccomp-bpf", "-e", "trace=open", "-o", "/dev/null"],
    ["unshare", "-Urn", "env", "-i"]], ids=["seccomp", "no-variable"])
def test_a_linked_program_that_cannot_reach_the_agent(shop, work, obstacle):
    need(obstacle[0])
    output = shop.collect(ORDINARY, "sh", "-c", '"$0" count 1; "$@" "$0" count_and_die 5; :',
                          gcc_worker(*shop.flags("--gcc")), *obstacle, complete=False)
    module, names, detail = only_loss(output)
    assert (module, names) == ("worker", {"worker"}) and "did not reach" in detail
    assert output.run["losses"][0]["count"] == 1


def test_a_new_network_namespace_and_a_long_path(shop, work):
    output = shop.collect(ORDINARY, "unshare", "-Urn", worker(shop), "count_and_die", 5,
                          out="d" * 100, status=137)
    assert output.hits() == 5


@pytest.mark.parametrize("route, option", [(ORDINARY, "--no-bpf"), (LINKED, "--no-copy")])
def test_a_short_unlinked_gcc_program(shop, work, route, option):
    output = shop.collect(route, "sh", "-c", '"$0" count_and_die 5; :', gcc_worker(),
                          options=[option], complete=False)
    assert only_loss(output)[:2] == ("worker", {"worker"})


def test_an_unlinked_library(shop, work):
    output = shop.collect(ORDINARY, with_library(shop, False), input="", complete=False,
                          env={"LLVM_PROFILE_FILE": "/dev/null"})
    assert only_loss(output)[:2] == ("library.so", {"program"})


def test_modules_that_reach_the_agent_owe_nothing(shop, work):
    output = shop.collect(ORDINARY, "sh", "-c", """
        "$0" reload "$1" 3; env -i "$0" count 1; /lib64/ld-linux-x86-64.so.2 "$0" count 1
        "$2" </dev/null""", worker(shop), shop.library("-fuse-ld=lld", linked=True),
                          with_library(shop, True))
    assert (output.hits(), output.counting_notes) == (11, set())


def test_what_cannot_be_seen_is_noted(shop, work):
    need_root()
    shutil.copy("/bin/true", "set-user-id")
    (work / "set-user-id").chmod(0o4755)
    for script, words in (("./set-user-id", "set-user-ID"),
                          ("kill -STOP $PPID; cp /bin/true x; ./x; rm x; kill -CONT $PPID",
                           "x was gone")):
        output = shop.collect(ORDINARY, "sh", "-c", script)
        assert output.causes("notes") == {"unchecked"} and words in output.result.stderr


@pytest.mark.parametrize("is_linked, obstacle, module", [
    (True, [], None), (False, [], "library.so"),
    (True, ["unshare", "-Urn", "env", "-i"], "program")])
def test_without_perf_events_long_lived_programs_are_checked(shop, work, is_linked, obstacle,
                                                             module):
    need_root()
    with talk_to(need("strace"), "-f", "-o", "/dev/null", "-e", "trace=perf_event_open", "-e",
                 "inject=perf_event_open:error=EACCES", *AS_NOBODY, shop.profkeep, "run", "-o",
                 "out", "--", "env", *obstacle, with_library(shop, is_linked)) as job:
        assert ask(job, "") == "ready"
        run(shop.profkeep, "snapshot", "out")
        job.stdin.close()
        assert job.wait() == 0
    output = Output("out")
    [note] = output.run["notes"]
    assert note["cause"] == "unchecked" and "short-lived programs" in note["detail"]
    lost = {loss.get("module", "/").rsplit("/", 1)[1] for loss in output.run["losses"]}
    assert module in lost if module else output.run["complete"]


@pytest.mark.parametrize("route, linked", [(UNLINKED, False), (ORDINARY, False), (LINKED, True)],
                         ids=["bpf", "no-bpf", "linked"])
def test_a_sandbox_that_kills_the_stock_writer(shop, work, route, linked):
    source = shop.common_dir / "forbids_files.c"
    source.write_text("""
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        int main(void) {
            struct sock_filter code[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
            struct sock_fprog filter = {4, code};
            return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                   prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        }""")
    output = shop.collect(route, shop.build(source, linked=linked), status=0 if linked else 159,
                          complete=route.root)
    assert output.causes("notes") == (set() if linked else {"killed-by-sandbox"})
    if not linked:
        assert output.run["notes"][0]["processes"][0]["name"] == "program"
        assert "linking it with 'profkeep flags' cures" in output.result.stderr
