"""The sources of the counted functions.

A leaf has no branch and makes no call, so its count is one counter, which no mending may change.
Each module has its own leaves in a file named util, and all modules hold one copy of the common
leaves. Each scenario of a batch has a slot, which is a set of leaves that only it calls.
"""
import re

# As in tests/programs/scenarios/part.h.
SLOT_COUNT = 16
LEAVES = ("a", "b", "spin", "common")


def leaf_name(module, leaf, slot):
    owner = "all" if leaf == "common" else module
    return f"leaf_{owner}_{leaf}_{slot:02}"


def leaf_in(symbol):
    """The leaf's name within a symbol, which Rust mangles; None for any other function."""
    match = re.search(r"leaf_[a-z]+_[a-z]+_\d\d", symbol)
    return match and match.group()


def names_of(module, leaves):
    return [leaf_name(module, leaf, slot) for slot in range(SLOT_COUNT) for leaf in leaves]


def c_common():
    return "".join(f'__attribute__((visibility("hidden"))) void {name}(void) {{}}\n'
                   for name in names_of(None, ["common"]))


def c_util(module):
    lines = ['#include "part.h"']
    lines += [f"void {name}(void);" for name in names_of(None, ["common"])]
    lines += [f"static void {name}(void) {{}}" for name in names_of(module, LEAVES[:-1])]
    table = ", ".join(names_of(module, LEAVES))
    lines.append(f"const struct part part_{module} = {{&part_calls, {{{table}}}}};")
    return "\n".join(lines) + "\n"


def rust_common():
    return "".join(f'extern "C" fn {name}() {{}}\n' for name in names_of(None, ["common"]))


def rust_util(module, included_files):
    table = names_of(module, LEAVES)
    lines = [f'include!(r#"{path}"#);' for path in included_files]
    lines += [f'extern "C" fn {name}() {{}}' for name in names_of(module, LEAVES[:-1])]
    lines += ['extern "C" { static part_calls: u8; }',
              f'#[repr(C)] pub struct Part(&\'static u8, [extern "C" fn(); {len(table)}]);',
              f"#[no_mangle] pub static part_{module}: Part =",
              f"    Part(unsafe {{ &part_calls }}, [{', '.join(table)}]);"]
    return "\n".join(lines) + "\n"
