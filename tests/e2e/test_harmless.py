"""The program is never harmed, however it shuts itself in."""
import pytest
from support.runs import LINKED, ORDINARY, ROUTES, TREE, name_of
from support.tools import need, run

SANDBOXES = ["allow_list", "deny_list", "no_file_size", "no_descriptors", "no_network", "no_files"]


@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_same_errno_descriptors_and_signals(shop, work, route):
    command = ["sh", "-c", 'trap "" HUP; exec "$@" introspect 5</dev/null 0<&-', "sh"]
    # LLVM's runtime leaves EEXIST in errno when its file has a directory, as profkeep's has.
    alone = run(*command, shop.build(TREE / "worker.c"),
                env={} if route.linked else {"LLVM_PROFILE_FILE": "/dev/null"})
    output = shop.collect(route, *command, shop.build(TREE / "worker.c", linked=route.linked),
                          options=["--quiet"])
    assert (output.result.stdout, output.result.stderr) == (alone.stdout, "")
    assert output.hits() == 6


@pytest.mark.parametrize("scenario", SANDBOXES)
@pytest.mark.parametrize("route", ROUTES, ids=name_of)
def test_fork_in_a_sandbox(shop, work, route, scenario):
    shares = route.linked and scenario not in ("no_network", "no_files")
    output = shop.collect(route, shop.build(TREE / "sandbox.c", linked=route.linked), scenario,
                          complete=not shares)
    assert output.hits() == 120
    assert output.causes() | output.counting_notes == ({"shared-with-child"} if shares else set())


def test_a_module_that_cannot_register_goes_by_the_kernel(shop, work):
    program = shop.build(TREE / "sandbox.c", linked=True)
    output = shop.collect(LINKED, program, "deny_list_and_exec")
    assert (output.hits(), output.run["modules"][0]["routes"]) == (120, ["region", "kernel"])
    assert shop.collect(LINKED, "prlimit", "--fsize=0", program, "fork_and_count").hits() == 120


def test_and_is_reported_without_bpf(shop, work):
    program = shop.build(TREE / "sandbox.c", linked=True)
    assert shop.collect(ORDINARY, program, "deny_list_and_exec",
                        complete=False).causes() == {"unlinked"}
    assert "not-shared" in shop.collect(ORDINARY, "prlimit", "--fsize=0", program, "fork_and_count",
                                        complete=False).causes()


def test_a_long_path_to_the_agent_in_a_new_network_namespace(shop, work):
    output = shop.collect(ORDINARY, need("unshare"), "--user", "--net",
                          shop.build(TREE / "sandbox.c", linked=True), "fork_and_count",
                          out="d" * 200)
    assert output.hits() == 120 and not output.counting_notes
