"""The same archives of the counters runtime serve programs that are linked with musl."""
import pytest
from support import gcov
from support.compilers import OLD_CLANG
from support.platforms import CASES, NAMED_SOURCE, Platform, check_named
from support.runs import COVERAGE
from support.tools import BUILD, need, run

MUSL_CLANG = ["--target=x86_64-linux-musl", "-nostdlibinc",
              "-isystem/usr/include/x86_64-linux-musl", "-B/usr/lib/x86_64-linux-musl",
              "-L/usr/lib/x86_64-linux-musl"]


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize("is_static", [True, False], ids=["static", "dynamic"])
def test_cases(shop, work, toolchain, is_static):
    compiler = [need("musl-gcc"), "--coverage", gcov.glibc_calls(), *gcov.link_flags()]
    if toolchain == "clang":
        compiler = [need(OLD_CLANG), *MUSL_CLANG, *COVERAGE, gcov.glibc_calls(), *shop.flags()]
    platform = Platform(shop, f"musl-{toolchain}-{is_static}", compiler + ["-static"] * is_static)
    assert b"GLIBC_" not in platform.program.read_bytes()
    for case in CASES:
        if not (is_static and case.name == "unloads"):
            platform.check(case)


def test_named_counters(shop, work):
    run(need("musl-gcc"), "-static", f"-I{BUILD}/include", NAMED_SOURCE,
        BUILD / "lib/libprofkeep.a", "-o", "named")
    check_named(shop, "./named")
