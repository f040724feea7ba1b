"""The files for other tools, against their schemas and their limits."""
import re
from pathlib import Path

from support import exports
from support.compilers import CLANG, GCC, GXX
from support.menu import build, collect
from support.tools import PROFKEEP, ROOT, need, run

GITHUB_COMMENT_LIMIT = 65536
# Sonar prints its schema in its manual, and Debian 13 has no copy. This grammar allows nothing that
# the schema does not. It also insists on version 1, and on both numbers of branches or neither.
SONAR_GRAMMAR = """
<element name="coverage" xmlns="http://relaxng.org/ns/structure/1.0"
         datatypeLibrary="http://www.w3.org/2001/XMLSchema-datatypes">
  <attribute name="version"><value>1</value></attribute>
  <zeroOrMore><element name="file">
    <attribute name="path"/>
    <zeroOrMore><element name="lineToCover">
      <attribute name="lineNumber"><data type="positiveInteger"/></attribute>
      <attribute name="covered"><data type="boolean"/></attribute>
      <optional>
        <attribute name="branchesToCover"><data type="nonNegativeInteger"/></attribute>
        <attribute name="coveredBranches"><data type="nonNegativeInteger"/></attribute>
      </optional>
    </element></zeroOrMore>
  </element></zeroOrMore>
</element>
"""


def test_the_xml_is_valid(work):
    run(ROOT / "tests/debian/source", "trixie", "gcovr", "gcovr")
    dtd, = Path("gcovr").rglob("*coverage-04.dtd")
    Path("sonar.rng").write_text(SONAR_GRAMMAR)
    exports.build_named(GCC, exports.ODD_NAMES, ["--coverage"])
    build(GXX, "stack", "stack.cc")
    build(CLANG)
    collect("./named", "./stack one", "./menu cold")
    run(PROFKEEP, "report", "out", "--include", "*", "--cobertura", "c.xml", "--sonar", "s.xml")
    run(need("xmllint"), "--noout", "--dtdvalid", dtd, "c.xml")
    run(need("xmllint"), "--noout", "--relaxng", "sonar.rng", "s.xml")
    assert "Stack&#60;" in Path("c.xml").read_text()


def test_markdown_of_5000_files_fits_a_comment(work):
    exports.build_named(GCC, [b"long-" * 30 + b"/%d.c" % n for n in range(5000)], ["--coverage"])
    collect("./named")
    markdown = run(PROFKEEP, "report", "out", "--markdown", "-").stdout
    # The tables of --diff and --base have the same budget.
    assert 3 * len(markdown) < GITHUB_COMMENT_LIMIT
    table = exports.rows(exports.render(markdown).find("details/table"))
    assert table[1][:2] == ["Total", "0.1% (2/5001)"]
    assert len(table[2:]) + int(re.search(r"And (\d+) more", markdown)[1]) == 5001
    assert all(row[1] == "0.0% (0/1)" for row in table[2:])
