"""What the tests of the installations and of the distributions share."""
import re
import shutil

from .runs import Output
from .tools import BUILD, PROFKEEP, ROOT, need, run


def check_demo(text, folder, route):
    """The stock runtime keeps nothing of the demo's killed processes, and profkeep all of it."""
    rows = re.findall(r"^ +(\d+) +(\d+)   ", text, re.M)
    assert any(int(kept) > int(stock) for stock, kept in rows), text
    if route == "kernel":
        assert re.search(r" 1 +kill\(.*<-- killed here\n +0 +0 +puts\(", text), text
    else:
        assert "Run this as root" in text
    output = Output(folder / "profkeep.out")
    assert output.run["complete"] and output.run["killed"]
    assert [module["routes"] for module in output.run["modules"]] == [[route]]


def git(*words):
    return run(need("git"), "-c", "safe.directory=*", "-C", ROOT, *words).stdout


def copy_checkout(target):
    """Copies the source files as they are now, committed or not."""
    for name in git("ls-files", "-co", "--exclude-standard").split():
        if (ROOT / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


def unpack_tarball(target):
    """Unpacks what `make dist` made, as the new folder `target`."""
    version = run(PROFKEEP, "--version").stdout.split()[1]
    [tarball] = BUILD.glob(f"profkeep-{version}-*.tar.gz")
    target.mkdir(parents=True)
    run("tar", "-C", target, "--strip-components=1", "-xf", tarball)
    return target
