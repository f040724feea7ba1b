"""For a version that profkeep does not know, the user keeps what the stock runtime writes.

The tests change the version in real binaries, so that the real runtimes write it. They then put the
true version back into the files, so that the compilers' tools can read the counts.
"""
import re
import struct
from pathlib import Path

import pytest

from support import gcov
from support.backlog import collect_with_backlog
from support.compilers import GCC, NEW_LLVM, raw_version
from support.runs import LINKED, ORDINARY, UNLINKED, Route, merged_text, name_of
from support.tools import PROFKEEP, need, run

FUTURE = 99
MAGIC_END = b"forpl\xff"  # the version follows it
UNLINKED_WITHOUT_BPF = Route("unlinked-without-bpf", False, False)
by_route = pytest.mark.parametrize(
    "route", [LINKED, UNLINKED, ORDINARY, UNLINKED_WITHOUT_BPF], ids=name_of)

HITS = """
#include <stdlib.h>
void hit(void) {}
void (*volatile call)(void) = hit;
int main(int argc, char **argv) { for (int i = atoi(argv[1]); i--;) call(); return 0; }
"""


def source(shop, name, text):
    path = shop.common_dir / name
    path.write_text(text)
    return path


def make_future(binary, name="future"):
    """Copies a binary, with FUTURE as its version, and as the one that its runtime insists on."""
    image = bytearray(binary.read_bytes())
    listing = run(need("objdump"), "--disassemble", "--section=.text", binary).stdout
    segments = re.findall(r"LOAD +(\w+) (\w+)", run(need("readelf"), "-lW", binary).stdout)

    def patch(address):
        start, offset = max((int(start, 16), int(offset, 16)) for offset, start in segments
                            if int(start, 16) <= address)
        assert image[address - start + offset] == raw_version(NEW_LLVM)
        image[address - start + offset] = FUTURE

    patch(int(re.search(r"(\w+) . __llvm_profile_raw_version", run("nm", binary).stdout)[1], 16))
    for after_call in re.findall(r"call.*<__llvm_profile_get_version>.*\n((?:.*\n){3})", listing):
        if check := re.search(rf"(\w+):.*cmp +\${raw_version(NEW_LLVM):#x},", after_call):
            patch(int(check[1], 16) + 2)
    Path(name).write_bytes(image)
    Path(name).chmod(0o755)
    return Path(name).absolute()


def build_known(shop, route, *words, **options):
    return shop.build(source(shop, "hits.c", HITS), *words, linked=route.linked, version=NEW_LLVM,
                      **options)


def build(shop, route, *words):
    return make_future(build_known(shop, route, *words))


def as_text(*files):
    """The files' sum, as LLVM's own tool reads them once they have their true version."""
    future, true = (struct.pack("<I", version) for version in (FUTURE, raw_version(NEW_LLVM)))
    copies = [Path(f"true{index}.profraw") for index in range(len(files))]
    for file, copy in zip(files, copies):
        copy.write_bytes(Path(file).read_bytes().replace(MAGIC_END + future, MAGIC_END + true))
    return merged_text(copies, NEW_LLVM)


def calls(*files, function="hit"):
    return int(re.search(rf"^{function}\n(?:.*\n){{5}}(\d+)$", as_text(*files), re.M)[1])


def kept_files(output):
    """The stock runtimes' files, to which the summary must have led."""
    names = output.run["stock_files"]
    assert names and names[0] in output.result.stderr, output.result.stderr
    assert "unsupported-module" in output.causes() and "stock-* files" in output.result.stderr
    return [output.path / name for name in names]


def while_agent_is_stopped(commands):
    return ("agent=$((0x$(echo $PROFKEEP_AGENT | cut -d: -f4))); "
            f"kill -STOP $agent; {commands}; kill -CONT $agent")


@by_route
def test_the_first_process_and_later_ones_keep_their_profiles(shop, work, route):
    future, known = build(shop, route), build_known(shop, route)
    output = shop.collect(route, "sh", "-ec", f"{future} 1; {known} 5000; {future} 20 & "
                          f"{future} 300; wait", complete=False)
    files = [file for file in kept_files(output) if file.read_bytes()[8] == FUTURE]
    assert calls(*files) == 321
    assert not list(work.glob("default*.profraw"))
    run(PROFKEEP, "report", "out", "--profdata", "known.profdata")
    assert calls("known.profdata") == 5000


def test_a_process_that_ends_before_the_agent_has_read_its_file(shop, work):
    """The profile also has pages of counters that the process never touched."""
    future = build(shop, UNLINKED, shop.padding(100_000, NEW_LLVM), "-Wl,-u,pad")
    run(future, "7", env={"LLVM_PROFILE_FILE": "stock.profraw"})
    output = shop.collect(UNLINKED, "sh", "-ec", while_agent_is_stopped(f"{future} 7"),
                          complete=False)
    assert output.causes() == {"unsupported-module"}
    assert as_text(*kept_files(output)) == as_text("stock.profraw")
    assert calls("stock.profraw") == 7


@pytest.mark.parametrize("flags", [["-static"], ["-m32"]], ids=" ".join)
def test_untouched_names_come_from_the_file_even_once_it_is_deleted(shop, work, flags):
    names = source(shop, "names.c", "".join(
        f"void f{index}_{'x' * 4000}(void) {{}}\n" for index in range(100)))
    future = build(shop, UNLINKED, names, "-mllvm", "-enable-name-compression=false", *flags)
    run(need("strip"), *(["-K", "__llvm_profile_raw_version"] if "-m32" in flags else []), future)
    run("./future", "3", env={"LLVM_PROFILE_FILE": "stock.profraw"})
    output = shop.collect(UNLINKED, "sh", "-ec", f"./future 3; {shop.profkeep} snapshot out; " +
                          while_agent_is_stopped("./future 3; rm future"), complete=False)
    assert output.causes() == {"unsupported-module"}
    assert as_text(*kept_files(output)) == as_text("stock.profraw", "stock.profraw")


def test_a_library_with_value_profiles_in_a_known_program(shop, work):
    future = make_future(build_known(shop, UNLINKED, "-shared", "-fPIC", "-Dmain=enter",
                                     "-Wl,-Bsymbolic", instrument=["-fprofile-generate"]))
    main = source(shop, "enter.c", "int enter(int, char **);"
                  "int main(int argc, char **argv) { enter(argc, argv); }")
    program = shop.build(main, future, version=NEW_LLVM)
    run(program, "9", env={"LLVM_PROFILE_FILE": "stock/%m.profraw"})
    [stock] = [file for file in Path("stock").iterdir() if file.read_bytes()[8] == FUTURE]
    output = shop.collect(UNLINKED, program, "9", complete=False)
    assert as_text(*kept_files(output)) == as_text(stock) and "\nhit:9\n" in as_text(stock)
    assert calls(*output.path.glob("program-*.profraw"), function="main") == 1


@by_route
def test_the_users_own_merged_file_is_left_to_the_stock_runtime(shop, work, route):
    future = build(shop, route)
    output = shop.collect(route, "sh", "-ec", f"{future} 1; {future} 20", complete=False,
                          env={"LLVM_PROFILE_FILE": "own-%m.profraw"})
    [own] = work.glob("own-*.profraw")
    assert calls(own) == 21 and output.run["stock_files"] == []
    assert "LLVM_PROFILE_FILE" in output.result.stderr


def test_append_keeps_the_earlier_file_and_a_new_run_removes_both(shop, work):
    future = build(shop, UNLINKED)
    shop.collect(UNLINKED, future, "1", complete=False)
    output = shop.collect(UNLINKED, future, "20", options=["--append"], complete=False)
    assert calls(*(output.path / name for name in output.run["stock_files"])) == 21
    assert shop.collect(UNLINKED, "true").profiles == []


def test_a_refused_mode_keeps_its_profile_too(shop, work):
    program = build_known(shop, UNLINKED, "-mllvm", "-pgo-temporal-instrumentation",
                          instrument=["-fprofile-generate"])
    output = shop.collect(UNLINKED, program, "4", complete=False)
    assert "\nhit:4\n" in as_text(*kept_files(output))


def test_a_profile_that_the_ring_cannot_hold_is_a_loss_and_is_not_kept_in_part(shop, work):
    future = build(shop, UNLINKED, source(shop, "busy.c", """
        #include <string.h>
        extern char __start___llvm_prf_cnts[], __stop___llvm_prf_cnts[];
        __attribute__((constructor)) static void count_everywhere(void)
        {
            memset(__start___llvm_prf_cnts, 1, __stop___llvm_prf_cnts - __start___llvm_prf_cnts);
        }"""), shop.padding(version=NEW_LLVM), "-Wl,-u,pad")
    output = collect_with_backlog(shop, 1 << 20, "sh", "-ec", while_agent_is_stopped(f"{future} 1"),
                                  options=["--ring-size", "1M"])
    assert "stock-file-lost" in output.causes() and output.profiles == []


@pytest.mark.parametrize("route", [LINKED, UNLINKED, ORDINARY], ids=name_of)
def test_an_unknown_coverage_mapping_keeps_its_counts(shop, work, route):
    program = build_known(shop, route)
    sections = run(need("readelf"), "-SW", program).stdout
    image = bytearray(program.read_bytes())
    image[int(re.search(r"__llvm_covmap +\w+ +\w+ (\w+)", sections)[1], 16) + 12] = FUTURE
    Path("future").write_bytes(image)
    Path("future").chmod(0o755)
    output = shop.collect(route, "sh", "-ec", "./future 1; ./future 20", complete=False)
    assert calls(*output.profiles) == 21
    assert output.profiles[0].name in output.result.stderr
    assert f"coverage mapping of version {FUTURE + 1}" in run(
        PROFKEEP, "report", "out", status=125).stderr


@by_route
def test_an_unknown_gcc_keeps_libgcovs_files(shop, work, route):
    """libgcov writes only objects of its own version, so its copy of the version changes too."""
    Path("hits.c").write_text(HITS)
    run(need(GCC), "--coverage", "hits.c", *(shop.flags("--gcc") if route.linked else []),
        "-o", "future")
    true = Path("future-hits.gcno").read_bytes()[4:8]
    future = b"*19C"
    Path("future").write_bytes(Path("future").read_bytes().replace(true, future))
    output = shop.collect(route, "sh", "-ec", "./future 1; ./future 20", complete=False)
    assert "build tree" in output.result.stderr
    [file] = work.glob("*.gcda")
    assert file.read_bytes()[4:8] == future
    file.write_bytes(file.read_bytes().replace(future, true))
    assert gcov.calls(file, function="hit") == 21
