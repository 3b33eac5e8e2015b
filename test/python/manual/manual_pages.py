"""The pages of the manual, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# As in CommonMark, a fence that is never closed runs to the end of the page.
_FENCE = re.compile(r"^([ >]*)(`{3,}|~{3,})(.*)\n((?s:.*?))(?:^\1\2 *$|\Z)", re.MULTILINE)


@dataclass
class Block:
    line: int
    language: str
    mark: str
    text: str


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    markdown = page.read_text(encoding="utf-8")
    for match in _FENCE.finditer(markdown):
        indent, _, info, text = match.groups()
        language, _, mark = info.strip().partition(" ")
        line = markdown.count("\n", 0, match.start(4)) + 1
        yield Block(line, language, mark, re.sub(f"(?m)^{indent}", "", text))


def prose_of(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))
