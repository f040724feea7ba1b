"""Checks that the folders of userspace/ keep to their layers. Usage: structure.py ROOT"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A folder may include its own headers and those of the rows before its own,
# so there can be no cycle.
LAYERS = [
    ["base"],
    ["diff", "wrapper"],
    ["harness", "syntax", "toolchain"],
    ["toolchain/code"],
    ["toolchain/*"],  # each toolchain's own folder
    ["toolchain/registry"],  # registry.c and registry.h
    ["collect"],
    ["source"],
    ["source/stack"],
    ["source/region"],
    ["source/process"],
    ["source/kernel", "output"],
    ["agent", "objects"],
    ["launch"],
    ["jit/files", "jit/jvm"],
    ["jit/store", "jit/programs"],
    ["jit/naming", "jit/probe"],
    ["jit/flame", "jit/runtimes", "jit/target"],
    ["jit", "report"],
    ["report/change", "report/export", "merge"],
    ["report/html"],
    ["report/report"],  # report.c, which calls the writers
    ["cover", "who"],
    ["cli"],
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}

# The one file that may include a toolchain's own headers from outside its folder.
REGISTRY = Path("toolchain/registry.c")

# These learn of file formats from the toolchains, so only their comments may name one.
NEUTRAL_FOLDERS = ["bpf", *(f"userspace/{name}" for name in "source collect output agent".split())]
FORMAT_NAME = re.compile("profraw|gcda|gcno|gcov|llvm", re.I)

STRING = r'"(?:\\.|[^"\\\n])*"'
COMMENT_OR_LITERAL = re.compile(rf"(/\*.*?\*/|//[^\n]*)|{STRING}|'(?:\\.|[^'\\\n])*'", re.S)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.M)
CAUSE_DEFINITION = re.compile(rf'\bstruct cause\b[\w\s\[\]]*=((?:{STRING}|[^";])*);')
CAUSE_ID = re.compile(r'(?:\{|\.id\s*=)\s*"([^"]*)"')


def c_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.[ch]"))


def read_code(path: Path) -> str:
    """The file without its comments, and with its line numbers kept."""
    return COMMENT_OR_LITERAL.sub(
        lambda match: " " + "\n" * match[0].count("\n") if match[1] else match[0],
        path.read_text())


def place(root: Path, path: Path, code: str, offset: int) -> str:
    line = code.count("\n", 0, offset) + 1
    return f"{path.relative_to(root)}:{line}"


def folder_of(path: Path) -> str:
    """`path` is from userspace/."""
    if path.with_suffix(".c") == REGISTRY:
        return "toolchain/registry"
    if path == Path("report/report.c"):
        return "report/report"
    return "/".join(path.parent.parts[:2])


def is_one_toolchain(folder: str) -> bool:
    return folder.startswith("toolchain/") and folder not in RANKS


def rank_of(folder: str) -> int | None:
    return RANKS.get("toolchain/*" if is_one_toolchain(folder) else folder)


def find_header(userspace: Path, includer: Path, name: str) -> Path | None:
    """Its path from userspace/, or None for a header from elsewhere."""
    for directory in includer.parent, userspace, userspace.parent:
        header = (directory / name).resolve()
        if header.is_file() and header.is_relative_to(userspace):
            return header.relative_to(userspace)
    return None


def fault_of_include(includer: Path, header: Path) -> str | None:
    own, other = folder_of(includer), folder_of(header)
    own_rank, other_rank = rank_of(own), rank_of(other)
    if own == other or own_rank is None or other_rank is None:
        return None
    if is_one_toolchain(other) and includer != REGISTRY:
        return f"only {REGISTRY} may include {header}; go through struct toolchain"
    if other_rank >= own_rank:
        return f"{own} may not include {header}, since {other} is not in a lower layer"
    return None


def check_layers(root: Path) -> Iterator[str]:
    userspace = root / "userspace"
    for path in c_files(userspace):
        includer, code = path.relative_to(userspace), read_code(path)
        if rank_of(folder_of(includer)) is None:
            yield f"{place(root, path, code, 0)}: its folder has no place in LAYERS"
        for include in INCLUDE.finditer(code):
            header = find_header(userspace, path, include[1])
            if header and (fault := fault_of_include(includer, header)):
                yield f"{place(root, path, code, include.start())}: {fault}"


def check_formats(root: Path) -> Iterator[str]:
    for folder in NEUTRAL_FOLDERS:
        for path in c_files(root / folder):
            code = read_code(path)
            for name in FORMAT_NAME.finditer(code):
                yield (f"{place(root, path, code, name.start())}: '{name[0]}' names a format; "
                       "take it from struct toolchain")


def check_causes(root: Path) -> Iterator[str]:
    first_places: dict[str, str] = {}
    for path in c_files(root / "userspace"):
        code = read_code(path)
        for definition in CAUSE_DEFINITION.finditer(code):
            for cause in CAUSE_ID.finditer(code, *definition.span(1)):
                here = place(root, path, code, cause.start(1))
                if cause[1] in first_places:
                    yield (f"{here}: the cause '{cause[1]}' is defined at "
                           f"{first_places[cause[1]]} too; use CAUSE_VARIANT()")
                first_places.setdefault(cause[1], here)


def find_faults(root: Path) -> list[str]:
    root = root.resolve()
    if not c_files(root / "userspace"):
        return [f"{root} has no C files in userspace/"]
    return [*check_layers(root), *check_formats(root), *check_causes(root)]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(find_faults(Path(sys.argv[1]))) or 0)
