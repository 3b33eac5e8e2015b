"""What the manual points to exists."""

import re

import pytest
from manual_pages import PAGES, ROOT, name_of, prose_of

FOLDERS = r"\.ci|benchmarks|cmake|docs|examples|include|lib|python|scripts|test|tools"


def links_of(page):
    prose = re.sub(r"`[^`]*`", "", prose_of(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)", prose) if "://" not in link]


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {
        f"{slug}-{earlier}" if (earlier := slugs[:k].count(slug)) else slug
        for k, slug in enumerate(slugs)
    }


def resolves(link, page):
    path, _, anchor = link.partition("#")
    found = (page.parent / path).resolve() if path else page
    if not (found.exists() and found.is_relative_to(ROOT)):
        return False
    return not anchor or anchor in anchors_of(found)


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/*/*.md"))], ids=name_of)
def test_links_and_anchors_resolve(page):
    assert [link for link in links_of(page) if not resolves(link, page)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_named_paths_exist(page):
    paths = re.findall(rf"`((?:{FOLDERS})/[^`\s]*)", prose_of(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link for link in links_of(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()
