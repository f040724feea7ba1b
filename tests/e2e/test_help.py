"""The help of every command, and the man pages and shell completion that follow from it."""
import functools
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.tools import BUILD, PROFKEEP, ROOT, need, run

COMPLETION = ROOT / "userspace/cli/completion"


@functools.cache
def help_of(*command):
    return run(PROFKEEP, *command, "--help").stdout


def commands():
    names = re.findall(r"^  ([a-z]+)  ", help_of(), re.M)
    assert {"run", "doctor"} < set(names)
    return names


def options_of(command):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_of(command), re.M))


def render(page):
    result = run(need("man"), "--warnings=w", "-l", BUILD / "man" / page,
                 env={"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert not result.stderr
    return result.stdout


def test_man_pages_say_all_that_the_help_does():
    overview = render("man1/profkeep.1")
    for command in commands():
        assert f"profkeep-{command}(1)" in overview
        page = render(f"man1/profkeep-{command}.1")
        assert re.search(r"^SYNOPSIS$.*^DESCRIPTION$.*^EXAMPLES$", page, re.M | re.S)
        for line in help_of(command).removeprefix("Usage:").splitlines():
            if not re.fullmatch(r"[A-Z][a-z ]*:", line):
                assert "".join(line.split()) in "".join(page.split()), command


@pytest.mark.parametrize("library, header",
                         [("libprofkeep", "counters"), ("libprofkeep-jit", "jit")])
def test_man_pages_say_all_that_the_headers_do(library, header):
    words = set(re.findall(r"\w+", render(f"man3/{library}.3")))
    text = (ROOT / f"runtime/include/profkeep/{header}.h").read_text()
    text = re.sub(r"^(#(include|if|endif|pragma)|#define \w+_H$|extern).*", "", text, flags=re.M)
    assert not set(re.findall(r"\w+", text)) - words


# In each shell, Ctrl-T shows the line being edited between two markers, and empties it.
SHELLS = {
    "bash": (["bash", "--noprofile", "--rcfile", "../rc"], f"""
        source {COMPLETION}/profkeep.bash
        show() {{ echo "<<$READLINE_LINE>>"; READLINE_LINE=; }}
        bind -x '"\\C-t": show'"""),
    "zsh": (["zsh", "--no-globalrcs"], """
        fpath=(${ZDOTDIR} $fpath); autoload compinit; compinit -u -D
        show() { echo "<<$BUFFER>>"; BUFFER=; }
        zle -N show; bindkey -e; bindkey '^T' show"""),
}
SHELLS["bash-completion"] = (
    SHELLS["bash"][0], "source /usr/share/bash-completion/bash_completion" + SHELLS["bash"][1])


@pytest.fixture(params=SHELLS)
def press_tab(request, work):
    """Types a line and Tab into a real shell on a terminal, and returns what the line becomes."""
    command, setup = SHELLS[request.param]
    if request.param == "bash-completion" and not Path("/usr/share/bash-completion").exists():
        pytest.skip("bash-completion is not installed")
    for name in "rc", ".zshrc":
        Path(name).write_text(setup + "\nPS1='<<ready>>'; unset HISTFILE\n")
    shutil.copy(COMPLETION / "profkeep.zsh", "_profkeep")
    Path("files/some dir").mkdir(parents=True)
    Path("files/some-file").touch()
    terminal, other_end = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", need(command[0]), *command[1:], "-i"], cwd="files", stdin=other_end,
        stdout=other_end, stderr=other_end,
        env={"PATH": f"{BUILD}:/usr/bin:/bin", "ZDOTDIR": work, "HOME": work, "TERM": "dumb",
             "A_TEST_NAME": "1"})
    os.close(other_end)

    def read_until(pattern):
        seen = ""
        while not (match := re.search(pattern, seen)):
            seen += os.read(terminal, 4096).decode()
        return match

    def press(line):
        os.write(terminal, f"{line}\t\x14".encode())
        return read_until(r"<<(profkeep.*?)>>")[1].rstrip(" /")

    read_until("<<ready>>")
    yield press
    shell.kill()
    shell.wait()
    os.close(terminal)


def test_completion(press_tab):
    for typed, completed in [
            ("doc", "doctor"), ("--vers", "--version"), ("jit ch", "jit check"),
            ("jit check some-", "jit check some-file"), ("stop so", r"stop some\ dir"),
            ("run -o so", r"run -o some\ dir"), ("run --output=so", r"run --output=some\ dir"),
            ("run --user nobod", "run --user nobody"), ("run --linger so", "run --linger so"),
            ("run --label-env A_TEST_N", "run --label-env A_TEST_NAME"),
            ("run -o x --stri", "run -o x --strict"), ("run -q -- sha256s", "run -q -- sha256sum"),
            ("label x -- cat some-", "label x -- cat some-file"),
            ("run -- true --stri", "run -- true --stri")]:
        assert press_tab(f"profkeep {typed}") == f"profkeep {completed}"
    for command in commands():
        options = options_of(command) | {"--help"}
        for option in options:
            if sum(other.startswith(option[:-1]) for other in options) == 1:
                line = f"profkeep {command} {option}"
                assert press_tab(line[:-1]).rstrip("=") == line
