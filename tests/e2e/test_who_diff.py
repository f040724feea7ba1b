"""profkeep who --diff, and who's ranges and files."""
import os
import shutil

import pytest

from support.changes import DISCOUNT, PRICE, SHIPPING, SOURCE, TESTS, Project, drop_digests
from support.compilers import CLANG, GCC, GXX
from support.output import edit_run
from support.tools import need, run

# An edit of the library, the tests to name from a run of the base, and what cannot be judged.
EDITS = {
    "statement": ("total -= 1;", "total -= 2;", ["guest"], []),
    "body without braces": ("return -1;", "return -2;", ["negative"], []),
    "a body and the next statement": ("0;\n\treturn weight * 3;", "1;\n\treturn weight * 4;",
                                      SHIPPING, []),
    "continued condition": ("total > 100", "total > 300", ["guest", "member"], []),
    "insertion": ("\t\ttotal -= 5;", "\t\ttotal++;\n\t\ttotal -= 5;", ["member"], []),
    "insertion at a block's end": ("total -= 1;\n", "total -= 1;\n\t\ttotal++;\n", ["guest"], []),
    "inserted block": ("\treturn weight * 3;", "\tif (weight > 4) {\n\t\treturn 1;\n\t}\n"
                       "\treturn weight * 3;", ["heavy"], []),
    "insertion that frees a body": ("\t\treturn 0;", "\t\tweight++;\n\t\treturn 0;", SHIPPING, []),
    "deletion": ("\t\ttotal -= 10;\n", "", ["member"], []),
    "deleted break": ("PRICES[0];\n\t\tbreak;\n", "PRICES[0];\n", ["first"], []),
    "case's value": ("case 1:", "case 7:", PRICE, []),
    "new case": ("\tcase 1:", "\tcase 7:\n\tcase 1:", PRICE, []),
    "deleted else": ("} else {", "} {", DISCOUNT, []),
    "declaration": ("int net;", "char net;", PRICE, []),
    "signature": ("int shipping(int weight)", "int shipping(char weight)", SHIPPING, []),
    "code made a comment": ("\t\ttotal -= 10;\n", "/*\n\t\ttotal -= 10;\n*/\n", ["member"], []),
    "#if 0": ("\t\ttotal -= 10;\n", "#if 0\n\t\ttotal -= 10;\n#endif\n", DISCOUNT, []),
    "function that never ran": ("days < 30", "days < 14", [], []),
    "comment": ("/* Light parcels go free. */", "/*\n\t * Free.\n\t */\n", [], []),
    "static function": ("int refund", "static int one(void)\n{\n\treturn 1;\n}\n\nint refund",
                        [], []),
    "public function": ("int refund", "int abs(int n)\n{\n\treturn 1;\n}\n\nint refund",
                        [], ["other-function"]),
    "table": ("{10, 20, 30}", "{10, 21, 30}", PRICE, ["declaration"]),
    "macro": ("WEIGHT 2", "WEIGHT 2 - 2", SHIPPING, ["macro"]),
    "include": ('"shop.h"\n', '"shop.h"\n#include <stdio.h>\n', [], ["macro"]),
    "lost brace": ("\t}\n\treturn total;", "\treturn total;", TESTS, ["unbalanced"]),
}


@pytest.fixture(scope="module", params=[GCC, CLANG])
def stored(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("who") / "shop", request.param)
    project.build()
    project.test()
    return project


@pytest.fixture
def base(stored):
    """The project, with a run of its last commit."""
    yield stored
    stored.git("reset", "-q", "--hard")
    stored.git("clean", "-qfd")


@pytest.fixture
def project(work):
    return Project(work / "shop")


def test_each_kind_of_edit_against_a_run_of_the_base(base):
    original = (base.path / SOURCE).read_text()
    answers = {}
    for name, (old, new, _, _) in EDITS.items():
        base.edit(old, new)
        answers[name] = base.who()
        (base.path / SOURCE).write_text(original)
    assert answers == {name: (tests, causes) for name, (_, _, tests, causes) in EDITS.items()}


def test_what_cannot_be_judged_is_told(base):
    base.edit("FREE_WEIGHT 2", "FREE_WEIGHT 0")
    base.edit("PERCENT 20", "PERCENT 25", "src/shop.h")
    base.edit("all:", "all: more", "Makefile")
    base.edit("A shop", "The shop", "README.md")
    base.edit("total -= 1;", "total -= 2;")
    (base.path / "new.c").write_text("int more(void) { return 1; }\n")
    result = base.profkeep("who", "--diff", "main", "--strict", status=1)
    assert "guest" in result.stdout.split() and "member" not in result.stdout.split()
    for text in ("Makefile: a build file", "README.md: not a source", "new.c: a new source",
                 "src/shop.c:4: a macro", "src/shop.h"):
        assert f"cannot judge {text}" in result.stderr
    assert base.who("--skip", "*.md", "--skip", "src", "--skip", "new.c") == ([], ["build-file"])


def test_a_headers_comment_and_an_excluded_source(base):
    base.edit("What the", "All that the", "src/shop.h")
    base.edit("weight * 3", "weight * 4")
    (base.path / "profkeep.conf").write_text("exclude = src\n")
    result = base.profkeep("who", "--diff", "HEAD", "--strict")
    assert (result.stdout, result.stderr) == ("heavy\n", "")


def test_a_diff_file_whether_or_not_it_is_applied(base, work):
    base.edit("/* A small", "\n\n\n\n\n/* A small")
    base.edit("total -= 1;", "total -= 2;")
    for context in "-U0", "-U3":
        (work / f"{context}.diff").write_text(base.git("diff", context))
        assert base.who(diff=work / f"{context}.diff") == (["guest"], [])
    base.git("checkout", ".")
    for context in "-U0", "-U3":
        assert base.who(diff=work / f"{context}.diff") == (["guest"], [])
    (base.path / SOURCE).unlink()
    assert base.who(diff=work / "-U3.diff") == (TESTS, ["no-text"])


def test_ranges_files_and_the_default_directory(base):
    def who(*words):
        return base.profkeep("who", *words).stdout.split()

    first, last = base.line("total -= 10"), base.line("total -= 1;")
    assert who(f"shop.c:{first}-{last}") == who("profkeep.out", f"{SOURCE}:{first}-{last}") \
        == ["guest", "member"]
    assert who(SOURCE) == who("main.c") == who("main") == TESTS
    assert who("refund") == []
    for place, message in (("shop.c:9-8", "not a range"), ("shop.c:1-3", "has code at shop.c:1-3"),
                           ("hop.c", "or a source named 'hop.c'"), ("profkeep.out", "give a fun")):
        assert message in base.profkeep("who", place, status=125).stderr


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_a_run_of_the_new_code(work, compiler):
    project = Project(work / "shop", compiler)
    project.edit("/* A small", "\n\n\n\n\n/* A small")
    project.edit("\tdefault:", "\tcase 7:\n\t\treturn 1;\n\tdefault:")
    project.edit("\t\ttotal -= 10;\n", "")
    project.edit("\treturn weight * 3;", "\tweight++;\n\treturn weight * 3;")
    project.build()
    project.test()
    assert project.who() == project.who("--run-of", "new") == (["heavy", "member", "other"], [])
    assert "the run is of the new" in project.profkeep(
        "who", "--diff", "HEAD", "--run-of", "base", status=125).stderr


def test_runs_whose_version_is_not_simply_one_side(project):
    project.build()
    project.test()
    shutil.copytree(project.path / "profkeep.out", project.path / "old.out")
    drop_digests(project.path / "old.out")
    project.edit("\t\ttotal -= 1;", "\t\ttotal -= 2;")
    project.edit("#define FREE", "\n" * 9 + "#define FREE")

    # Nine lines further down, the base has the code of `shipping`.
    assert project.who("old.out") == (["guest", "light"], [])
    assert "--run-of" in project.profkeep("who", "old.out", "--diff", "HEAD").stderr
    assert project.who("old.out", "--run-of", "base") == (["guest"], [])

    # The source is the new one, but the program has not been rebuilt.
    os.utime(project.path / "program", (1, 1))
    project.test("stale.out")
    assert project.who("stale.out") == (["guest", "light"], [])

    project.commit()
    project.edit("\t\ttotal -= 2;", "\t\ttotal -= 3;")
    assert project.who() == (DISCOUNT, ["other-version"])


def test_a_run_that_is_behind_in_a_source_outside_the_change(base):
    base.edit("discount(200, 0)", "discount(-200, 0)", "main.c")
    base.edit("return -1;", "return -2;")
    only_library = base.git("diff", SOURCE)
    assert base.who(diff="-", input=only_library) == (["negative"], ["other-version"])
    assert base.who("--skip", "main.c", diff="-", input=only_library) == (["negative"], [])


def test_a_run_from_another_folder_and_a_rename(project, work):
    project.build()
    project.test()
    project.path = project.path.rename(work / "checkout")
    project.edit("weight * 3", "weight * 4")
    (project.path / SOURCE).rename(project.path / "src/store.c")
    assert project.who() == (["heavy"], [])
    project.git("add", "-A")
    assert project.who("../profkeep.out", cwd="src") == (["heavy"], [])


def test_counts_without_a_label_and_an_incomplete_run(project):
    project.build()
    project.test(more="./program guest")
    project.edit("weight * 3", "weight * 4")
    assert project.who() == (["heavy"], [])
    project.edit("total -= 1;", "total -= 2;")
    assert project.who() == (["guest", "heavy"], ["unlabelled"])
    edit_run(project.path / "profkeep.out", complete=False)
    assert project.who()[1] == ["incomplete", "unlabelled"]


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_labels_whose_derived_counts_miss_a_line(work, compiler):
    project = Project(work / "shop", compiler)
    project.edit("\treturn weight * 3;", "\tweight = *(volatile int *)0;\n\treturn weight * 3;")
    project.edit("\tif (total < 0)", "\tif (total == -5 && !setjmp(place))\n\t\tjump();\n"
                 "\tif (total < 0)")
    project.edit("static const", "#include <setjmp.h>\nstatic jmp_buf place;\n"
                 "static void jump(void) { longjmp(place, 1); }\nstatic const")
    project.commit()
    project.build()
    project.test()
    project.edit("*(volatile int *)0", "weight + 0")
    assert project.who() == (["heavy"], [])
    project.git("checkout", ".")
    project.edit("return -1;", "return -2;")
    assert "negative" in project.who()[0]


@pytest.mark.parametrize("level, causes", [("-O0", []), ("-O2", ["inlined"])])
def test_a_call_that_gcc_folds_away(project, level, causes):
    (project.path / "half.c").write_text("""static int half(int n)
{
    if (n == 1)
        return 5;
    return n / 2;
}
int main(int argc, char **argv)
{
    return (*argv[1] == 'c' ? half(1) : half(*argv[1])) == 0;
}
""")
    project.commit()
    project.build(level, "half.c")
    project.test(tests=["constant", "variable"])
    project.edit("return 5", "return 0", "half.c")
    labels, told = project.who()
    assert told == causes and (causes or labels == ["constant"])


def test_rust_and_its_panics(work):
    project = Project(work / "crate", program="panics")
    run(need("rustc"), "--test", "-g", "-Cinstrument-coverage", "main.rs", "-o", "program",
        *project.profkeep("flags", "--rust").stdout.split(), cwd=project.path)
    project.test(tests=["failing", "large", "seven", "small"])
    project.path = project.path.rename(work / "checkout")
    project.edit("0 => 1", "0 => 2", "main.rs")
    assert project.who() == (["failing", "large", "small"], [])
    project.edit("fn check", "/// ```\n/// check(1);\n/// ```\nfn check", "main.rs")
    assert project.who()[1] == ["doctest"]


def test_a_line_that_one_instance_of_a_template_lacks(work):
    project = Project(work / "shop", GXX)
    (project.path / "h.cc").write_text(
        "template <class T> int h(T x)\n{\n\tif (sizeof(T) == 4 && x > 0)\n\t\treturn 2;\n"
        "\treturn 0;\n}\nint main(int c, char **v) { return *v[1] == 'l' ? h<long>(c) : h(c); }\n")
    project.commit()
    project.build("h.cc")
    project.test(tests=["int", "long"])
    project.edit("== 4", ">= 4", "h.cc")
    assert project.who() == (["int", "long"], [])


def test_cover_and_code_that_no_test_is_linked_with(project):
    (project.path / "tool.c").write_text("int tool(void)\n{\n\treturn 1;\n}\n")
    project.commit()
    project.edit("return 1", "return 2", "tool.c")
    script = "cc -c tool.c && cc main.c src/shop.c -o program && PROFKEEP_LABEL=t ./program"
    for option, message in ("--diff=nope", "neither a file"), ("--diff=-", "standard input"):
        assert message in project.profkeep("cover", option, "--", "touch", "ran", status=125).stderr
    assert not (project.path / "ran").exists()
    assert "tool.c:3" in project.profkeep(
        "cover", "--no-bpf", "--diff=HEAD", "--fail-under=1", "--", "sh", "-c", script,
        status=1).stdout
    assert project.who() == ([], [])
    for place in "tool", "tool.c", "tool.c:3":
        assert project.profkeep("who", place).stdout == ""
    assert "would replace its base" in project.profkeep(
        "cover", "--base", "profkeep.out", "--", "true", status=125).stderr
