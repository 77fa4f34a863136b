import re

from tests import ROOT

INDEX = ROOT / "docs/README.md"
MANUAL = set(ROOT.glob("docs/**/*.md"))
PAGES = MANUAL | set(ROOT.glob("*.md")) | {ROOT / "sdk/README.md", ROOT / "sdk/typescript/README.md"}


def prose(page):
    """The page without its code blocks, where a comment would look like a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page}: {target}#{anchor}"
        for page in sorted(PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_links_to_every_page():
    assert MANUAL - {target for target, _ in links(INDEX)} == {INDEX}
