"""The README's commands and the tarball, on Debian's suites in fresh chroots.

The tests of a suite share its chroot, and run in the order of this file, since each installs more.
The chroot stays afterwards, with all that was printed in its file /log.
"""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import cases
from support.packaging import check_demo, copy_checkout, git, unpack_tarball
from support.runs import Output
from support.tools import BUILD, need, need_root, run

pytestmark = pytest.mark.timeout(3600)

HERE = Path(__file__).parent
SUITES = {"11": "bullseye", "12": "bookworm", "13": "trixie", "unstable": "sid"}
CHOSEN = os.environ.get("DISTROS", " ".join(SUITES)).split()
# Its compilers and libbpf are too old to build profkeep, so it needs the tarball.
OLD = "11"


class Chroot:
    def __init__(self, name):
        if name not in SUITES:
            pytest.fail(f"DISTROS has '{name}', which is none of: {' '.join(SUITES)}")
        need_root()
        need("debootstrap")
        self.name = name
        self.root = BUILD / "chroots" / name
        run(HERE / "create", SUITES[name], self.root)
        # One test builds the released runtime from the history.
        git("clone", "--no-checkout", "--no-hardlinks", ".", self.root / "profkeep")
        copy_checkout(self.root / "profkeep")

    def shell(self, script, status=0):
        """Runs a script in the checkout's copy, and returns all that it printed."""
        with open(self.root / "log", "a+", errors="replace") as log:
            start = log.tell()
            result = subprocess.run(
                [HERE / "enter", self.root, "bash", "-euc", f"cd /profkeep\n{script}"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, "CI": "true"})
            log.seek(start)
            text = log.read()
        assert result.returncode == status, f"{script}\n{text[-8000:]}"
        return text

    def install(self, packages):
        self.shell("apt-get update && DEBIAN_FRONTEND=noninteractive "
                   f"apt-get install -y --no-install-recommends {packages}")


@pytest.fixture(scope="module")
def chroot():
    """Gives the chroot of a suite, which is made at its first use."""
    made = {}

    def get(name):
        if name not in made:
            made[name] = Chroot(name)
        return made[name]
    return get


def suites(is_wanted):
    """Runs a test on each chosen suite that it is meant for. With none, it is left out."""
    names = [name for name in CHOSEN if is_wanted(name)]
    return pytest.mark.parametrize("name", names) if names else lambda test: None


def compiler_warnings(text):
    return re.findall(r"^\S+:\d+:\d+: warning: .*", text, re.M)


@suites(lambda name: name != OLD)
def test_demo(chroot, name):
    system = chroot(name)
    text = system.shell("make setup demo")
    check_demo(text, system.root / "profkeep/build/demo", "kernel")
    assert not compiler_warnings(text) and "going on without" not in text
    packages = system.shell("dpkg-query -W -f '${Package}\\n'")
    assert not re.search("chromium|firefox|qemu|rustc|pytest", packages)
    assert len(set(re.findall(r"^(?:clang-|llvm-|libllvm)(\d+)$", packages, re.M))) == 1


@suites(lambda name: name != OLD)
def test_whole_suite(chroot, name):
    text = chroot(name).shell("make setup test")
    assert re.search(r"^\d+ passed", text, re.M)
    assert not compiler_warnings(text) and "going on without" not in text


@suites(lambda name: name == OLD)
def test_make_names_what_is_too_old(chroot, name):
    system = chroot(name)
    system.install("gcc libc6-dev pkgconf clang-13 bpftool libbpf-dev")
    text = system.shell("make --keep-going BPF_CLANG=clang-13", status=2)
    for complaint in ("GCC 11 or later, and found 10", "clang 14 or later, and found 13",
                      "libbpf 1.1 or later, and found 0.3", "bpftool 7.1 or later, and found 5.10",
                      "the development files of json-c", "the header uthash.h"):
        assert f"profkeep needs {complaint}" in text
    assert not list((system.root / "profkeep/build").rglob("*.o"))


@pytest.fixture
def tarball(chroot, name):
    """A chroot with the tarball in /opt/profkeep, a clang that it supports, and an empty /try."""
    system = chroot(name)
    if not (system.root / "opt/profkeep").exists():
        unpack_tarball(system.root / "unpacked").rename(system.root / "opt/profkeep")
        # Before anything is installed for it.
        system.shell("/opt/profkeep/bin/profkeep doctor")
        system.install("gcc libc6-dev sudo libnss-extrausers " + (
            "clang-16 llvm-16 libclang-rt-16-dev" if name == OLD else "clang llvm libclang-rt-dev"))
    shutil.rmtree(system.root / "try", ignore_errors=True)
    system.shell("mkdir -m 777 /try")
    return system


IN_TRY = "cd /try && PATH=/opt/profkeep/bin:$PATH\n"


@suites(lambda name: True)
@pytest.mark.parametrize("route", ["kernel", "region"])
def test_tarball_runs_the_demo(tarball, route):
    lower = "setpriv --reuid=65534 --regid=65534 --clear-groups" if route == "region" else ""
    text = tarball.shell(f"""{IN_TRY}
        {lower} /opt/profkeep/share/profkeep/demo/run profkeep .
        profkeep report --html pages""")
    check_demo(text, tarball.root / "try", route)
    assert (tarball.root / "try/pages/index.html").exists()


@suites(lambda name: name != OLD)
@pytest.mark.parametrize("flags", ["", "$(profkeep flags --gcc)"], ids=["unlinked", "linked"])
def test_tarball_collects_from_gcc(tarball, flags):
    shutil.copytree(cases.SOURCE.parent, tarball.root / "try/source")
    text = tarball.shell(f"""{IN_TRY}
        gcc --coverage -D_GNU_SOURCE source/cases.c {flags} -o cases
        profkeep run -- ./cases killed || test $? = 137
        gcov --branch-probabilities --stdout cases.gcda""")
    assert "function hit called 100 " in text
    [module] = Output(tarball.root / "try/profkeep.out").run["modules"]
    assert module["routes"] == ["region" if flags else "kernel"]


@suites(lambda name: True)
def test_tarball_has_archives_for_this_glibc(tarball):
    """Every object of every archive, and the JVM agent, finds what it uses of libc."""
    tarball.shell(f"""{IN_TRY}
        for archive in /opt/profkeep/lib/*.a; do
            gcc -shared -pthread -Wl,--whole-archive $archive -Wl,--no-whole-archive -o whole.so
            ldd -r whole.so >>undefined
        done
        LD_PRELOAD=libpthread.so.0 ldd -r /opt/profkeep/lib/profkeep/libprofkeep-jvm.so >>undefined
        nm -D --undefined-only whole.so | grep -q GLIBC""")
    names = re.findall(r"undefined symbol: (\w+)", (tarball.root / "try/undefined").read_text())
    assert [name for name in names if not re.match("__real_|__gcov|__llvm|profkeep_", name)] == []


@suites(lambda name: True)
@pytest.mark.parametrize("command", [
    "profkeep run --user ada", "profkeep run --user 4001",
    "sudo -u ada sudo /opt/profkeep/bin/profkeep run"], ids=["name", "number", "sudo"])
def test_tarball_finds_a_user_of_a_glibc_plug_in(tarball, command):
    """The account is not in /etc/passwd, as with LDAP."""
    text = tarball.shell(f"""{IN_TRY}
        echo 'ada:*:4001:4002::/home/ada:/bin/sh' >/var/lib/extrausers/passwd
        echo 'team:x:4003:ada' >/var/lib/extrausers/group
        sed -i -E 's/^(passwd|group):.*/\\1: files extrausers/' /etc/nsswitch.conf
        echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada
        {command} -- id""")
    assert "uid=4001(ada) gid=4002 groups=4002,4003(team)" in text
    output = Output(tarball.root / "try/profkeep.out")
    assert output.run["complete"] and len(output.processes) == 1
    assert output.path.stat().st_uid == 4001
