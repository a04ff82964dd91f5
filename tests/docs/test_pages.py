"""The manual's links resolve, its index is complete, and its generated page is current."""

import re
import runpy

import pytest

from tests.support.requirements import ROOT

DOCS = ROOT / "docs"
FOLDERS = ("docs", "deploy", "examples", "policies")
PAGES = [ROOT / "README.md", *sorted(p for name in FOLDERS for p in (ROOT / name).rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_in_an_index():
    listed = {file for index in DOCS.rglob("README.md") for file, _ in links(index)}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_the_pages_that_code_names_exist():
    files = [
        ROOT / "docker-compose.yml",
        *ROOT.glob("deploy/**/*.*"),
        *ROOT.glob("service/**/*.py"),
    ]
    for file in files:
        for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), f"{file} names {name}"


def test_the_settings_page_is_current():
    generator = runpy.run_path(str(DOCS / "generate_settings.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["render"](), "run `make docs`"
