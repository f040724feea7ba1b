"""What is installed works by itself, with the checkout gone."""
import os
import re
import shutil
from pathlib import Path

import pytest
from support import cases, gcov
from support.compilers import GCC, OLD_CLANG
from support.packaging import check_demo, copy_checkout
from support.runs import AS_NOBODY, COVERAGE, Output
from support.tools import BUILD, PROFKEEP, ROOT, need, need_root, run

pytestmark = pytest.mark.timeout(900)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or path.is_file()}


@pytest.fixture
def package():
    version = run(PROFKEEP, "--version").stdout.split()[1]
    [path] = BUILD.glob(f"profkeep_{version}_*.deb")
    return path


def test_package_needs_only_libraries(package):
    needed = re.findall(r"(?:^|, )([\w.+-]+)", run("dpkg-deb", "-f", package, "Depends").stdout)
    assert "libbpf1" in needed
    assert "/usr/lib/profkeep/libprofkeep-jvm.so" in run("dpkg-deb", "-c", package).stdout
    assert all(re.fullmatch(r"lib(?!clang|llvm).*|zlib1g", name) for name in needed), needed
    for line in run("dpkg-deb", "-c", package).stdout.splitlines():
        assert re.match(r"(drwxr-xr-x|-rw-r--r--|-rwxr-xr-x|lrwxrwxrwx) root/root ", line), line


def test_installed_package(package, work):
    """dpkg installs into overlays that only this test sees, where the checkout is hidden."""
    need_root()
    shutil.copy(package, "profkeep.deb")
    shutil.copytree(cases.SOURCE.parent, "source")
    run(need("unshare"), "--mount", "bash", "-euc", f"""
        mkdir layers && mount -t tmpfs tmpfs layers
        for top in usr etc var; do
            mkdir layers/$top layers/$top.work
            mount -t overlay overlay /$top \
                -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work
        done
        mount -t tmpfs tmpfs {BUILD} && mount -t tmpfs tmpfs {ROOT}
        rm -f /usr/sbin/bpftool /var/lib/man-db/auto-update
        dpkg --install profkeep.deb
        dpkg --verify profkeep
        /usr/share/profkeep/demo/run profkeep as-root > as-root.txt
        {" ".join(AS_NOBODY)} /usr/share/profkeep/demo/run profkeep as-user > as-user.txt

        musl-gcc -D_GNU_SOURCE -c source/cases.c $(profkeep flags --gcc)
        gcc -D_GNU_SOURCE --coverage source/cases.c $(profkeep flags --gcc) -o cases
        profkeep run --no-bpf --strict -- ./cases quick_exit_call
        echo '#include <profkeep/counters.h>
              int main(void) {{ uint64_t *n; return profkeep_counter("n", &n); }}' > named.c
        gcc named.c $(pkg-config --cflags --libs profkeep) -o named && ./named
        mkdir covered && cp source/c*.[ch] covered && (cd covered &&
            profkeep cover --no-bpf --strict -- sh -c "cc -D_GNU_SOURCE cases.c" | grep cases.c)
        man -w profkeep-run libprofkeep

        dpkg --purge profkeep
        test -z "$(find layers/usr -name '*profkeep*')"
        """, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    check_demo(Path("as-root.txt").read_text(), work / "as-root", "kernel")
    check_demo(Path("as-user.txt").read_text(), work / "as-user", "region")
    assert gcov.calls("cases.gcda") == 100


def test_install_outlives_the_clone(work):
    prefix = work / "prefix"
    copy_checkout(work / "clone")
    run("make", "-C", "clone", f"-j{os.cpu_count()}", "CFLAGS=-O0", "install", f"PREFIX={prefix}")
    shutil.rmtree("clone")
    assert {"share/man/man1/profkeep-run.1", "share/zsh/site-functions/_profkeep",
            "share/bash-completion/completions/profkeep"} < files_under(prefix)

    profkeep = prefix / "bin/profkeep"
    lower = AS_NOBODY * (os.geteuid() == 0)
    check_demo(run(*lower, prefix / "share/profkeep/demo/run", profkeep, "demo").stdout,
               work / "demo", "region")
    for compiler, options, name in (([GCC, "--coverage"], ["--gcc"], "profkeep-gcc"),
                                    ([OLD_CLANG, *COVERAGE], [], "profkeep-llvm")):
        flags = run(profkeep, "flags", *options).stdout.split()
        assert set(flags) == set(run("pkg-config", "--cflags", "--libs", name, env={
            "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).stdout.split())
        run(*compiler, "-D_GNU_SOURCE", cases.SOURCE, *flags, "-o", "cases")
        run(profkeep, "run", "--no-bpf", "--", "./cases", "killed", status=137)
        assert (gcov.calls("cases.gcda") if options else Output("profkeep.out").hits()) == 100

    (prefix / "lib/libother.so").touch()
    copy_checkout(work / "clone")
    run("make", "-C", "clone", "uninstall", f"PREFIX={prefix}")
    assert files_under(prefix) == {"lib/libother.so"}
