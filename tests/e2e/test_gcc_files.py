"""GCC builds under `profkeep run`: which .gcda files come out, where, and with what in them."""
import fcntl
import json
import re
import shutil
from pathlib import Path

import pytest

from support import gcov
from support.compilers import CLANG, GCC, GCOV, GXX, LLVM, OLD_GCC
from support.gcov import COMPILERS, ROUTES, SOURCES, build, calls
from support.runs import LINKED, UNLINKED, ask
from support.llvm_oracle import rustc_reader
from support.tools import NOBODY, PROFKEEP, need, need_root, run

KILLED = 137
by_route = pytest.mark.parametrize("route", ROUTES)
by_compiler = pytest.mark.parametrize("compiler", COMPILERS)


def collect(route, command, *options, status=0, complete=True, env=None):
    """Runs a shell command, and returns run.json."""
    run(PROFKEEP, "run", *["--no-bpf"] * (route == "linked"), *options, "--", "sh", "-c",
        f"{command}; exit", status=status, env={"PWD": str(Path.cwd()), **(env or {})})
    result = json.loads(Path("profkeep.out/run.json").read_text())
    assert result["complete"] == complete, result["losses"]
    return result


def causes(findings):
    return sorted(finding["cause"] for finding in findings)


def take(path="program.gcda"):
    content = Path(path).read_bytes()
    Path(path).unlink()
    return content


@by_route
@by_compiler
@pytest.mark.parametrize("mode", ["--coverage", "-O2 -fprofile-generate -no-pie"])
def test_a_clean_exit_gives_libgcovs_own_bytes(work, route, compiler, mode):
    build(route, source="shapes.c", compiler=compiler, mode=mode)
    run("sh", "-c", "./program && ./program && ./program")
    stock = take()
    run("./program")
    result = collect(route, "./program && ./program")
    assert take() == stock
    assert not result["notes"]
    assert result["modules"][0]["routes"] == ["region" if route == "linked" else "kernel"]


@by_route
@by_compiler
def test_a_crash_keeps_every_kind_of_coverage(work, route, compiler):
    major = int(run(need(compiler), "-dumpversion").stdout.split(".")[0])
    kinds = {"-fcondition-coverage": "--conditions"} if major >= 14 else {}
    kinds |= {"-fpath-coverage": "--prime-paths"} if major >= 15 else {}

    def coverage():
        file, = gcov.report("program.gcda", compiler=compiler, options=kinds.values())
        main = gcov.line_with("shapes.c", "int main")
        return ([line for line in file["lines"] if line["line_number"] < main],
                [function for function in file["functions"] if function["name"] != "main"])

    build(route, *kinds, source="shapes.c", compiler=compiler)
    run("sh", "-c", "./program go && ./program go")
    stock = coverage()
    take()
    collect(route, "./program abort; ./program abort", status=134)
    assert coverage() == stock


@by_route
@pytest.mark.parametrize("standard", ["-std=gnu11", "-std=c11"])
def test_dump_fork_and_exec_keep_working(work, route, standard):
    build(route, standard)
    for steps, expected in [
        ("100 dump 10 kill", 110),
        ("100 dump 10", 110),
        ("100 fork 10 join 1", 111),
        ("100 fork 10 kill join 1", 111),
        ("100 fork 10 join 1 kill", 111),
        ("100 dump 1000 fork 10 dump join 1 kill", 1111),
        ("100 exec 10 exec 1 kill", 111),
        ("100 no-exec 10 fork 1 exec 1000 join", 1111),
        ("100 dump 10 no-exec 1", 111),
        ("100 no-exec 100 no-exec 100 no-exec 100 kill", 400),
    ]:
        collect(route, f"./program {steps}", status=None)
        assert (calls(), calls(*gcov.stored_files())) == (expected, expected), steps
        take()


@by_route
def test_a_reset_loses_nothing_in_silence(work, route):
    build(route, "-DRESETS")
    for steps, expected in [
        ("100 dump reset 10 dump reset 1 kill", 111),
        ("100 reset 10", 110 if route == "linked" else 10),
        ("100 dump reset 1000 fork 10 dump join 1 kill", 1111),
    ]:
        result = collect(route, f"./program {steps}", status=None, complete=route == "linked")
        assert causes(result["losses"]) == ["unseen-reset"] * (route == "unlinked")
        assert (calls(), calls(*gcov.stored_files())) == (expected, expected), steps
        take()


@by_route
def test_earlier_counts_stay_in_place_and_out_of_the_directory(work, route):
    build(route)
    run("./program", "1000")
    collect(route, "./program 100 dump 10 kill; ./program 1")
    assert (calls(), calls(*gcov.stored_files())) == (1111, 111)
    collect(route, "./program 2 kill", "--append", status=KILLED)
    assert (calls(), calls(*gcov.stored_files())) == (1113, 113)
    assert re.search(r"Runs:4\n", run(GCOV, "--stdout", "program.gcda").stdout)


def calls_under(directory):
    data, = Path(directory).rglob("*.gcda")
    shutil.copy("program.gcno", data.with_suffix(".gcno"))
    return data.relative_to(directory), calls(data)


@by_route
def test_each_process_has_its_own_prefix(work, route):
    build(route)
    collect(route, f"""
        GCOV_PREFIX={work}/whole ./program 1 kill
        GCOV_PREFIX=relative GCOV_PREFIX_STRIP=1 ./program 2 kill
        GCOV_PREFIX={work}/pid/%p GCOV_PREFIX_STRIP=9 sh -c 'echo $$ > id; exec ./program 3 kill'
        for i in $(seq 40); do GCOV_PREFIX=many/$i ./program $i kill; done""", status=KILLED)
    assert calls_under("whole") == (Path(*work.parts[1:], "program.gcda"), 1)
    assert calls_under("relative") == (Path(*work.parts[2:], "program.gcda"), 2)
    assert calls_under("pid") == (Path(Path("id").read_text().strip(), "program.gcda"), 3)
    assert [calls_under(f"many/{i}")[1] for i in (1, 20, 40)] == [1, 20, 40]
    assert not Path("program.gcda").exists()


def test_a_linked_program_can_move_its_files_as_it_runs(work):
    build("linked", "-DRESETS")
    Path("below").mkdir()
    collect("linked", "./program GCOV_PREFIX=a 1 dump reset GCOV_PREFIX=%q{B} B=b 20 dump reset "
                      "GCOV_PREFIX=c 300 cd below")
    assert [calls_under(name)[1] for name in ("a", "b", "below/c")] == [1, 20, 300]


@pytest.mark.parametrize("jail, notes", [("jail", ["gcda-in-chroot"]), (".", [])])
def test_what_libgcov_writes_in_a_chroot_is_counted_once(work, jail, notes):
    build("unlinked")
    Path("jail").mkdir()
    # With the second, libgcov finds its way from the new root to the right file.
    env = {"GCOV_PREFIX_STRIP": "99"} if jail == "." else {}
    result = collect("unlinked", f"./program 100 chroot {jail} fork 10 join 1", env=env)
    assert (calls(), causes(result["notes"])) == (111, notes)


@by_route
def test_files_are_written_with_the_users_rights(work, route):
    need_root()
    build(route)
    Path("closed").mkdir(mode=0o755)
    result = collect(route, f"./program 5 kill; GCOV_PREFIX={work}/closed ./program 20 kill",
                     "--user", "nobody", status=KILLED, complete=False)
    assert causes(result["losses"]) == ["gcda-unwritten"]
    assert not list(Path("closed").iterdir())
    assert Path("program.gcda").stat().st_uid == NOBODY
    assert (calls(), calls(*gcov.stored_files())) == (5, 25)


@by_route
def test_snapshots_of_a_live_process_count_nothing_twice(shop, work, route):
    build(route)
    way = LINKED if route == "linked" else UNLINKED
    with shop.start(way, "./program", *"wait 100 wait 10 wait 1".split()) as process:
        process.stdout.readline()
        for total in 100, 110:
            ask(process, "")
            for _ in range(2):
                run(PROFKEEP, "snapshot", "out")
            assert calls(*gcov.stored_files("out")) == total
            assert route == "unlinked" or calls() == total
        process.stdin.close()
        assert process.wait() == 0
    assert (calls(), calls(*gcov.stored_files("out"))) == (111, 111)


def test_a_place_that_cannot_be_known_is_a_loss(work):
    build("unlinked", "-fprofile-dir=%q{WHERE}")
    result = collect("unlinked", "./program 5 kill", status=KILLED, complete=False)
    assert causes(result["losses"]) == ["gcda-place-unknown"]
    assert calls(*gcov.stored_files()) == 5


def build_generic(route, library_route, compiler=GCC):
    cxx = [gcov.sibling(compiler, "g++"), "--coverage"]
    run(*cxx, *gcov.route_flags(library_route), "-fPIC", "-shared", "-DPART=in_library",
        SOURCES / "generic_part.cc", "-o", "libpart.so")
    run(*cxx, *gcov.route_flags(route), SOURCES / "generic_main.cc", SOURCES / "generic_part.cc",
        "./libpart.so", "-o", "program")


def gcovr_lines():
    run(need("gcovr"), f"--gcov-executable={GCOV}", "--root", SOURCES, "--json", "gcovr.json", ".")
    files = json.loads(Path("gcovr.json").read_text())["files"]
    return {(file["file"], line["line_number"]): line["count"]
            for file in files for line in file["lines"] if not line.get("gcovr/noncode")}


def lcov_lines():
    run(need("lcov"), "--gcov-tool", GCOV, "--capture", "--directory", ".", "-o", "raw.info")
    run("lcov", "--add-tracefile", "raw.info", "-o", "lcov.info")
    return {(Path(record.split("\n")[0]).name, int(number)): int(count)
            for record in Path("lcov.info").read_text().split("SF:")[1:]
            for number, count in re.findall(r"^DA:(\d+),(\d+)", record, re.M)}


@pytest.mark.parametrize("routes", [("linked", "linked"), ("unlinked", "unlinked"),
                                    ("linked", "unlinked"), ("unlinked", "linked")], ids="-".join)
def test_templates_over_objects_and_a_library(work, routes):
    route = "unlinked" if "unlinked" in routes else "linked"
    readers = [lambda: gcov.line_counts("generic.h", *Path().glob("*.gcda"))]
    readers += [gcovr_lines, lcov_lines] * (routes[0] == routes[1])

    def read():
        lines = [reader() for reader in readers]
        return lines, {path: take(path) for path in Path().glob("*.gcda")}

    build_generic(*routes)
    run("./program")
    stock_lines, stock_files = read()
    assert len(stock_files) == 3
    assert stock_lines[0][gcov.line_with("generic.h", "thrown")] == 2
    collect(route, "./program")
    assert {path: take(path) for path in stock_files} == stock_files
    collect(route, "./program kill", status=KILLED)
    kill = gcov.line_with("generic_main.cc", "raise")
    for lines in stock_lines[1:]:
        lines.update({("generic_main.cc", kill): 1, ("generic_main.cc", kill + 1): 0})
    assert read()[0] == stock_lines


def test_objects_whose_counters_are_interleaved(work):
    run(GXX, "--coverage", "-fdata-sections", "-DPART=in_library",
        *gcov.route_flags("unlinked"), "-c", SOURCES / "generic_part.cc", "-o", "library.o")
    run(GXX, "--coverage", "-fdata-sections", "-Wl,--sort-section=name", "library.o",
        SOURCES / "generic_main.cc", SOURCES / "generic_part.cc", "-o", "program")
    run("sh", "-c", "./program && ./program")
    stock = gcov.line_counts("generic.h", *Path().glob("*.gcda"))
    collect("unlinked", "./program && ./program kill", status=KILLED)
    assert gcov.line_counts("generic.h", *gcov.stored_files()) == stock
    assert gcov.line_counts("generic.h", *Path().glob("*.gcda")) == stock + stock


@by_route
def test_a_stale_or_damaged_file_costs_no_other(work, route):
    for name in "sound", "stale", "damaged":
        Path(f"{name}.c").write_text(f"int {name}(void) {{ return 0; }}")
    flags = ["--coverage", *gcov.route_flags(route)]
    command = [GCC, *flags, *Path().glob("*.c"), SOURCES / "steps.c", "-o", "p"]
    run(*command)
    run("./p")
    Path("stale.c").write_text("int changed(int x) { return x ? 1 : 2; }")
    run(*command)
    damaged = Path("p-damaged.gcda").read_bytes()[:-9]
    Path("p-damaged.gcda").write_bytes(damaged)
    no_stack = ["unverified-lines"] * (route == "linked")
    for steps, notes in ("5 kill", ["gcda-stale", *no_stack]), ("5", []):
        result = collect(route, f"./p {steps}", status=None, complete=False)
        assert causes(result["losses"]) == ["gcda-damaged"]
        assert "p-damaged.gcda" in result["losses"][0]["detail"]
        assert causes(result["notes"]) == notes
    assert Path("p-damaged.gcda").read_bytes() == damaged
    assert calls("p-steps.gcda", "p-stale.gcda", "p-sound.gcda") == 10


@by_route
def test_a_rebuild_during_the_run_keeps_the_newer_files(work, route):
    build(route)
    flags = " ".join(["--coverage", *gcov.route_flags(route)])
    collect(route, f"""
        ./program 100 kill
        {GCC} {flags} -O2 -c {SOURCES}/steps.c -o program.o && {GCC} {flags} program.o -o new
        ./new 10; ./program 100 kill""", status=KILLED)
    assert calls() == 10


def absurd_counts(*files):
    counts = [item["count"] for file in gcov.report(*files) for line in file["lines"]
              for item in (line, *line["branches"])]
    return [count for count in counts if not 0 <= count < 10]


@by_route
def test_a_death_in_a_loop_is_mended(work, route):
    need_root()
    build(route)
    collect("with BPF", "./program spin", "--raw", status=139)
    assert absurd_counts("program.gcda")
    take()
    result = collect("with BPF", "./program spin", status=139)
    assert result["modules"][0]["mended"] == ["spin"]
    for files in ["program.gcda"], gcov.stored_files():
        assert not absurd_counts(*files)
        lines = gcov.line_counts("steps.c", *files)
        assert lines[gcov.line_with("steps.c", "in the loop")] >= 2
        assert lines[gcov.line_with("steps.c", "= 3;")] == 0


def test_a_death_without_a_stack_is_not_mended(work):
    build("linked")
    collect("linked", "./program spin", "--raw", status=139)
    exact = gcov.report("program.gcda")
    take()
    result = collect("linked", "./program spin", status=139)
    assert (result["modules"][0]["mended"], gcov.report("program.gcda")) == ([], exact)


@by_route
@by_compiler
def test_a_killed_run_drives_profile_use(work, route, compiler):
    def optimize():
        return run(compiler, "-O2", "-fprofile-use", "-fprofile-correction", "-Werror",
                   "-fopt-info-all", "-fdump-ipa-profile=stdout", "-c", SOURCES / "steps.c",
                   "-o", "program.o")

    build(route, compiler=compiler, mode="-O2 -fprofile-generate")
    result = collect(route, "./program 54321 kill", status=KILLED)
    assert causes(result["notes"]) == ["gcov-needs-correction", "gcov-values-missing"]
    assert "54321" in optimize().stdout
    # These two leave their lists of indirect-call targets.
    collect(route, "./program 1000000 dump kill; ./program 1000000 exec")
    assert re.search(r"Indirect call -> direct call.*hit", optimize().stderr)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_child_does_not_copy_its_parent_s_value_sites(work, linker):
    build("linked", f"-fuse-ld={linker}", source="many_sites.c", mode="-fprofile-generate")
    collect("linked", "./program > dirty")
    assert int(Path("dirty").read_text()) < 5000 * 24 / 1024
    # Each site has one target, which the parent and the child have called once each.
    assert re.search(r"indirect_call 4000 counts\s+.*0: 2 1 \d+ 2 2 1 \d+ 2 ", run(
        gcov.sibling(GCC, "gcov-dump"), "-l", "program.gcda").stdout)


def test_a_tree_of_gcc_clang_and_rustc(work):
    build("linked")
    run(OLD_GCC, "--coverage", *gcov.route_flags("unlinked"), SOURCES / "shapes.c", "-o", "shapes")
    run(need(CLANG), "-fprofile-instr-generate", SOURCES / "shapes.c", "-o", "clang")
    Path("rust.rs").write_text("#[no_mangle] fn other_leaf() {}\n"
                               "fn main() { for _ in 0..7 { other_leaf() } std::process::abort() }")
    run(need("rustc"), "-Cinstrument-coverage", "rust.rs")
    collect("unlinked", "./shapes abort; ./clang abort; ./rust; ./program 5 kill", status=KILLED)
    assert calls() == 5
    assert calls("shapes.gcda", function="other_leaf", compiler=OLD_GCC) == 12
    for name, version, count in ("clang", LLVM, 12), ("rust", rustc_reader(), 7):
        shown = run(need(f"llvm-profdata-{version}"), "show", "--function=other_leaf",
                    *Path("profkeep.out").glob(f"{name}-*.profraw"))
        assert f"Function count: {count}\n" in shown.stdout


@by_route
def test_an_unknown_version_is_refused_by_name(work, route):
    build(route)
    image = Path("program").read_bytes()
    Path("program").write_bytes(re.sub(rb"\*\d\dB(?=\0{12})", b"*19B", image))
    result = collect(route, "./program 1 kill", status=KILLED, complete=False)
    assert "GCC 19.1" in result["losses"][0]["detail"]


@pytest.mark.parametrize("has_other_link", [False, True])
@pytest.mark.parametrize("mode, lost", [("r+b", ["gcda-unwritten"]), ("rb", [])])
def test_a_file_that_another_process_keeps_open(work, mode, lost, has_other_link):
    """A libgcov that has opened the file, but not locked it yet, would write to the old file."""
    build("linked", source="shapes.c")
    run("./program")
    if has_other_link:
        Path("copy").hardlink_to("program.gcda")
    with open("program.gcda", mode):
        assert causes(collect("linked", "./program", complete=not lost)["losses"]) == lost


def test_a_program_without_its_environment_waits_for_a_busy_agent(work):
    """The agent spends three seconds on a locked file, and answers nobody meanwhile."""
    need_root()
    build("linked", source="shapes.c")
    run("./program")
    with open("program.gcda", "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        result = collect("linked", f"./program; {PROFKEEP} snapshot profkeep.out & "
                         "until ls -l /proc/$PPID/fd | grep -q program.gcda; do :; done; "
                         "env -i ./program; wait", complete=False)
    assert causes(result["losses"]) == ["gcda-unwritten"]
