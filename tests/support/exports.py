"""Reading the files that `report` writes for other tools, with other people's parsers."""
import re
from pathlib import Path
from xml.etree import ElementTree

from support.menu import runtime_flags
from support.tools import need, run

# Sources' names with all that could end a string, a cell or a code span, or be taken for markup.
ODD_NAMES = [b"a&b<c>\"d'.c", b"tab\tnew\nline\r.c", b"bell\x07.c", b"latin\xe9.c",
             b"\xef\xbf\xbe.c", "naïve 日本.c".encode(), b"a|b\\|c.c", b"`tick`` .c",
             b" *x* [y](z) @me #1 :+1: www.a.org.c", b"<img src=x>]]>.c"]


def build_named(compiler, names, flags):
    """Builds ./named, with a function in a source of each name. The sources do not exist."""
    text = "".join('#line 1 "{}"\nint f{}(int x) {{ return x ? 1 : 2; }}\n'.format(
        "".join(f"\\{byte:03o}" for byte in bytes(Path.cwd()) + b"/" + name), number)
        for number, name in enumerate(names))
    Path("named.c").write_text("int f0(int);\nint main(void) { return !f0(1); }\n" + text)
    run(need(compiler), "named.c", *flags, *runtime_flags("--gcc"), "-o", "named")


def cobertura(path):
    """{source: {line: (count, branches taken, branches)}}"""
    def figures(line):
        branches = re.search(r"\((\d+)/(\d+)\)", line.get("condition-coverage", "(0/0)"))
        return int(line.get("hits")), int(branches[1]), int(branches[2])

    return {source.get("filename"): {int(line.get("number")): figures(line)
                                     for line in source.findall("lines/line")}
            for source in ElementTree.parse(path).iter("class")}


def sonar(path):
    """{source: {line: (whether it ran, branches taken, branches)}}"""
    def figures(line):
        return ({"true": True, "false": False}[line.get("covered")],
                int(line.get("coveredBranches", 0)), int(line.get("branchesToCover", 0)))

    return {source.get("path"): {int(line.get("lineNumber")): figures(line) for line in source}
            for source in ElementTree.parse(path).getroot()}


def render(markdown):
    """The page that GitHub's parser makes, as an element."""
    html = run(need("cmark-gfm"), "--unsafe", "-e", "table", "-e", "autolink", "-e",
               "strikethrough", input=markdown).stdout
    return ElementTree.fromstring(f"<page>{html}</page>")


def rows(table):
    return [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]
