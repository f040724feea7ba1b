"""The runtimes' settings keep the user's own, harm no program, and leave no files."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.attaching import ask, attached, running
from support.jit import generated_samples, record
from support.runs import AS_NOBODY
from support.runtimes import SPIN, from_conda, litter, summary
from support.sudo import every_sudo
from support.tools import NOBODY, PROFKEEP, need, need_root, run
from support.workbench import only_in_full

pytestmark = pytest.mark.usefixtures("work")
ENV = ["env", "-0"]


def changes(*command, env=None, options=()):
    """The variables that the command gets from profkeep. It must print them with `env -0`."""
    def parse(result):
        return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])

    env = {"HOME": str(Path.cwd()), **(env or {})}
    before, after = parse(run(*ENV, env=env)), parse(record(*command, env=env, options=options))
    return {name: value for name, value in after.items()
            if before.get(name) != value and name not in ("PWD", "SHLVL", "_", "OLDPWD")}


def test_what_is_set_once_and_only_once():
    added = changes(*ENV)
    assert "-agentpath:" in added["JAVA_TOOL_OPTIONS"]
    release = run(need("erl"), "-noshell", "-eval",
                  "io:put_chars(erlang:system_info(otp_release)), halt().").stdout
    assert added == {
        "NODE_OPTIONS": "--perf-basic-prof --perf-prof", "PYTHONPERFSUPPORT": "1",
        "DOTNET_PerfMapEnabled": "1", "DOTNET_PerfMapStubGranularity": "2",
        "ENABLE_JITPROFILING": "1", "ENABLE_GDBLISTENER": "1",
        f"ERL_OTP{release}_FLAGS": "+JPperf true", "MONO_ENV_OPTIONS": "--jitmap",
        "PROFKEEP_JIT": "dump,", "JAVA_TOOL_OPTIONS": added["JAVA_TOOL_OPTIONS"]}
    assert changes(PROFKEEP, "perf", "-o", "inner.data", "--", *ENV) == added
    assert changes(*ENV, options=["--keep-env"]) == {}


def test_the_users_settings_are_kept():
    added = changes(*ENV, options=["-g"], env={
        "NODE_OPTIONS": "--max-old-space-size=99 --no-perf_prof", "PYTHONPERFSUPPORT": "0",
        "COMPlus_PerfMapEnabled": "0", "ENABLE_JITPROFILING": "0", "ENABLE_GDBLISTENER": "",
        "ERL_AFLAGS": "+JPperf false", "MONO_ENV_OPTIONS": "--debug", "MONO_DEBUG": "casts",
        "PROFKEEP_JIT": "gdb", "JAVA_TOOL_OPTIONS": "-XX:-PreserveFramePointer"})
    assert added.pop("JAVA_TOOL_OPTIONS").endswith(" -XX:-PreserveFramePointer")
    assert added == {
        "NODE_OPTIONS": "--max-old-space-size=99 --no-perf_prof "
                        "--interpreted-frames-native-stack --perf-basic-prof",
        "MONO_ENV_OPTIONS": "--debug --jitmap", "MONO_DEBUG": "casts,disable_omit_fp",
        "PROFKEEP_JIT": "dump,gdb"}


@every_sudo
def test_the_settings_from_before_sudo_are_kept(sudo):
    result = run(*sudo.shell(
        "HOME=$PWD NODE_OPTIONS=--no-warnings PYTHONPERFSUPPORT=0 sudo profkeep "
        "perf --user $(id -u) -- printenv NODE_OPTIONS PYTHONPERFSUPPORT; true"))
    # The flag for the map depends on what old maps this machine's /tmp has.
    words = result.stdout.replace("--perf-basic-prof", "").split()
    assert words == ["--no-warnings", "--perf-prof", "0"]


def test_no_flag_for_a_version_that_would_refuse_it():
    """Installations that are read, but never run: a node 8, and an Erlang without the JIT."""
    for name, text in {"bin/node": "", "bin/erl": "", "erts-13.2/bin/beam.smp": "no JIT",
                       "include/node/node_version.h": "#define NODE_MAJOR_VERSION 8\n"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    added = changes(*ENV, env={"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}"})
    assert [name for name in added if name.startswith(("NODE", "ERL"))] == []


@pytest.mark.parametrize("package, script", [
    (None, "/usr/bin/python3 -c 'print(1)'"),
    *only_in_full("nodejs=8", "node -p 1"), *only_in_full("nodejs=10", "node -p 1"),
    *only_in_full("erlang=23", "erl -noshell -eval 'erlang:display(1), halt().'")])
def test_old_versions_run_as_before(work, package, script):
    path = os.environ["PATH"]
    if package:
        path = f"{from_conda(work, package)}:{path}"
    result = record("sh", "-c", script, options=["-g"], env={"PATH": path})
    assert result.stdout.split() == ["1"] and litter(0) == []


@pytest.mark.parametrize("mode, options, start", [
    (0o755, ["--user", NOBODY], []), (0o755, [], AS_NOBODY),
    (0o777, ["--user", NOBODY], ["sh", "-c", 'cd /usr; "$@"', "sh"])], ids=["here", "user", "cd"])
def test_node_in_a_directory_that_it_cannot_write(work, mode, options, start):
    """V8 would print its log, or abort."""
    need_root()
    work.chmod(mode)
    result = record(*start, need("node"), "-e", "console.log(process.pid)", options=options)
    assert litter(int(result.stdout)) == []


@pytest.mark.parametrize("mount", ["-t tmpfs -o noexec none here", "--bind -o ro /tmp /tmp"],
                         ids=["noexec", "read-only-tmp"])
def test_node_on_restricted_mounts(work, mount):
    need_root()
    Path("here").mkdir()
    script = (f"mount {mount} && mount -t tmpfs none /mnt && cd {work}/here && "
              f"{'' if 'noexec' in mount else 'cd /mnt && '}"
              f"{PROFKEEP} perf -F 1999 -o /mnt/perf.data -- node {SPIN}/spin.js && "
              "ls | grep -v ^perf.data; true")
    result = run("unshare", "--mount", "sh", "-c", script)
    assert litter(int(result.stdout)) == [] and summary(result.stderr).names >= 99
    assert ("writable and not noexec" in result.stderr) == ("noexec" in mount)


def test_erlang_has_names_with_anothers_map_in_the_way():
    """The pid namespace makes the next pids known, and the private /tmp spares other tests."""
    need_root()
    run(need("erlc"), SPIN / "spin.erl")
    script = (f"mount -t tmpfs none /mnt && cp {PROFKEEP} spin.beam /mnt && cd /mnt && "
              "mount -t tmpfs none /tmp && touch /tmp/perf-200.map && HOME=/mnt "
              f"./profkeep perf -F 1999 --user {NOBODY} -- erl -noshell -s spin main spin && "
              "ls /tmp")
    result = run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert result.stdout.split()[1:] == ["perf-200.map"]
    assert summary(result.stderr).names >= 99


def test_a_snapshot_still_loads():
    Path("start.js").write_text("globalThis.kept = 7")
    run(need("node"), "--snapshot-blob", "start.blob", "--build-snapshot", "start.js")
    Path("main.js").write_text("console.log(kept)")
    assert record("node", "--snapshot-blob", "start.blob", "main.js").stdout == "7\n"


def test_node_finds_its_directory_clean_while_it_runs():
    Path("package").mkdir()
    script = ("const timer = setInterval(() => fs.readdirSync('.').length || "
              "(console.log('clean'), clearInterval(timer)), 1)")
    result = record("timeout", "60", "env", "-C", "package", need("node"), "-e", script)
    assert result.stdout == "clean\n"


def test_files_that_the_user_asked_for_or_had_stay():
    old = Path("isolate-0x1-v8.log")
    old.write_text("v8-version,6\n")
    # The flags are in a script, where profkeep's own command line does not show them.
    Path("run.sh").write_text(f"node --prof --perf-basic-prof {SPIN}/spin.js")
    pid = int(record("sh", "run.sh").stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()
    log, = Path().glob(f"isolate-*-{pid}-v8.log")
    assert "tick," in log.read_text() and old.exists()

    result = record("node", "-e", "console.log(process.pid)",
                    env={"NODE_OPTIONS": "--perf-basic-prof"})
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()


NODE = f"node {SPIN}/spin.js"
ERLANG = "-noshell -eval 'io:put_chars(os:getpid()), timer:sleep(300), halt().'"


@pytest.mark.parametrize("script, stays", [
    (f"NODE_OPTIONS=--perf-basic-prof {NODE}", True),
    (f'NODE_OPTIONS="$NODE_OPTIONS --perf-basic-prof" {NODE}', True),
    (f'NODE_OPTIONS="--no-warnings $NODE_OPTIONS --no-deprecation" {NODE}', False),
    (f"erl +JPperf map {ERLANG}", True), (f"ERL_FLAGS='+JPperf true' erl {ERLANG}", True),
], ids=["node-set", "node-added", "node-other-flags", "erl-flag", "erl-variable"])
def test_a_map_that_a_script_asks_for_stays(script, stays):
    Path("run.sh").write_text(script)
    path = Path(f"/tmp/perf-{int(record('sh', 'run.sh').stdout)}.map")
    assert path.exists() == stays
    path.unlink(missing_ok=True)


def test_no_litter_from_workers_a_renamed_node_or_a_user():
    need_root()
    shutil.copy(need("node"), "app")
    script = "new worker_threads.Worker('', {eval: true}); console.log(process.pid)"
    assert litter(int(record("./app", "-e", script, options=["--user", NOBODY]).stdout)) == []


def test_the_map_of_a_process_that_lives_on_stays():
    script = "setsid node -e 'console.log(process.pid); setTimeout(() => {}, 60000)' 2>&- | head -1"
    pid = int(record("sh", "-c", f"mkfifo out; ({script} > out) >&- 2>&- & head -1 out",
                     options=["--linger", "0"]).stdout)
    os.kill(pid, signal.SIGKILL)
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_advice_with_the_settings_off():
    messages = record(need("node"), SPIN / "spin.js", options=["--keep-env"]).stderr
    assert summary(messages).names == 0
    assert "names in node: leave out --keep-env, or start it with NODE_OPTIONS=" in messages
    assert "recorded, but" in messages and "recorded;" not in messages


def test_advice_when_the_environment_is_cleared():
    messages = record("env", "-i", need("node"), SPIN / "spin.js").stderr
    assert "names in node: profkeep's setting did not reach it" in messages


def test_advice_for_a_cut_dump_without_a_map():
    messages = record(need("node"), "--perf-prof", SPIN / "last.js", options=["--keep-env"],
                      status=None).stderr
    assert summary(messages).names >= 99 or "cut short, and it has no perf map" in messages


@pytest.mark.parametrize("size", [4096, 4000], ids=["cut", "no-last-newline"])
def test_half_a_name_in_a_cut_map_is_not_used(size):
    """Mono's map ends so after a kill, because stdio writes whole blocks."""
    *start, call = (SPIN / "nameless.py").read_text().splitlines()
    Path("jit.py").write_text("\n".join([
        *start, "import os; path = f'/tmp/perf-{os.getpid()}.map'; print(path)",
        "line = f'{ctypes.addressof(ctypes.c_char.from_buffer(page)):x} 10 count'",
        f"with open(path, 'w') as out: out.write(line.rjust({size}, chr(10)))", call]))
    result = record("/usr/bin/python3", "jit.py")
    Path(result.stdout.strip()).unlink()
    is_cut = size == 4096
    assert {sample.frames[0].name for sample in generated_samples()} == {
        "[unknown]" if is_cut else "count"}
    assert ("its perf map was cut short; let it exit" in result.stderr) == is_cut


def test_advice_for_a_running_process():
    script = ("process.stdin.on('data', () => { let sum = 0; "
              "for (let i = 0; i < 2e8; i++) sum = (sum * 31 + i) | 0; console.log(sum) })")
    with running(need("node"), "-e", script) as node, attached("-p", node.pid) as profkeep:
        ask(node)
    assert "names in node: start it with NODE_OPTIONS='--perf-prof" in profkeep.messages


def test_advice_for_a_jit_that_needs_root(shop):
    need_root()
    result = run(*AS_NOBODY, shop.profkeep, "perf", "--", "/usr/bin/python3", "-B", "-",
                 input=(SPIN / "nameless.py").read_text())
    assert summary(result.stderr).names == 0
    assert "names in other code: what a JIT tells gdb needs root" in result.stderr
