"""profkeep report --diff and --base."""
import copy
import shutil

import pytest

from support import exports
from support.changes import SOURCE, TESTS, Project, drop_digests
from support.tools import need, run

NEW_CODE = "\tif (weight > 50) {\n\t\tweight = 50;\n\t\tweight++;\n\t}\n\treturn weight * 3 + 0;"
EXPECTED = {"shop.c": (2, 4, [45, 46])}


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    """A branch of two commits, with runs of it and of main, which has moved on since."""
    project = Project(tmp_path_factory.mktemp("report") / "shop")
    project.edit("A small", "A sm\xe5ll")
    project.commit()
    project.build()
    project.test("main.out", [test for test in TESTS if test != "member"])
    project.git("checkout", "-qb", "topic")
    project.git("checkout", "-q", "main")
    project.edit("days < 30", "days < 60")
    project.commit()
    project.git("checkout", "-q", "topic")
    project.edit("\treturn weight * 3;", "\tweight = 50;\n\treturn weight * 3 + 0;")
    project.commit("First\n\n--- a/quoted.c\n+++ b/quoted.c\n@@ -1 +1 @@\n-a\n+b")
    project.edit("\tweight = 50;\n\treturn weight * 3 + 0;", NEW_CODE)
    project.commit("Second")
    project.build()
    project.test(tests=[test for test in TESTS if test != "guest"])
    return project


@pytest.fixture
def project(tested, work):
    """A copy to change, in another folder than the runs were made in."""
    copied = copy.copy(tested)
    copied.path = shutil.copytree(tested.path, work / "copy")
    return copied


def failure(project, diff, *more, **options):
    return project.profkeep("report", "--diff", diff, *more, status=125, **options).stderr


def test_the_table_the_list_and_the_gate(tested, work):
    result = tested.profkeep("report", "--diff", "main", "--fail-under", "50", "--markdown",
                             work / "a.md", "--lcov", work / "all.info")
    assert result.stderr == ""
    assert "Total" in result.stdout and "2/4  50.0%" in result.stdout
    assert result.stdout.endswith("Changed lines that never ran:\n  src/shop.c:45-46\n")
    assert "45-46" in (work / "a.md").read_text() and "main.c" in (work / "all.info").read_text()
    assert "of the change is 50.00%" in tested.profkeep(
        "report", "--diff", "main", "--fail-under", "51", status=1).stderr
    summary = tested.json("report", "--diff", "main")
    assert summary["branches"] == {"hit": 1, "total": 2}
    assert summary["diff"]["project"]["lines"] == tested.json("report")["lines"]


def test_the_comment_for_a_pull_request(tested, work):
    def comment(directory, base):
        return tested.profkeep("report", directory, "--diff", "main", "--base", base,
                               "--fail-under", "51", "--markdown", "-", status=1).stdout

    markdown = comment("profkeep.out", "main.out")
    page = exports.render(markdown)
    assert page.findtext("h3") == "Coverage of the changed lines: 50.0% (2/4)"
    assert page.findtext("h4") == "Against the base: 2 lines lost, 3 gained"
    changed, totals, compared = map(exports.rows, page.findall("table"))
    assert changed[1:] == [["src/shop.c", "50.0% (2/4)", "-", "50.0% (1/2)", "45-46"]]
    assert totals[1] == ["Lines", "88.1% (37/42)", "86.7% (39/45)", "-1.43"]
    assert compared[1] == ["src/shop.c", "84.0% (21/25)", "82.1% (23/28)", "34", "31-32"]

    for name in "profkeep.out", "main.out":
        tested.profkeep("merge", name, "-o", work / name)
    assert comment(work / "profkeep.out", work / "main.out") == markdown


def test_revisions(tested):
    for revision in "main", "main...topic", "main...", "HEAD~2", "HEAD~2..HEAD":
        assert tested.changed(diff=revision) == EXPECTED
    assert tested.changed("../profkeep.out", diff="main", cwd="src") == EXPECTED
    assert tested.changed(diff="main..topic") == {"shop.c": (2, 5, [45, 46, 53])}
    assert "does not match the source that ran, at src/shop.c:" in failure(tested, "HEAD~2..HEAD~")
    assert "'nope' is neither a file nor a revision" in failure(tested, "nope")
    assert "neither a file nor a revision" in failure(tested, f"--output={tested.path}/x")
    assert not (tested.path / "x").exists()


def test_the_users_settings_make_no_difference(project):
    with (project.path / ".git/config").open("a") as config:
        config.write("[diff]\nnoprefix\nmnemonicPrefix\nexternal = false\nrelative\ncontext = 0\n"
                     'suppressBlankEmpty\n[diff "odd"]\ntextconv = tac\n[color]\nui = always\n'
                     "[core]\nautocrlf = true\nquotePath = false\n")
    (project.path / "main").write_text("a program that has the name of a branch")
    for attribute in "diff=odd", "binary":
        (project.path / ".git/info/attributes").write_text(f"*.c {attribute}\n")
        assert project.changed(diff="main", env={"GIT_DIFF_OPTS": "-u0"}) == EXPECTED


def test_a_shallow_clone(tested, work):
    tested.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{tested.path}",
               work / "s")
    for revision in "origin/main", "HEAD~2":
        assert "shallow clone" in failure(tested, revision, tested.path / "profkeep.out",
                                          cwd=work / "s")


def test_diff_files(project, work):
    def saved(*words):
        project.git("diff", f"--output={work}/saved", *words, "main...")
        return (work / "saved").read_bytes()

    project.git("worktree", "add", "-q", work / "old", "HEAD~2")
    plain = saved("-U99")
    forms = {
        "git": plain, "no context": saved("-U0"), "no prefix": saved("--no-prefix"),
        "deep": saved("--src-prefix=x/y/", "--dst-prefix=x/z/"),
        "relative": saved("--relative=src"), "CRLF": plain.replace(b"\n", b"\r\n"),
        "BOM": b"\xef\xbb\xbf" + plain, "UTF-16": plain.decode("latin-1").encode("utf-16"),
        "CR": plain.replace(b"\n", b"\r"),
        "stripped": plain.replace(b"\n \n", b"\n\n").rstrip(),
        "series": project.git("format-patch", "--stdout", "main").encode(),
        "diff -ruN": run(need("diff"), "-ruN", "-x", ".git", "-x", "*.out", "old", "copy",
                         cwd=work, status=1).stdout.encode(),
    }
    for name, text in forms.items():
        (work / "a.diff").write_bytes(text)
        assert project.changed(diff=work / "a.diff") == EXPECTED, name
    assert project.changed(diff="-", input=saved().decode()) == EXPECTED

    for text, message in ((saved().partition(b"+\t\tweight++")[0], "cut short"),
                          (b"A note.\n", "not a unified diff"),
                          (saved("--color=always"), "colour"), (saved("-R"), "before the change"),
                          (saved().replace(b"shop", b"mall"), "is a source of the run or a file")):
        (work / "a.diff").write_bytes(text)
        assert message in failure(project, work / "a.diff")


def test_changes_that_have_nothing_to_count(project):
    project.edit("A shop", "The shop", "README.md")
    project.edit("What the", "All that the", "src/shop.h")
    source = project.path / SOURCE
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n").rstrip())
    result = project.profkeep("report", "--diff", "HEAD", "--fail-under", "100", "--strict")
    assert (result.stdout, result.stderr) == ("The change has no executable lines.\n", "")
    assert project.changed(diff="main") == EXPECTED


def test_code_that_no_program_has_never_passes_as_no_code(project):
    (project.path / "tools").mkdir()
    (project.path / "tools/shop.c").write_text("int unused(void)\n{\n\treturn 1;\n}\n")
    assert "tools/shop.c is not counted" in failure(project, "HEAD", "--fail-under", "1")
    assert project.json("report", "--diff", "main")["diff"]["unmeasured"] == ["tools/shop.c"]
    assert "--strict" in failure(project, "main", "--strict")
    project.profkeep("report", "--diff", "HEAD", "--fail-under", "1", "--exclude", "tools")
    (project.path / "tools/CMakeCache.txt").touch()
    project.profkeep("report", "--diff", "HEAD", "--fail-under", "1")


def test_a_run_of_another_version_is_refused(project):
    assert "as it was before the change" in failure(project, "main", "main.out")
    assert "different versions" in failure(project, "main", "main.out", "profkeep.out")
    project.edit("/* A sm", "\n/* A sm")
    assert "run the tests again" in failure(project, "main")
    project.edit("\n/* A sm", "\r/* A sm")
    assert "a CR alone" in failure(project, "main")


def test_a_source_saved_after_a_run_without_digests_is_not_verified(project):
    drop_digests(project.path / "profkeep.out")
    project.edit("/* A sm", "\n/* A sm")
    moved = f"--path-map={project.json('report')['files'][0]['path'].rpartition('/')[0]}=."
    assert "was saved after" in failure(project, "main", moved, "--strict")


def test_a_new_function_for_which_there_is_no_code(project):
    project.edit("int refund", "static inline int unused(void)\n{\n\treturn 1;\n}\n\nint refund")
    project.build()
    project.test(tests=["light"])
    assert "new function at src/shop.c:51 is not counted" in project.profkeep(
        "report", "--diff", "HEAD").stderr


def test_odd_names_renames_untracked_files_and_submodules(project, work):
    library = Project(work / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    project.commit()
    name = 'src/m\xe4in "a" b.c'
    project.git("mv", "main.c", name)
    project.edit("\treturn shipping(5) != 15;",
                 "\tint extra(void); return shipping(5) != 15 + extra();", name)
    project.edit("weight * 3", "weight * 3 + 0", "lib/src/shop.c")
    (project.path / "extra.c").write_text("int extra(void)\n{\n\treturn 0;\n}")
    project.build("-I.", name, "lib/src/shop.c", "extra.c")
    project.test()
    expected = {"extra.c": (2, 2, []), name[4:]: (1, 1, []), "shop.c": (1, 1, [])}
    assert project.changed() == expected
    project.git("add", "extra.c")
    (work / "a.diff").write_text(project.git("diff", "--submodule=diff", "HEAD"))
    assert project.changed(diff=work / "a.diff") == expected


def compared(project, *words):
    base = project.json("report", "--base", "main.out", *words)["base"]
    return {file["path"].rpartition("/")[2]: (file.get("gained"), file.get("lost"))
            for file in base["files"]}


def test_what_was_gained_and_lost(tested):
    assert compared(tested) == compared(tested, "--diff", "main") \
        == {"main.c": ([19], [21]), "shop.c": ([31, 32], [34])}
    base = tested.json("report", "--base", "main.out")["base"]
    assert base["before"]["lines"] == tested.json("report", "main.out")["lines"]
    assert (base["gained"], base["lost"]) == (3, 2)
    assert (base["added"], base["removed"]) == ({"hit": 2, "total": 4}, {"hit": 1, "total": 1})
    result = tested.profkeep("report", "--base", "main.out")
    assert "only the base ran:\n  main.c:21\n  src/shop.c:34\n" in result.stdout
    assert result.stderr == ""
    assert "does not exist" in tested.profkeep("report", "--base", "none", status=125).stderr


def test_a_base_from_another_folder_with_moved_lines_and_a_rename(project):
    project.git("mv", SOURCE, "src/store.c")
    project.edit("#define FREE", "\n\n\n#define FREE", "src/store.c")
    project.build("main.c", "src/store.c")
    project.test(tests=[test for test in TESTS if test != "guest"])
    expected = {"main.c": ([19], [21]), "store.c": ([34, 35], [37])}
    assert compared(project) == expected
    assert compared(project, "--include", "./src") == {"store.c": expected["store.c"]}
    drop_digests(project.path / "main.out")
    assert compared(project, "--diff", "main") == expected


def test_an_old_base_without_a_diff_matches_no_lines_that_have_moved(project):
    drop_digests(project.path / "main.out")
    assert compared(project) == {"main.c": ([19], [21]), "shop.c": (None, None)}
    assert "cannot tell the gained" in project.profkeep("report", "--base", "main.out").stderr
