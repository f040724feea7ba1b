"""Reading jitdumps and perf maps, apart from profkeep's own code, and reading perf."""
import json
import platform
import re
import struct
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from support.tools import BUILD, PROFKEEP, PROGRAMS, need, run

SOURCES = PROGRAMS / "jit"
BINARIES = BUILD / "tests" / "jit"
LOAD, MOVE, LINES, CLOSE, UNWINDING = range(5)
INLINES = 0x706b0001

Function = namedtuple("Function", "name address code lines has_table pid inlines time")
Sample = namedtuple("Sample", "pid frames")
Frame = namedtuple("Frame", "address name file")


def read_dump(path):
    """The loads and moves that perf would see, in order."""
    data, at, found, by_index = Path(path).read_bytes(), 40, [], {}
    lines, has_table, inlines = [], False, []
    assert struct.unpack_from("<4sII", data) == (b"DTiJ", 1, 40)
    while at + 16 <= len(data):
        kind, size, time = struct.unpack_from("<IIQ", data, at)
        if size <= 16 or at + size > len(data):
            break
        body, at = data[at + 16:at + size], at + size
        if kind == LINES:
            start, count = struct.unpack_from("<QQ", body)
            entries = re.findall(rb"(.{12}).{4}([^\0]*)\0", body[16:], re.S)[:count]
            lines = [(address - start, line, name.decode()) for head, name in entries
                     for address, line in [struct.unpack("<QI", head)]]
        elif kind == INLINES:
            entries = re.findall(rb"(.{16})([^\0]*)\0([^\0]*)\0", body[16:], re.S)
            inlines = [(*struct.unpack("<4I", head), file.decode(), name.decode())
                       for head, file, name in entries]
        elif kind == UNWINDING:
            has_table = True
        elif kind == LOAD:
            pid, _, _, address, length, index = struct.unpack_from("<IIQQQQ", body)
            name = body[40:body.index(0, 40)].decode()
            by_index[index] = Function(name, address, body[-length:], lines, has_table, pid,
                                       inlines, time)
            found.append(by_index[index])
            lines, has_table, inlines = [], False, []
        else:
            address, _, index = struct.unpack_from("<QQQ", body, 24)
            found.append(by_index[index]._replace(address=address))
    return found


def read_map(path):
    """(name, address, size) for each line."""
    text = Path(path).read_text()
    assert text[-1:] in ("", "\n")
    rows = [line.split(" ", 2) for line in re.findall(r"[^\n]+", text)]
    return [(name, int(address, 16), int(size, 16)) for address, size, name in rows]


def check(*paths):
    """The reports of `profkeep jit check`."""
    result = run(PROFKEEP, "jit", "check", "--json", *paths, status=None)
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(reports) == len(paths), result.stderr
    assert result.returncode == (not all(report["sound"] for report in reports))
    return reports


def need_x86():
    if platform.machine() != "x86_64":
        pytest.skip("the example JIT generates x86-64 code")


def record(*command, options=(), status=0, **rest):
    """Runs `profkeep perf` into perf.data, with HOME here, where a build-id cache would show."""
    need("perf")
    return run(PROFKEEP, "perf", "-F", "1999", *options, "--", *command, status=status,
               env={"HOME": str(Path.cwd()), **rest.pop("env", {})}, **rest)


def samples(path="perf.data", options=()):
    text = run("perf", "script", "-i", path, "-F", "pid,ip,sym,dso", "--no-inline",
               *options).stdout
    found = []
    for line in text.splitlines():
        if line.strip() and not line.startswith("\t"):
            pid, _, line = line.strip().partition(" ")
            found.append(Sample(int(pid), []))
        if frame := re.fullmatch(r"\s*([0-9a-f]+) (.*?) \(([/\[].*)\)", line):
            found[-1].frames.append(Frame(int(frame[1], 16), frame[2], frame[3]))
    return [sample for sample in found if sample.frames]


def is_generated(frame):
    """True for whatever is in no program, library or kernel, whether perf has a name or not."""
    return bool(re.search(r"jitted-|/tmp/perf-|anon|memfd|\(deleted\)|^\[unknown", frame.file)
                and frame.address < 1 << 63)


def generated_samples(path="perf.data"):
    return [sample for sample in samples(path) if is_generated(sample.frames[0])]


def assert_named(found, *names):
    """At least 99% of the samples have one of the names, and each name has a good many."""
    counts = Counter(sample.frames[0].name for sample in found)
    assert sum(counts[name] for name in names) >= 0.99 * len(found), counts
    assert all(counts[name] >= 20 for name in names), counts


def assert_stacks(found, *names):
    stacks = Counter(tuple(frame.name for frame in sample.frames[:len(names)])
                     for sample in found if sample.frames[0].name == names[0])
    assert stacks[names] >= max(20, 0.99 * sum(stacks.values())), stacks


def source_lines(name):
    """How many of a function's samples perf puts on each "file:line"."""
    text = run("perf", "script", "-G", "-F", "ip,sym,srcline", "--symbols", name).stdout
    return Counter(re.findall(r"^ +(\S+:\d+)$", text, re.M))


def line_marked(source, word):
    """The place, as "file:line", where a test program has this word for a comment."""
    lines = (SOURCES / source).read_text().splitlines()
    return f"{source}:{next(n for n, line in enumerate(lines, 1) if f'/* {word} */' in line)}"


def assert_in_loop(name, source):
    """The samples are on the two lines of the function's loop, and many are on its body."""
    lines, body = source_lines(name), line_marked(source, "hot")
    assert lines[body] >= 0.1 * lines.total() > 0, lines
    assert lines[body] + lines[line_marked(source, "loop")] >= 0.97 * lines.total(), lines
