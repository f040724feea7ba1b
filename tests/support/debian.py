"""Real projects from Debian's source packages, as their authors left them."""
import json
import shutil
from collections import namedtuple

from support.tools import BUILD, ROOT, run

# `prepare` makes what a release's tarball would have had. `test` builds the project and tests it.
Package = namedtuple("Package", "suite name prepare test")

JANSSON_BUILD = "cmake -B build -G Ninja -DJANSSON_BUILD_DOCS=OFF && cmake --build build -j2"
JANSSON = Package("bookworm", "jansson", "", f"{JANSSON_BUILD} && ctest --test-dir build -j2")
ONIGURUMA = Package("bookworm", "libonig", "autoreconf -fi",
                    "./configure --disable-static && make -j2 check")
STRSIM = Package("trixie", "rust-strsim", "", "cargo test --offline")


def download(package):
    """The package's folder under BUILD, which is kept for later runs."""
    folder = BUILD / "projects" / package.name
    folder.parent.mkdir(exist_ok=True)
    # Tests run side by side, and a download that is cut short must not be taken for whole.
    script = '[ -e "$3" ] || { rm -rf "$3.new"; "$0" "$1" "$2" "$3.new"; mv "$3.new" "$3"; }'
    run("flock", f"{folder}.lock", "sh", "-ec", script, ROOT / "tests/debian/source",
        package.suite, package.name, folder)
    return folder


def fix_random_numbers(bench):
    """Jansson seeds its hash function from this device, and so takes other paths in each run."""
    bench.mount("/dev/zero", "/dev/urandom")


def record_figures(name, figures):
    """Keeps what a test measured, for docs/performance.md."""
    (BUILD / "projects" / f"{name}.json").write_text(json.dumps(figures, indent=1) + "\n")


def unpack(package, bench, *names):
    """Copies of the package for the bench's user, one under each name."""
    first, *others = folders = [bench.folder / name for name in names]
    shutil.copytree(download(package), first, symlinks=True)
    bench.give_away(first)
    bench.sh(package.prepare, first)
    for other in others:
        run("cp", "-a", first, other)
    return folders
