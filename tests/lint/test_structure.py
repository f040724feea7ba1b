"""The lint passes a sound tree, and fails on each kind of fault."""
import subprocess
import sys
from pathlib import Path

import pytest

LINT = Path(__file__).with_name("structure.py")
SOUND = {
    "base/text.h": "#include <string.h>",
    "toolchain/toolchain.h": '#include "base/text.h"',
    "toolchain/llvm/llvm.h": '#include "toolchain/toolchain.h"',
    "toolchain/new/new.h": '#include "toolchain/toolchain.h"',
    "toolchain/registry.h": '#include "toolchain/toolchain.h"',
    "toolchain/registry.c": '#include "toolchain/llvm/llvm.h"\n#include "toolchain/new/new.h"',
    "collect/tree.h": '#include "toolchain/registry.h"\n/* libgcov\n#include "output/output.h" */',
    "collect/tree.c": 'const struct cause full = {"full", true, "wait; or do not"};',
    "output/output.h": '#include "collect/tree.h"',
    "output/output.c": 'static const struct cause other = CAUSE_VARIANT(full, true, "full");',
    "jit/jit.h": "",
}


def lint(root, files):
    for name, text in files.items():
        path = root / "userspace" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return subprocess.run([sys.executable, LINT, root], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    result = lint(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


def test_an_empty_tree_fails(tmp_path):
    assert "has no C files" in lint(tmp_path, {}).stderr


@pytest.mark.parametrize("name, text, message", [
    ("collect/x.c", '/*\n*/\n#include "output/output.h"', "collect/x.c:3: collect may not include"),
    ("collect/x.c", '#include "../output/output.h"', "collect may not include output/output.h"),
    ("collect/x.c", "#include <output/output.h>", "collect may not include output/output.h"),
    ("report/x.c", '#include "jit/jit.h"', "jit is not in a lower layer"),
    ("report/x.c", '#include "toolchain/llvm/llvm.h"', "only toolchain/registry.c may include"),
    ("toolchain/new/x.c", '#include "toolchain/llvm/llvm.h"', "only toolchain/registry.c"),
    ("toolchain/llvm/x.c", '#include "toolchain/registry.h"', "toolchain/llvm may not include"),
    ("misc/x.c", "", "no place in LAYERS"),
    ("agent/x.c", 'const char *suffix = "/*.gcda */";', "'gcda' names a format"),
    ("report/x.c", 'struct cause c = {\n"full", false, ""};', "report/x.c:2: the cause 'full'"),
    ("report/x.c", 'struct cause c = {.fix = ";", .id = "full"};', "at userspace/collect/tree.c:1"),
    ("report/x.c", 'struct cause c[] = {{"twice", 1}, {"twice", 0}};', "the cause 'twice'"),
])
def test_each_fault_fails(tmp_path, name, text, message):
    result = lint(tmp_path, {**SOUND, name: text})
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1 and message in result.stderr
