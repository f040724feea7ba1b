"""What a scenario is, and its text: settings as NAME=VALUE, and then steps.

    toolchain=gcc-12 linked=main count:main:a:2 fork:libc [ count:library:b:1 die:kill ] return

    count:MODULE:LEAF:N    calls a counted function N times
    open:PLUGIN, close:PLUGIN
    dump:MODULE, write:MODULE, reset:MODULE      the stock runtime's functions
    thread [ ... ]         runs the block in a thread, and joins it
    park:MODULE:LEAF:N     a thread counts, and then sleeps for good
    spin:MODULE [ ... ]    a thread counts for as long as the block runs
    leader-exits [ ... ]   the first thread ends, and another runs the block
    fork:HOW [ ... ]       HOW is a module, which uses gcov's wrapper, or libc, clone or _Fork
    orphan:HOW [ ... ]     the child runs the block after its parent has gone
    fork-kill:HOW          the child is killed at once
    vfork [ ... ]
    exec:HOW:ENV [ ... ]   the program runs itself; HOW is a module or libc, ENV is kept or empty
    exec-true:HOW, exec-fails:HOW
    chdir:FOLDER, chroot, drop
    lock:NAME, map:NAME, unlock                  on a file of the program's own
    die:HOW, return
"""
from dataclasses import dataclass, fields
from typing import NamedTuple

from support.compilers import CLANG, GCC, LLVMS, NEW_CLANG, OLD_CLANG, OLD_GCC

MODULES = ("main", "library", "one", "two")
PLUGINS = MODULES[2:]
RAW_FORKS = ("clone", "_Fork")
FOLDERS = ("start", "near", "far")
# The status of each death, as a shell has it. A death by SIGSYS is taken as 0.
DEATHS = {"exit": 3, "_exit": 4, "quick_exit": 5, "abort": 134, "segv": 139, "kill": 137,
          "term": 143, "by-parent": 137, "sandboxed": 0}
# The number of operands of each step.
STEPS = {"count": 3, "open": 1, "close": 1, "dump": 1, "write": 1, "reset": 1, "thread": 0,
         "park": 3, "spin": 1, "leader-exits": 0, "fork": 1, "orphan": 1, "fork-kill": 1,
         "vfork": 0, "exec": 2, "exec-true": 1, "exec-fails": 1, "chdir": 1, "chroot": 0, "drop": 0,
         "lock": 1, "map": 1, "unlock": 0, "die": 1, "return": 0}
BLOCK_STEPS = ("thread", "spin", "leader-exits", "fork", "orphan", "vfork", "exec")

# These stand for clang with --coverage.
CLANG_GCOVS = tuple(f"clang-gcov-{version}" for version in LLVMS)
TOOLCHAINS = (GCC, OLD_GCC, OLD_CLANG, CLANG, NEW_CLANG, *CLANG_GCOVS, "rustc")
ROUTES = ("linked", "unlinked", "mixed", "no-bpf", "no-bpf-unlinked")
# Values of LLVM_PROFILE_FILE. {} is the scenario's folder.
PROFILES = {"unset": None, "plain": "{}/tree/plain.profraw", "merged": "{}/tree/%m.profraw",
            "pool": "{}/tree/p-%4m.profraw", "pid": "{}/tree/%p.profraw",
            "both": "{}/tree/new/%p-%m.profraw", "odd": "{}/tree/cov er%mage.data",
            "relative": "here-%m.profraw"}
# Values of GCOV_PREFIX. Only root can write under sealed/.
PREFIXES = {"unset": None, "absolute": "{}/tree/pre fix", "relative": "below/here",
            "sealed": "{}/sealed/prefix"}
NAMES = {"plain": "s", "spaces": "a  b c", "marks": "it's #1, \"é\"+[x]"}
CHOICES = {"toolchain": TOOLCHAINS, "bpf": ("yes", "no"), "user": ("root", "nobody"),
           "link": ("plain", "static", "rdynamic"), "stripped": ("no", "yes"),
           "counted": ("leaves", "all"), "view": ("plain", "symlink", "bind", "private"),
           "name": NAMES, "folders": ("open", "closed"), "profile": PROFILES, "prefix": PREFIXES,
           "strip": ("unset", "1", "all"), "earlier": ("no", "yes")}


def family_of(toolchain):
    """gcc, clang, clang-gcov or rustc."""
    return toolchain.rsplit("-", 1)[0]


def compiler_of(toolchain):
    return toolchain.replace("-gcov", "")


def writes_gcda(toolchain):
    return family_of(toolchain) in ("gcc", "clang-gcov")


class Step(NamedTuple):
    name: str
    operands: tuple = ()
    block: tuple = ()


@dataclass(frozen=True)
class Scenario:
    # All scenarios of a batch agree on these.
    toolchain: str = GCC
    bpf: str = "yes"
    user: str = "root"       # whose run it is
    linked: tuple = ()       # the modules that have profkeep's runtime
    resets: tuple = ()       # the modules that refer to a reset function
    link: str = "plain"
    stripped: str = "no"
    counted: str = "leaves"  # with "all", the interpreter has counters too

    # How the folder of the modules and their .gcda files is reached. Under "bind" it is a bind
    # mount for profkeep and the program, and under "private" for the program alone.
    view: str = "plain"
    name: str = "plain"      # of the scenario's folder
    folders: str = "open"    # "closed" ones cannot be written after a drop of privileges
    profile: str = "unset"   # LLVM_PROFILE_FILE
    prefix: str = "unset"    # GCOV_PREFIX
    strip: str = "unset"     # GCOV_PREFIX_STRIP; "all" strips the folders above the objects' own
    earlier: str = "no"      # whether a run without profkeep has left its files
    steps: tuple = ()

    @property
    def writes_gcda(self):
        return writes_gcda(self.toolchain)

    @property
    def is_clang_gcov(self):
        return family_of(self.toolchain) == "clang-gcov"

    @property
    def has_relative_place(self):
        return self.prefix == "relative" or (self.prefix == "unset" and self.strip != "unset")

    @property
    def modules(self):
        """The modules that it loads."""
        if self.link == "static":
            return ("main",)
        opened = {step.operands[0] for step in walk(self.steps) if step.name == "open"}
        return ("main", "library", *sorted(opened))

    @property
    def unlinked(self):
        return tuple(module for module in self.modules if module not in self.linked)

    @property
    def route(self):
        if self.bpf == "no":
            return "no-bpf-unlinked" if self.unlinked else "no-bpf"
        if not self.unlinked:
            return "linked"
        return "unlinked" if self.unlinked == self.modules else "mixed"

    def __str__(self):
        settings = []
        for field in SETTINGS:
            value = getattr(self, field.name)
            if value != field.default or field.name == "toolchain":
                text = ",".join(value) if isinstance(value, tuple) else value
                settings.append(f"{field.name}={text}")
        return " ".join([*settings, *words_of(self.steps)])


SETTINGS = [field for field in fields(Scenario) if field.name != "steps"]


def walk(steps):
    """Every step, at any depth."""
    for step in steps:
        yield step
        yield from walk(step.block)


def words_of(steps):
    for step in steps:
        yield ":".join((step.name, *step.operands))
        if step.name in BLOCK_STEPS:
            yield from ("[", *words_of(step.block), "]")


def parse_steps(words):
    """Takes words from an iterator, up to the end of their block."""
    steps = []
    for word in words:
        if word == "]":
            break
        name, *operands = word.split(":")
        if STEPS.get(name) != len(operands):
            raise ValueError(f"{word} is not a step")
        block = ()
        if name in BLOCK_STEPS:
            if next(words, None) != "[":
                raise ValueError(f"{word} needs a block")
            block = parse_steps(words)
        steps.append(Step(name, tuple(operands), block))
    return tuple(steps)


def parse(text):
    settings = {}
    for name, value in (word.split("=", 1) for word in text.split() if "=" in word):
        if name in ("linked", "resets") and set(value.split(",")) <= set(MODULES):
            settings[name] = tuple(value.split(","))
        elif value in CHOICES.get(name, ()):
            settings[name] = value
        else:
            raise ValueError(f"{name}={value} is not a setting")
    steps = parse_steps(word for word in text.split() if "=" not in word)
    return Scenario(**settings, steps=steps)
