"""Each link in a page, and each mention of a page in any other file, leads somewhere."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lab import PROJECT

CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!https?:)([^)\s]+)\)")
MENTION = re.compile(r"\bdocs/[\w/.-]+\.(?:md|svg)\b(?:#[\w-]+)?")


def files(root: Path) -> Iterator[Path]:
    """Without git, which the source tarball lacks."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in ("build", "__pycache__", "shared")]
        folders[:] = [name for name in folders if name == ".ci" or not name.startswith(".")]
        yield from (Path(folder, name) for name in names if Path(folder, name).is_file())


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_ends(root: Path) -> list[str]:
    found = []
    for file in sorted(files(root)):
        if file.suffix == ".md":
            base, targets = file.parent, RELATIVE_LINK.findall(prose(file))
        else:
            base, targets = root, MENTION.findall(file.read_text("utf-8", errors="replace"))
        for target in targets:
            path, _, anchor = target.partition("#")
            page = base / path if path else file
            if not page.exists() or (anchor and anchor not in anchors(page)):
                found.append(f"{file.relative_to(root)}: {target}")
    return found


def test_every_link_and_mention_leads_somewhere() -> None:
    assert dead_ends(PROJECT) == []


def test_a_missing_page_or_heading_is_found(tmp_path: Path) -> None:
    docs = tmp_path / "docs"
    docs.mkdir()
    (docs / "a.md").write_text("## The `gate`'s share\n```sh\n# a comment\n```\n[](#a-comment)\n")
    (docs / "b.md").write_text("[](a.md#the-gates-share) [](a.md#gone) [](c.md) [](https://c.md)\n")
    (tmp_path / "x.h").write_text(f"/* See {docs.name}/a.md and {docs.name}/c.md. */\n")

    assert dead_ends(tmp_path) == [
        f"{docs.name}/a.md: #a-comment",
        f"{docs.name}/b.md: a.md#gone",
        f"{docs.name}/b.md: c.md",
        f"x.h: {docs.name}/c.md",
    ]


def test_the_readme_lists_every_page() -> None:
    links = RELATIVE_LINK.findall(prose(PROJECT / "README.md"))
    pages = {str(page.relative_to(PROJECT)) for page in (PROJECT / "docs").rglob("*.md")}

    assert pages - set(links) == set()


def test_the_code_map_has_every_folder() -> None:
    page = prose(PROJECT / "docs/architecture.md")
    sources = [*PROJECT.glob("lib/**/*.c"), *PROJECT.glob("cmd/**/*.c")]
    folders = {str(source.parent.relative_to(PROJECT)) for source in sources}

    assert set(re.findall(r"^\| `((?:lib|cmd)/[\w/-]+)` \|", page, re.MULTILINE)) == folders


def test_every_reason_of_the_planner_is_listed() -> None:
    table = (PROJECT / "lib/plan/reasons.c").read_text()
    names = set(re.findall(r'\.name = "(\w+)"', table))
    page = prose(PROJECT / "docs/reference/fields.md")

    assert "TooSlow" in names
    assert {name for name in names if f"`{name}`" not in page} == set()
