"""What a CI job takes from a report: files for other tools, thresholds, and the options file."""
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import exports
from support.compilers import GCC, GCOV, NEW_CLANG
from support.menu import COVERAGE, SOURCES, build, collect, line_of, runtime_flags
from support.output import edit_run, tracefile
from support.tools import NOBODY, PROFKEEP, need, need_root, run


def report(*arguments, **options):
    return run(PROFKEEP, "report", *arguments, **options)


def failure(*arguments, **options):
    return report(*arguments, status=125, **options).stderr


def sources(*arguments, **options):
    return [Path(file["path"]).name
            for file in json.loads(report("--json", *arguments, **options).stdout)["files"]]


@pytest.fixture(scope="module")
def built(common_dir):
    """A tree with src/menu.c by GCC, run into out; and both.c by clang, run into mcdc."""
    tree = common_dir / "gating"
    (tree / "src").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tree / "src")
        # Before version 6, gcovr drops a brace that stands alone and never ran.
        Path("menu.c").write_text((SOURCES / "menu.c").read_text().replace(" /* never */\n", ""))
        run(need(GCC), "menu.c", "--coverage", *runtime_flags("--gcc"), "-o", "menu")
        patch.chdir(tree)
        Path("both.c").write_text("int main(int n, char **v)\n{\n\treturn n > 1 && v[1][0];\n}\n")
        build(NEW_CLANG, "both", "both.c", [*COVERAGE, "-fcoverage-mcdc"])
        collect("src/menu hot", "src/menu salad")
        collect("./both", "./both x", directory="mcdc")
    return tree


@pytest.fixture
def project(built, work):
    """A work tree with the runs of `built`."""
    for name in "out", "mcdc":
        shutil.copytree(built / name, name)
    for name in ".git", "build":
        Path(name).mkdir()
    return work


def test_the_xml_has_the_figures_of_gcovr(built, work):
    report(built / "out", "--root", built, "--cobertura", "c.xml", "--sonar", "s.xml",
           "--lcov", "all.info", "--lcov-relative")
    run(need("gcovr"), "--gcov-executable", GCOV, "-r", built, "--xml", work / "their-c.xml",
        "--sonarqube", work / "their-s.xml", cwd=built)
    assert exports.cobertura("c.xml")["src/menu.c"][line_of("toss")] == (7, 0, 0)
    assert exports.cobertura("c.xml") == exports.cobertura("their-c.xml")
    assert exports.sonar("s.xml") == exports.sonar("their-s.xml")
    assert list(tracefile("all.info")) == ["src/menu.c"]

    ours, theirs = (ElementTree.parse(name).getroot() for name in ("c.xml", "their-c.xml"))
    for key in ours.attrib.keys() - {"version", "timestamp"}:
        assert float(ours.get(key)) == pytest.approx(float(theirs.get(key)))
    assert ours.findtext("sources/source") == str(built)
    assert {method.get("name"): method.find("lines/line").get("hits")
            for method in ours.iter("method")} == {
                "soup": "1", "salad": "1", "dessert": "0", "main": "2"}


def test_the_root_and_what_lies_outside_it(built, project):
    def paths(*options, **more):
        result = report(project / "out", project / "mcdc", "--cobertura", "-", *options, **more)
        Path("c.xml").write_text(result.stdout)
        assert "Total" in result.stderr
        return list(exports.cobertura("c.xml")), "outside the root" in result.stderr

    moved = ["--path-map", f"{built}={project}"]
    assert paths(*moved, cwd="build") == (["both.c", "src/menu.c"], False)
    assert paths("--root", built / "src") == (["menu.c", str(built / "both.c")], True)
    Path("link").symlink_to(built)
    assert paths("--root", "link/") == (["both.c", "src/menu.c"], False)
    Path(".git").rmdir()
    assert paths(*moved, cwd="build")[1]
    assert "cannot use nowhere" in failure("out", "--root", "nowhere")
    assert "only one" in failure("out", "--sonar", "-", "--markdown", "-")


def test_any_name_stays_text(work):
    exports.build_named(GCC, exports.ODD_NAMES, ["--coverage"])
    collect("./named")
    markdown = report("out", "--cobertura", "c.xml", "--sonar", "s.xml", "--markdown", "-").stdout
    run(need("xmllint"), "--noout", "c.xml", "s.xml")
    names = {name.decode(errors="replace") for name in exports.ODD_NAMES} | {"named.c"}
    unwritable = {"bell\x07.c", "latin\ufffd.c", "\ufffe.c"}
    in_xml = names - unwritable | {"bell%07.c", "latin%E9.c", "%EF%BF%BE.c"}
    assert set(exports.cobertura("c.xml")) == set(exports.sonar("s.xml")) == in_xml

    page = exports.render(markdown.replace("\ufffe", "?"))
    assert {element.tag for element in page.iter()} == {
        "page", "h3", "table", "thead", "tbody", "tr", "th", "td", "strong", "code"}
    assert {row[0] for row in exports.rows(page)[2:]} == {
        re.sub("[\0-\x1f\ufffd\ufffe]", "?", name) for name in names}


def test_markdown_gives_the_figures_and_what_is_wrong(built, project):
    edit_run("out", complete=False, losses=[{"cause": "ring-full"}])
    summary = json.loads(report("out", "--json").stdout)
    report("out", "--root", built, "--markdown", "c.md", "--fail-under-functions", 80, status=1)
    page = exports.render(Path("c.md").read_text())
    cells = ["{:.1%} ({}/{})".format(kind["hit"] / kind["total"], kind["hit"], kind["total"])
             for kind in map(summary.get, ("lines", "functions", "branches"))]
    assert exports.rows(page) == [["File", "Lines", "Functions", "Branches"], ["Total", *cells],
                                  ["src/menu.c", *cells]]
    assert page.findtext("h3") == f"Line coverage: {cells[0]}"
    assert "function coverage is 75.00%, which is under 80%" in "".join(page.find("p").itertext())
    assert re.search("incomplete.*ring-full", "".join(page.find("blockquote").itertext()))


def test_thresholds(project):
    summary = json.loads(report("out", "mcdc", "--json").stdout)
    kinds = {"lines": "line", "functions": "function", "branches": "branch", "mcdc": "MC/DC"}
    exact = {}
    for kind in kinds:
        ratio = summary[kind.replace("mcdc", "conditions")]
        exact[kind] = 100 * ratio["hit"] / ratio["total"]
    report("out", "mcdc", "--fail-under-regions=100",
           *(f"--fail-under-{kind}={percent!r}" for kind, percent in exact.items()))
    for failing in [*([kind] for kind in kinds), list(kinds)]:
        result = report("out", "mcdc", *(f"--fail-under-{kind}={percent + (kind in failing) / 100}"
                                         for kind, percent in exact.items()), status=1)
        assert re.findall(r"(\S+) coverage is", result.stderr) == [kinds[kind] for kind in failing]
    assert "has no regions" in failure("out", "--fail-under-regions", 0)
    assert "-fcoverage-mcdc" in failure("out", "--fail-under-mcdc", 10)


WITH_CONDITIONS = [(NEW_CLANG, [*COVERAGE, "-fcoverage-mcdc"])]
if int(GCC.removeprefix("gcc-")) >= 14:
    WITH_CONDITIONS.append((GCC, ["--coverage", "-fcondition-coverage"]))


@pytest.mark.parametrize("compiler, flags", WITH_CONDITIONS)
def test_two_programs_cover_a_condition_together(work, compiler, flags):
    Path("lib.c").write_text("int both(int a, int b) { if (a && b) return 1; return 0; }\n")
    run(need(compiler), "-c", "lib.c", *flags, "-fdata-sections")
    for name, arguments in ("yes", "1, 1"), ("no", "0, 1"):
        Path(f"{name}.c").write_text(
            f"int both(int, int);\nint main(void) {{ both({arguments}); }}\n")
        build(compiler, name, f"{name}.c", [*flags, "lib.o"])
        collect(f"./{name}", directory=f"{name}.out")
    for names, hit in (["yes.out"], 0), (["yes.out", "no.out"], 1), (["no.out", "yes.out"], 1):
        assert json.loads(report(*names, "--json").stdout)["conditions"] == {"hit": hit, "total": 2}


def test_abbreviations_of_the_first_release_keep_their_meaning(project):
    result = report("--fail", "100", "out", "--lc=-", "--s", "mcdc", "--ex", "both.c", "--b", ".",
                    status=1)
    assert "line coverage is" in result.stderr and result.stdout.count("SF:") == 1
    assert "--fail needs a value" in failure("out", "--fail")
    assert "unknown option --l" in failure("out", "--l", "x")
    run(PROFKEEP, "run", "--no-bpf", "--label", "NAME", "true")


def test_an_include_that_matches_nothing_is_named(project):
    result = report("out", "--include", "src", "--include", "lbi")
    assert result.stderr == "profkeep: --include lbi adds no source to the report\n"


def test_the_table_has_the_kinds_of_the_build(project):
    def table(*directories):
        return [line.split() for line in report(*directories).stdout.splitlines()]

    assert table("out")[0] == ["File", "Lines", "Functions", "Branches"]
    head, both, menu, total = table("out", "mcdc")
    assert head == ["File", "Lines", "Functions", "Branches", "Regions", "MC/DC"]
    assert both[7:] == total[7:] == ["3/3", "100.0%", "1/2", "50.0%"]
    assert menu[7:] == ["0/0", "-", "0/0", "-"]


def test_the_options_file_is_found_and_its_paths_start_there(built, project):
    Path("profkeep.conf").write_text(f"""
        # The gate
        fail-under = 99%  # for now
        path-map = {built}=.
        exclude = ./both.c
        lcov = "cover #1.info"
        lcov-relative
        strict = no
        """)
    runs = ["../out", "../mcdc"]
    report(*runs, cwd="build", status=1)
    assert list(tracefile("cover #1.info")) == ["src/menu.c"]
    assert sources(*runs, "--fail-under-lines=1", cwd="build") == ["menu.c"]
    assert sources(*runs, "--no-config", cwd="build") == ["both.c", "menu.c"]
    report(project / "out", "--root", project, cwd=built, status=1)
    assert run(PROFKEEP, "who", "../out", f"{project}/src/menu.c:{line_of('toss')}",
               cwd="build").stdout == "salad\n"

    # The search ends at the top of the work tree.
    Path("build/.git").touch()
    report(*runs, cwd="build")
    report(*runs, "--config", "../profkeep.conf", cwd="build", status=1)


def test_the_command_line_narrows_what_the_file_chooses(project):
    Path("profkeep.conf").write_text("include = menu.c\n")
    assert sources("out", "mcdc", "--include", "both.c") == ["both.c"]
    assert run(PROFKEEP, "who", "mcdc", "both.c:3").stdout == "./both\nx\n"
    Path("profkeep.conf").write_text("exclude = menu.c\n")
    assert sources("out", "mcdc", "--exclude", "other.c") == ["both.c"]


@pytest.mark.parametrize("text", [
    b"\xef\xbb\xbfexclude = both.c\r\n\r\njson = Yes\r\n", b"#\xe9\rexclude='both.c'\r--json",
    b"\texclude\xc2\xa0=\t\xc2\xa0both.c \xc2\xa0\t\njson # a flag\n"])
def test_the_options_file_as_people_save_it(project, text):
    Path("profkeep.conf").write_bytes(text)
    assert len(json.loads(report("out", "mcdc").stdout)["files"]) == 1


def test_mistakes_in_the_options_file_name_their_line(project):
    for line, message in [
            ("fail_under = 80", "unknown option 'fail_under'"), ("fail-under 80", "NAME = VALUE"),
            ("fail-under = 80,5", "from 0 to 100"), ("[report]", "unknown option"),
            ("exclude", "needs '='"), ("exclude =", "needs a value"), ("strict = maybe", "yes or"),
            ('exclude = ["a", "b"]', "repeat the line"), ('exclude = "a" "b"', "repeat the line"),
            ('exclude = "a', "not closed"), ("json = no", "set twice"), ("path-map = a", "OLD=NEW"),
            ("config = other", "only for the command line")]:
        Path("profkeep.conf").write_bytes(f"json\r\n\r\n{line}\r\n".encode())
        assert re.search(f"profkeep.conf:3: .*{re.escape(message)}", failure("out")), line
    Path("profkeep.conf").write_text("fail-under = 80\n", encoding="utf-16")
    assert "save it as UTF-8" in failure("out")
    assert "cannot read the options in gone" in failure("out", "--config", "gone")


def test_root_does_not_take_the_options_of_another_user(project):
    need_root()
    Path("profkeep.conf").write_text("lcov = planted\n")
    os.chown("profkeep.conf", NOBODY, NOBODY)
    assert "belongs to another user" in failure("out")
    report("out", "--no-config")
    assert not Path("planted").exists()
    for options, env in (["--config", "profkeep.conf"], {}), ([], {"SUDO_UID": str(NOBODY)}):
        report("out", *options, env=env)
        Path("planted").unlink()
