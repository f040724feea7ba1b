"""`make` names a missing tool, and `make setup` carries on without apt.

tests/distros has tools that are really too old, and the set-up with apt.
"""
from pathlib import Path

import pytest
from support.tools import ROOT, need, need_root, run


@pytest.mark.parametrize("setting, complaint", [
    ("CC=absent", "GCC 11 or later, and found none (CC=absent)"),
    ("BPF_CLANG=gcc", "clang 14 or later, and found none (BPF_CLANG=gcc)"),
    ("BPFTOOL=absent", "bpftool 7.1 or later, and found none (BPFTOOL=absent)"),
    ("PKG_CONFIG_LIBDIR=/absent", "libbpf 1.1 or later, and found none")])
def test_make_stops_at_a_missing_tool(work, setting, complaint):
    result = run(need("make"), "-C", ROOT, f"BUILD={work}", setting, work / "profkeep", status=2)
    assert f"profkeep needs {complaint}" in result.stderr
    assert not list(work.rglob("*.o"))


@pytest.mark.parametrize("release, advice", [
    ('ID=rocky\nID_LIKE="rhel fedora"', "untried. As root:\n\tdnf install "),
    ("ID=unheard-of", "what Debian calls:\n\tmake gcc ")], ids=["fedora", "unknown"])
def test_setup_without_apt_lists_packages_and_carries_on(work, release, advice):
    need_root()
    Path("os-release").write_text(release)
    result = run(need("unshare"), "--mount", "sh", "-ec", f"""
        mount --bind os-release /etc/os-release
        make -C {ROOT} BUILD={work} setup {work}/requirements/command""")
    assert advice in result.stderr and "pacman" not in result.stderr
    assert Path("requirements/command").exists()
