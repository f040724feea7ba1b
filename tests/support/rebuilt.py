"""A program that is rebuilt, and recordings that are read where their files are gone."""
import os
import re
from collections import Counter
from pathlib import Path

from support.jit import SOURCES
from support.tools import NOBODY, run

NO_BUILD_ID = "-Wl,--build-id=none"


def build(name, *flags, path="prog"):
    """Builds the program, with `name` for its busy function."""
    run("gcc", "-O1", "-g", f"-DNAME={name}", "-Wl,--build-id", *flags, SOURCES / "rebuilt.c",
        "-o", path)


def split_debug_file(path="prog"):
    run("objcopy", "--only-keep-debug", path, f"{path}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={path}.debug", path)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def perf_here(*arguments):
    """Runs perf with the home that `record` has."""
    return run("perf", *arguments, env={"HOME": str(Path.cwd())}).stdout


def perf_elsewhere(pack):
    """Gives a function that runs perf as another user, who has the pack and nothing else.

    The user has no ~/.debug, and sees neither the directories of the test nor the system's debug
    files. An archive is unpacked first.
    """
    script = f"""set -e
        mount -t tmpfs none /mnt
        cp -r "$1" /mnt/received
        chown -R {NOBODY} /mnt/received
        for hidden in "$PWD" /usr/lib/debug; do
            [ ! -d "$hidden" ] || mount -t tmpfs none "$hidden"
        done
        cd /mnt
        shift
        exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups sh -ec '
            if [ -f received ]; then mkdir out; tar xf received -C out; cd out/*
            else cd received; fi
            exec perf "$@"' sh "$@"
        """
    return lambda *arguments: run("unshare", "--mount", "sh", "-c", script, "sh",
                                  os.path.abspath(pack), *arguments,
                                  env={"HOME": "/nonexistent"}).stdout


def names(perf=perf_here, *options):
    """For each file's name, how many samples `perf report` gives each symbol; "?" is none."""
    text = perf("report", "--stdio", "--no-children", "-g", "none", "-t", "|",
                "-F", "sample,dso,sym", *options)
    found = {}
    for count, file, name in re.findall(r"^ *(\d+) *\|(.*?) *\|\[.\] (.*?) *$", text, re.M):
        found.setdefault(file, Counter())["?" if re.match("0x|0000", name) else name] += int(count)
    return found


def assert_mostly(counts, name):
    assert counts[name] >= max(20, 0.9 * counts.total()), counts


def stacks(perf, name):
    """How many samples in the function have each pair of callers."""
    text = perf("script", "-F", "ip,sym", "--no-inline")
    chains = [re.findall(r"^\s+[0-9a-f]+ (.*)$", block, re.M) for block in text.split("\n\n")]
    return Counter(tuple(chain[1:3]) for chain in chains if chain[:1] == [name])


def lines(perf, name):
    """How many of the function's samples are on each "file:line"."""
    text = perf("script", "-G", "-F", "ip,sym,srcline", "--symbols", name)
    return Counter(re.findall(r"^ +(\S+:\d+)$", text, re.M))


def replace_build_id(recording, old, new):
    """Makes a recording look as if it came from a machine with another build of something."""
    data = Path(recording).read_bytes()
    assert bytes.fromhex(old) in data
    Path(recording).write_bytes(data.replace(bytes.fromhex(old), bytes.fromhex(new)))
