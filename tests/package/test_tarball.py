"""The tarball of `make dist` works wherever it is. tests/distros runs it on other systems."""
import re
from pathlib import Path

import pytest
from support import cases, gcov
from support.compilers import GCC, GCCS, NEW_CLANG, NEW_LLVM
from support.packaging import unpack_tarball
from support.runs import COVERAGE, Output
from support.tools import need, need_root, run


@pytest.fixture
def prefix(work):
    """The tarball, used once where it was unpacked, and then moved."""
    first = unpack_tarball(work / "first")
    run(first / "bin/profkeep", "flags", "--gcc")
    return first.rename(work / "moved")


def flags(prefix, *options):
    return run(prefix / "bin/profkeep", "flags", *options).stdout.split()


def run_killed(prefix):
    run(prefix / "bin/profkeep", "run", "--no-bpf", "--", "./cases", "killed", status=137)
    output = Output("profkeep.out")
    assert output.run["complete"]
    return output


def test_the_command_is_static(prefix):
    headers = run("readelf", "--program-headers", "--dynamic", prefix / "bin/profkeep").stdout
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers


def test_a_jvm_is_given_the_tarball_s_agent(prefix):
    need("perf")
    options = run(prefix / "bin/profkeep", "perf", "--", "printenv", "JAVA_TOOL_OPTIONS").stdout
    assert f"-agentpath:{prefix}/lib/profkeep/libprofkeep-jvm.so" in options.split()
    assert "Agent_OnLoad" in run("nm", "-D", prefix / "lib/profkeep/libprofkeep-jvm.so").stdout


@pytest.mark.parametrize("compiler, options", [
    *((gcc, "") for gcc in GCCS), ("musl-gcc", "-static"), (GCC, "-flto"),
    *((GCC, f"-fuse-ld={linker}") for linker in ("bfd", "gold", "lld"))])
@pytest.mark.parametrize("times", [1, 2])
def test_gcc_links_the_runtime(prefix, compiler, options, times):
    if compiler == "musl-gcc":
        options += f" -Wl,{gcov.glibc_calls()}"
    run(need(compiler), "--coverage", "-D_GNU_SOURCE", *options.split(), cases.SOURCE,
        *flags(prefix, "--gcc") * times, "-o", "cases")
    run_killed(prefix)
    assert gcov.calls("cases.gcda", compiler=compiler.removeprefix("musl-")) == 100


def test_the_specs_alone_say_what_they_lack(prefix):
    result = run(GCC, "--coverage", "-D_GNU_SOURCE", cases.SOURCE,
                 f"-specs={prefix}/lib/profkeep/gcc.specs", status=1)
    assert "need the option -fdebug-prefix-map=profkeep-libdir=DIR" in result.stderr


def test_clang_links_the_runtime(prefix):
    run(need(NEW_CLANG), *COVERAGE, "-D_GNU_SOURCE", cases.SOURCE, *flags(prefix), "-o", "cases")
    assert run_killed(prefix).hits(NEW_LLVM) == 100


def test_pkg_config_follows_the_move(prefix):
    words = run(need("pkg-config"), "--cflags", "--libs", "profkeep-gcc",
                env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).stdout.split()
    run(GCC, "--coverage", "-D_GNU_SOURCE", cases.SOURCE, *words, "-o", "cases")
    run_killed(prefix)
    assert gcov.calls("cases.gcda") == 100


@pytest.mark.parametrize("name", ["no-such-user", "4294967296", "+0", "--help", ""])
def test_what_getent_would_misread_is_no_user(prefix, name):
    result = run(prefix / "bin/profkeep", "run", f"--user={name}", "--", "touch", "ran",
                 status=None)
    assert f"there is no user '{name}'" in result.stderr and not Path("ran").exists()


def test_users_are_found_without_getent(prefix):
    need_root()
    Path("passwd").write_text("root:x:0:0::/root:/bin/sh\nada:x:4001:4002::/home/ada:/bin/sh\n")
    Path("group").write_text("one:x:4003:bob,ada\ntwo:x:4004:bob\n")
    result = run(need("unshare"), "--mount", "sh", "-ec", f"""
        mount --bind passwd /etc/passwd && mount --bind group /etc/group
        mount --bind /dev/null /usr/bin/getent
        {prefix}/bin/profkeep run --no-bpf --user ada -- sh -c 'id -u && id -G'""")
    assert result.stdout == "4001\n4002 4003\n"


def test_the_notice_gives_licences_and_a_way_to_relink(prefix):
    notice = (prefix / "NOTICE").read_text()
    packages = re.findall(r"apt-get source \S+=\S+ +# (\S+)", notice)
    assert {"libc6-dev", "libbpf-dev", "libelf-dev", "libdw-dev", "libcapstone-dev",
            "libiberty-dev", "uthash-dev"} < set(packages)
    for name in *packages, "profkeep", "common-licenses/LGPL-2.1", "common-licenses/LGPL-3":
        assert (prefix / "share/doc/profkeep/licences" / name).stat().st_size
    (prefix / "bin/profkeep").unlink()
    run(*re.search(r"^ +(cc .*)", notice, re.M)[1].split(), cwd=prefix)
    assert flags(prefix)


@pytest.mark.parametrize("compiler", [GCC, NEW_CLANG])
def test_cover_needs_nothing_but_the_tarball(prefix, compiler):
    assert "INTERP" not in run("readelf", "-l", prefix / "lib/profkeep/wrapper").stdout
    need(compiler)
    report = run(prefix / "bin/profkeep", "cover", "--no-bpf", "--strict", "--", "sh", "-c",
                 f"{compiler} -D_GNU_SOURCE {cases.SOURCE} -o cases && ./cases killed",
                 status=137).stdout
    assert "cases.c" in report and Output("profkeep.out").run["complete"]
