"""The manual keeps up with the code."""
import re

from support.tools import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_every_cause_is_explained():
    code = "".join(path.read_text() for path in ROOT.glob("userspace/**/*.c"))
    causes = set(re.findall(r'struct cause \w+(?:\[\])? = \{+\s*(?:\.id = )?"([a-z-]+)"', code))
    manual = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("troubleshooting", "gcc"))
    assert len(causes) > 30
    assert {cause for cause in causes if f"`{cause}`" not in manual} == set()


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
                                  for text in headings], (page, anchor)
