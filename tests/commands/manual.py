"""The manual's pages, and the fenced blocks, tables and links on them."""

import re
from dataclasses import dataclass

from conftest import ROOT

PAGES = ["README.md", "data/README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
FENCE = re.compile(
    r"^(?: *<!-- not run: (?P<excuse>.+) -->\n\n?)?"
    r" *```(?P<language>\w*)\n(?P<text>(?:.*\n)*?) *```$",
    re.MULTILINE,
)


@dataclass
class Block:
    language: str
    text: str
    excuse: str | None


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", text_of(page))


def blocks(page):
    return [Block(**match.groupdict()) for match in FENCE.finditer(text_of(page))]


def table(page, heading):
    """The rows of the table between this heading and the next, with no backticks."""
    section = re.search(rf"^#+ {heading}\n(.*?)^#", prose(page), re.MULTILINE | re.DOTALL)[1]
    _header, _rule, *rows = (line for line in section.splitlines() if line.startswith("|"))
    return [[cell.strip(" `") for cell in row.strip("|").split("|")] for row in rows]


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    targets = re.findall(r'(?:\]\(|src=")([^)"]+)', prose(page))
    return [target for target in targets if "://" not in target]
