"""The LLVM toolchain code alone: programs dump their memory, and LLVM's tools read the result."""
import json
import re
from pathlib import Path

import pytest

from support.compilers import CLANG, LLVM, NEW_LLVM, OLD_LLVM, raw_version
from support.llvm_oracle import rustc_reader
from support.tools import BUILD, PROGRAMS, need, run

SOURCES = PROGRAMS / "llvm"
COVERAGE = "-fprofile-instr-generate -fcoverage-mapping"
IR = "-O1 -fprofile-generate"
SINGLE_BYTE = f"{COVERAGE} -mllvm -enable-single-byte-coverage"


def build(version, flags, source="features.c", output="program"):
    clang = need(f"clang-{version}")
    width = [flag for flag in flags.split() if flag == "-m32"]
    run(clang, *width, "-fPIC", "-c", SOURCES / "dump.c")
    run(clang, *flags.split(), "-Wl,--build-id", SOURCES / source, "dump.o", "-o", output)


def execute(program="./program", profile="stock.profraw"):
    run(program, env={"LLVM_PROFILE_FILE": profile})


def replay(mode="mend", module="program", status=0):
    pids = [path.stem for path in Path().glob("*.now")]
    return run(BUILD / "asan" / "llvm-replay", module, mode, *pids, status=status)


def entry():
    return json.loads(Path("entry.json").read_text())


def as_text(version, *profiles):
    return run(need(f"llvm-profdata-{version}"), "merge", "--text", *profiles, "-o", "-").stdout


def assert_equals_stock(version):
    assert as_text(version, "out.profraw") == as_text(version, "stock.profraw")
    ours, stock = (run(f"llvm-profdata-{version}", "show", "--binary-ids", name).stdout
                   for name in ("out.profraw", "stock.profraw"))
    assert ours == stock and re.search("[0-9a-f]{16}", ours)


@pytest.mark.parametrize("version, flags, kind", [
    (OLD_LLVM, COVERAGE, "coverage"),
    (OLD_LLVM, f"{COVERAGE} -m32 -s", "coverage"),
    (OLD_LLVM, f"{IR} -s", "ir"),
    (OLD_LLVM, f"{IR} -m32 -s", "ir"),
    (OLD_LLVM, "-fprofile-instr-generate -mllvm -enable-value-profiling -fuse-ld=gold",
     "front-end"),
    (LLVM, f"{COVERAGE} -fcoverage-mcdc -static -s", "coverage"),
    (LLVM, f"{COVERAGE} -fcoverage-mcdc -m32 -s", "coverage"),
    (LLVM, f"{IR} -fuse-ld=lld -flto=thin -Wl,--gc-sections", "ir"),
    (LLVM, f"{IR} -fuse-ld=mold -no-pie -s", "ir"),
    (LLVM, f"{SINGLE_BYTE} -s", "coverage"),
    (NEW_LLVM, f"{COVERAGE} -fcoverage-mcdc -fuse-ld=lld", "coverage"),
    (NEW_LLVM, f"{SINGLE_BYTE} -m32 -s", "coverage"),
    (NEW_LLVM, f"{IR} -m32 -s", "ir"),
    (NEW_LLVM, f"{IR} -fuse-ld=gold", "ir"),
    (NEW_LLVM, f"{IR} -static-pie -fuse-ld=lld -Wl,-z,pack-relative-relocs -s", "ir"),
    (NEW_LLVM, f"{IR} -mllvm -pgo-function-entry-coverage", "ir"),
    (NEW_LLVM, f"{IR} -mllvm -pgo-block-coverage -s", "ir"),
    (NEW_LLVM, "-O2 -fcs-profile-generate", "ir"),
])
def test_a_clean_exit_gives_the_stock_profile(work, version, flags, kind):
    build(version, flags)
    execute()
    assert replay().stdout == ""
    assert_equals_stock(version)
    assert entry() == {"files": ["out.profraw"], "mended": [], "mended_count": 0, "kind": kind,
                       "raw_version": raw_version(version), "clang_major": version}


@pytest.mark.parametrize("version", [OLD_LLVM, NEW_LLVM])
def test_a_stripped_library(work, version):
    build(version, f"{IR} -DLIBRARY -shared -fPIC -s", output="library.so")
    Path("main.c").write_text("int features(int); int main(void) { return features(40); }")
    run(need("gcc"), "main.c", "./library.so", "-o", "program")
    execute()
    replay(module="library.so")
    assert_equals_stock(version)


def test_vtables(work):
    build(NEW_LLVM, f"{IR} -fno-rtti -mllvm -enable-vtable-value-profiling", "virtual.cc")
    execute()
    replay()
    shown = run(f"llvm-profdata-{NEW_LLVM}", "show", "--all-functions", "--show-vtables",
                "out.profraw")
    assert re.search(r"_ZTV6Square, +20 ", shown.stdout)
    assert_equals_stock(NEW_LLVM)


def test_rustc(work):
    Path("main.rs").write_text("fn main() { for i in 0..9 { if i % 2 == 0 { print!(\"\") } } }")
    run(need("gcc"), "-fPIC", "-c", SOURCES / "dump.c")
    run(need("rustc"), "-Cinstrument-coverage", "-Cstrip=symbols", "-Clink-arg=dump.o",
        "-Clink-arg=-lc", "-Clink-arg=-Wl,--build-id", "main.rs", "-o", "program")
    execute()
    replay()
    assert_equals_stock(rustc_reader())


@pytest.mark.parametrize("flags", [IR, f"{COVERAGE} -fcoverage-mcdc", SINGLE_BYTE])
def test_processes_and_appended_runs_add_up(work, flags):
    build(NEW_LLVM, flags)
    for _ in range(2):
        execute()
    replay()
    replay("append")
    stock = as_text(NEW_LLVM, *["stock.profraw"] * (1 if flags == SINGLE_BYTE else 4))
    # Values of equal count come in no set order.
    assert sorted(as_text(NEW_LLVM, "out.profraw").splitlines()) == sorted(stock.splitlines())


def test_append_refuses_a_profile_that_is_cut_short_or_of_another_build(work):
    build(LLVM, IR)
    replay()
    whole = Path("out.profraw").read_bytes()
    Path("out.profraw").write_bytes(whole[:-8])
    assert "out.profraw" in replay("append", status=1).stderr
    Path("out.profraw").write_bytes(whole)
    build(LLVM, COVERAGE)
    assert "is not a profile of program" in replay("append", status=1).stderr


def line_counts(version):
    run(f"llvm-profdata-{version}", "merge", "out.profraw", "-o", "out.profdata")
    lcov = run(need(f"llvm-cov-{version}"), "export", "--format=lcov", "program",
               "--instr-profile=out.profdata").stdout
    branches = [int(count) for count in re.findall(r"^BRDA:.*,(\d+)$", lcov, re.M)]
    return {int(n): int(count) for n, count in re.findall(r"^DA:(\d+),(\d+)", lcov, re.M)}, branches


def test_nothing_is_mended_without_a_stack(work):
    build(LLVM, COVERAGE, "forks.c")
    execute(profile="/dev/null")
    replay()
    mended = Path("out.profraw").read_bytes()
    assert max(line_counts(LLVM)[1]) > 2**31 and entry()["mended"] == []
    replay("raw")
    assert Path("out.profraw").read_bytes() == mended


@pytest.mark.parametrize("version, flags, cause", [
    (OLD_LLVM, f"{IR} -g -mllvm -debug-info-correlate -mllvm -disable-vp", "correlation"),
    (NEW_LLVM, f"{COVERAGE} -mllvm -profile-correlate=binary", "correlation"),
    (NEW_LLVM, f"{IR} -mllvm -pgo-temporal-instrumentation", "temporal profiling"),
])
def test_unsupported_modes_are_refused_by_name(work, version, flags, cause):
    build(version, flags)
    assert re.search(f"not supported: program .*{cause}", replay(status=1).stderr)


def test_an_unknown_version_is_refused(work):
    Path("version.c").write_text("long long __llvm_profile_raw_version = 99;")
    run(need("gcc"), "-c", "version.c")
    build(NEW_LLVM, f"{COVERAGE} version.o")
    assert "program has raw profile version 99" in replay(status=1).stderr


def test_an_ambiguous_stripped_file_is_refused(work):
    build(LLVM, f"{COVERAGE} -m32 -s")
    run(need("strip"), "--remove-section=.comment", "program")
    assert "raw profile version cannot be told" in replay(status=1).stderr


@pytest.mark.parametrize("flags, kind", [(COVERAGE, "coverage"), (IR, "ir")])
def test_a_stripped_arm64_module(work, flags, kind):
    Path("code.c").write_text("int f(int (*g)(int), int x) { return x ? g(x) : 2; }\n"
                              "extern long __llvm_profile_raw_version __attribute__((weak));\n"
                              "long *version(void) { return &__llvm_profile_raw_version; }")
    run(need(CLANG), "--target=aarch64-linux-gnu", *flags.split(), "-fPIC", "-c", "code.c")
    run(need(f"ld.lld-{LLVM}"), "-shared", "-s", "code.o", "-o", "program")
    replay()
    assert (entry()["kind"], entry()["raw_version"]) == (kind, raw_version(LLVM))
    assert "\nf\n" in "\n" + as_text(LLVM, "out.profraw")


def test_padding_alone_is_no_instrumentation(work):
    Path("pad.s").write_text('.section __llvm_prf_cnts,"aw"\n.balign 4096\n.zero 4096\n'
                             '.section .note.GNU-stack,""\n')
    build(LLVM, "pad.s")
    replay(status=3)


@pytest.mark.parametrize("flags, profile, findings", [
    (f"{COVERAGE} -fprofile-continuous", "%cstock.profraw", "continuous-mode\n"),
    (f"{COVERAGE} -fprofile-continuous -s", "%cstock.profraw", "counted-nothing\n"),
    (f"{COVERAGE} -mllvm -runtime-counter-relocation", "stock.profraw", ""),
    (f"{IR} -mllvm -vp-static-alloc=false", "stock.profraw", "values-on-heap\n"),
])
def test_counts_out_of_reach_are_a_loss(work, flags, profile, findings):
    build(NEW_LLVM, flags)
    execute(profile=profile)
    assert replay().stdout == findings
