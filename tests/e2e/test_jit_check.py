"""`profkeep jit check` on files with one known fault each, and on other writers' real files."""
import struct
from pathlib import Path

import pytest

from support.jit import CLOSE, LINES, LOAD, MOVE, UNWINDING, check
from support.tools import PROFKEEP, need, run


def header(version=1, size=40, flags=0):
    return struct.pack("<4sIIIIIQQ", b"DTiJ", version, size, 62, 0, 7, 1, flags)


def record(kind, body, time=5):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(address=0x1000, index=1, tid=7, size=16, tail=b"name\0" + b"\x90" * 16, time=5):
    return record(LOAD, struct.pack("<IIQQQQ", 7, tid, address, address, size, index) + tail, time)


def move(index=1, size=16):
    return record(MOVE, struct.pack("<IIQQQQQ", 7, 7, 0x9000, 0x1000, 0x9000, size, index))


def lines(*offsets, address=0x1000, name=b"f.c", extra=0):
    return record(LINES, struct.pack("<QQ", address, len(offsets) + extra) + b"".join(
        struct.pack("<QII", address + offset, 1, 0) + name + b"\0" for offset in offsets))


def table(data=b"\x14" + bytes(63), size=64, header_size=20, mapped=64):
    return record(UNWINDING, struct.pack("<QQQ", size, header_size, mapped) + data)


FIRST = header() + load(0x5000, 9)
AT = len(FIRST)
DUMPS = [
    ("header", "error", 0, b""),
    ("header", "error", 0, header(version=2)),
    ("header", "error", 0, header(flags=2)),
    ("header", "error", 0, header(size=48) + bytes(8)),
    ("cycle-clock", "note", 0, header(flags=1) + load(time=1 << 62)),
    ("clock", "warning", AT, FIRST + load(time=1_700_000_000 * 10**9)),
    ("thread", "warning", AT, FIRST + load(tid=0)),
    ("foreign-thread", "note", AT, FIRST + load(tid=526650240)),
    ("early-line", "note", AT + 32, FIRST + lines(-50, 8, 16) + load()),
    ("index", "warning", AT, FIRST + load(index=9)),
    ("padding", "warning", AT, FIRST + load(tail=b"name\0" + b"\x90" * 16 + bytes(3))),
    ("load-size", "error", AT, FIRST + load(size=17)),
    ("empty-load", "warning", AT, FIRST + load(size=0, tail=b"name\0")),
    ("short-record", "error", AT, FIRST + record(LOAD, bytes(8))),
    ("close", "error", AT, FIRST + record(CLOSE, b"") + load()),
    ("hole", "error", AT, FIRST + bytes(64) + load()),
    ("record-size", "error", AT, FIRST + struct.pack("<IIQ", LOAD, 8, 5) + load()),
    ("cut", "note", AT, FIRST + load()[:-1]),
    ("unfinished", "note", AT, FIRST + bytes(8) + load()[8:] + bytes(100)),
    ("unknown-record", "note", AT, FIRST + record(99, bytes(8)) + load()),
    ("stray-lines", "warning", AT, FIRST + lines(0, 16, address=0x2000) + load()),
    ("unused-lines", "warning", AT, FIRST + lines(0, 16) * 2 + load()),
    ("no-load", "note", AT, FIRST + lines(0, 16)),
    ("shifted-lines", "warning", AT, FIRST + lines(0x40, 0x50) + load()),
    ("same-file", "warning", AT + 32, FIRST + lines(16, name=b"\xff") + load()),
    ("line-outside", "warning", AT + 52, FIRST + lines(0, 17) + load()),
    ("line-order", "warning", AT + 52, FIRST + lines(8, 0, 16) + load()),
    ("line-count", "error", AT, FIRST + lines(0, 16, extra=1) + load()),
    ("no-end-line", "note", AT, FIRST + lines(0, 8) + load()),
    ("unwind-size", "error", AT, FIRST + table(size=65) + load()),
    ("unwind-header", "warning", AT, FIRST + table(header_size=0) + load()),
    ("unwind-order", "warning", AT, FIRST + table(b"\x01\x1b\x03\x3b" + bytes(60)) + load()),
    ("unwind-unmapped", "note", AT, FIRST + table(mapped=0) + load()),
    ("unwind-overlap", "warning", AT + len(table()), FIRST + table() + load(0x4fe0)),
    ("move-index", "warning", AT, FIRST + move()),
    ("move-size", "warning", AT, FIRST + move(9, 8)),
]
MAP_LINES = [
    ("bad-line", "warning", b"rest of a name\n"),
    ("bad-line", "warning", b"2000 name\n"),
    ("bad-line", "warning", b"10000000000000000 1 name\n"),
    ("short-name", "warning", b"2000 10 ab\n"),
    ("bad-size", "warning", b"2000 0 name\n"),
    ("zero-bytes", "warning", b"\0\0\0002000 10 name\n"),
    ("no-newline", "warning", b"2000 10 name"),
    ("carriage-return", "warning", b"2000 10 name\r\n"),
    ("overlap", "warning", b"100f 10 other\n"),
    ("unfinished", "note", b"0 0 ....00 10 na\n\n"),
]


def problems(name, content, place):
    Path(name).write_bytes(content)
    report, = check(name)
    assert report["sound"] == all(problem["level"] == "note" for problem in report["problems"])
    return [(problem["kind"], problem["level"], problem[place]) for problem in report["problems"]]


@pytest.mark.parametrize("kind, level, offset, content", DUMPS, ids=[case[0] for case in DUMPS])
def test_a_fault_in_a_dump(work, kind, level, offset, content):
    assert problems("jit-7.dump", content, "offset") == [(kind, level, offset)]


@pytest.mark.parametrize("kind, level, line", MAP_LINES, ids=[case[0] for case in MAP_LINES])
def test_a_fault_in_a_map(work, kind, level, line):
    assert problems("perf-7.map", b"1000 10 first\n\n" + line, "line") == [(kind, level, 3)]


def test_sound_files(work):
    dump = FIRST + lines(0, 16) + table() + load() + move() + record(CLOSE, b"") + bytes(99)
    assert problems("jit-7.dump", dump, "offset") == []
    assert problems("copy", dump, "offset") == [("file-name", "note", 0)]
    assert problems("map", b"0x1000 0x10 a b\n1000 10 a b\n1010 8 next\n" + bytes(9), "line") == []


def test_text_names_the_place_counts_repeats_and_obeys_no_name(work):
    bad = [load(index=i, tail=b"\x1b[2J\0" + b"\x90" * 17) for i in range(3)]
    Path("jit-7.dump").write_bytes(header() + b"".join(bad))
    text = run(PROFKEEP, "jit", "check", "jit-7.dump", status=1).stdout
    assert text.startswith("jit-7.dump: offset 40: warning: ?[2J: ")
    assert "(and 2 more)" in text and "3 functions" in text


def test_node_s_files(work):
    Path("app.js").write_text("function f(x) { return x * 3 | 0 }\n"
                              "for (let i = 0, x = 1; i < 3e6; i++) x = f(x);\n"
                              "console.log(process.pid)")
    pid = run(need("node"), "--perf-prof", "--perf-basic-prof", "app.js").stdout.strip()
    reports = check(f"jit-{pid}.dump", f"/tmp/perf-{pid}.map")
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert all(report["functions"] > 100 for report in reports)
    assert "shifted-lines" in [problem["kind"] for problem in reports[0]["problems"]]
    assert "error" not in [problem["level"] for report in reports for problem in report["problems"]]


def test_misuse(work):
    assert "cannot read missing" in run(PROFKEEP, "jit", "check", "missing", status=125).stderr
    assert "check FILE" in run(PROFKEEP, "jit", "check", status=125).stderr
    with open("huge.dump", "wb") as file:
        file.truncate(17 << 30)
    assert "too large" in run(PROFKEEP, "jit", "check", "huge.dump", status=125).stderr
