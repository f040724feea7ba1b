"""What libprofkeep.so promises to the programs that are linked with it."""
import re

from support.tools import BUILD, ROOT, run

LIBRARY = BUILD / "lib/libprofkeep.so"


def test_soname_and_dependencies():
    entries = re.findall(r"\((SONAME|NEEDED)\).*\[(.*)\]", run("readelf", "-d", LIBRARY).stdout)
    assert sorted(entries) == [("NEEDED", "libc.so.6"), ("SONAME", "libprofkeep.so.1")]


def test_exports_are_those_of_the_version_script_and_the_header():
    script = (ROOT / "runtime/counters/libprofkeep.map").read_text()
    promised = {f"{name}@@{version}"
                for version, body in re.findall(r"(\w+) \{\s*global:([^}]*)", script)
                for name in re.findall(r"(\w+);", body)}
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).stdout
    assert {name for name in exported.split() if not name.isupper()} == promised
    assert "profkeep_counter@@PROFKEEP_1" in promised
    header = (ROOT / "runtime/include/profkeep/counters.h").read_text()
    assert set(re.findall(r"^\w.*\b(profkeep_\w+)\(", header, re.M)) == {
        name.split("@")[0] for name in promised}
