"""The installed systemd unit, under a real systemd that has namespaces and units of its own."""
import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import gcov
from support.cgroups import own_cgroup
from support.runs import TREE, Output
from support.tools import BUILD, NOBODY, PROFKEEP, ROOT, need, run

# The root file system is read-only but for the test's folder, and the machine's units are hidden.
BOOT = """
    mount --bind . . && cd "$PWD"
    mount -o remount,bind,ro /
    mount -t tmpfs tmpfs /run
    mount --bind state /var/lib
    mount --bind units /etc/systemd/system
    mount -t tmpfs -o mode=755 tmpfs /dev
    mknod -m 666 /dev/null c 1 3 && mknod -m 666 /dev/urandom c 1 9 && : > /dev/console
    : > no-options && mount --bind no-options /proc/cmdline
    mount --bind -o ro /proc/sys /proc/sys
    mount -t sysfs -o ro sysfs /sys
    mount -t tracefs tracefs /sys/kernel/tracing
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    exec env -i container=test SYSTEMD_UNIT_PATH="/etc/systemd/system:$PWD/usr/lib/systemd/system" \
        SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none \
        /lib/systemd/systemd --unit=basic.target
"""


@pytest.fixture
def unit(work):
    run("make", "-C", ROOT, f"BUILD={BUILD}", "install-unit", f"PREFIX={work}/usr")
    Path("usr/bin").mkdir()
    shutil.copy(PROFKEEP, "usr/bin")
    return work / "usr/lib/systemd/system/profkeep-agent@.service"


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


@contextlib.contextmanager
def boot():
    """Gives a function that runs a command beside that systemd."""
    need("systemctl")
    Path("state").mkdir()
    for name in "sysinit", "basic", "shutdown":
        Path(f"units/{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    with own_cgroup() as cgroup:
        outside = subprocess.Popen([
            "unshare", "--mount", "--pid", "--net", "--ipc", "--uts", "--kill-child",
            "--mount-proc", "sh", "-ec",
            'echo 0 > "$0/cgroup.procs"; exec unshare --cgroup sh -ec "$1"', cgroup, BOOT])
        pid = None

        def inside(*command, **options):
            return run("nsenter", f"--target={pid}", "--all", f"--wdns={os.getcwd()}", *command,
                       **options)

        def has_booted():
            nonlocal pid
            assert outside.poll() is None
            pid = run("pgrep", "-P", outside.pid, status=None).stdout.strip()
            return pid and Path(f"/proc/{pid}/comm").read_text() == "systemd\n" and inside(
                "systemctl", "is-active", "basic.target", status=None).returncode == 0

        try:
            wait_until(has_booted)
            yield inside
        finally:
            os.kill(int(pid or outside.pid), signal.SIGKILL)
            outside.wait()


def test_systemd_accepts_the_unit(unit):
    instance = unit.with_name("profkeep-agent@app.service")
    assert not run(need("systemd-analyze"), "verify", "--man=no", instance).stderr


@pytest.mark.parametrize("owner", [0, NOBODY])
def test_the_agent_is_around_each_run_of_the_service(unit, work, owner):
    """The service is another user's, in a closed directory. Its first process is killed at once."""
    home = work / "home"
    home.mkdir(mode=0o700)
    run(need("gcc"), "-D_GNU_SOURCE", "--coverage", TREE / "worker.c", "-o", "server", cwd=home)
    os.mkfifo(home / "requests")
    run("chown", "-R", f"{NOBODY}:{NOBODY}", home)
    Path("units").mkdir()
    Path("units/app.service").write_text(f"""
        [Service]
        User={NOBODY}
        WorkingDirectory={home}
        ExecStartPre=-{home}/server count_and_die 100
        ExecStartPre={home}/server count 10
        ExecStart=sh -c 'exec ./server serve <> requests >> answers'
        ExecStartPost=sh -c 'echo 1 > requests'
        """)
    output = work / "state/profkeep/app"
    if owner:
        output = home / "cov"
        Path("units/profkeep-agent@app.service.d").mkdir()
        Path("units/profkeep-agent@app.service.d/user.conf").write_text(f"""
            [Service]
            Environment="OPTIONS=--user {owner} -o {output}"
            CapabilityBoundingSet=CAP_SETUID CAP_SETGID CAP_DAC_READ_SEARCH
            """)

    def wait_for_answers(count):
        answers = home / "answers"
        wait_until(lambda: answers.exists() and len(answers.read_text().splitlines()) == count)

    def hits():
        [path] = home.glob("*.gcda")
        assert path.stat().st_uid == NOBODY
        return gcov.calls(path)

    with boot() as inside:
        inside("systemctl", "enable", "profkeep-agent@app")
        inside("systemctl", "start", "app")
        wait_for_answers(1)
        inside(work / "usr/bin/profkeep", "snapshot", output if owner else "/var/lib/profkeep/app")
        assert Output(output).run["losses"] == []
        assert "FNDA:111,hit\n" in run(PROFKEEP, "report", output, "--lcov", "-").stdout
        inside("systemctl", "restart", "app")
        wait_for_answers(2)
        inside("systemctl", "stop", "app")
        wait_until(lambda: inside("systemctl", "is-active", "profkeep-agent@app",
                                  status=None).stdout != "deactivating\n")
        assert inside("systemctl", "show", "-p", "ActiveState", "--value",
                      "profkeep-agent@app").stdout == "inactive\n"
    assert (output / "run.json").stat().st_uid == owner
    facts = Output(output).run
    assert (facts["complete"], facts["runs"], facts["running"], hits()) == (True, 2, [], 222)


def test_a_running_service_whose_files_were_removed(unit, shop, work):
    """As after an upgrade. The agent is started late, by hand."""
    shutil.copy(shop.build(TREE / "worker.c"), "server")
    shutil.copy(shop.library(), "library.so")
    os.mkfifo("requests")
    Path("requests").chmod(0o666)
    Path("units").mkdir()
    Path("units/app.service").write_text(f"""
        [Service]
        User={NOBODY}
        WorkingDirectory={work}
        ExecStart=sh -c 'LD_PRELOAD=./library.so exec ./server serve <> requests > answers'
        ExecStartPost=sh -c 'echo 5 > requests'
        """)
    with boot() as inside:
        inside("systemctl", "start", "app")
        wait_until(lambda: Path("answers").exists() and Path("answers").read_text())
        Path("server").unlink()
        Path("library.so").unlink()
        inside("systemctl", "start", "profkeep-agent@app")
        inside("systemctl", "stop", "app", "profkeep-agent@app")
    output = Output("state/profkeep/app")
    assert (output.run["complete"], output.hits(), len(output.run["modules"])) == (True, 5, 2)
