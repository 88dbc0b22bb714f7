"""What the manual names exists, and the page of settings has every field."""

import pkgutil
import re
from dataclasses import fields

import pytest

import mdlite

from .pages import PAGES, ROOT

ENTRY_POINT_GROUPS = {"mdlite.fft", "mdlite.backend"}
SHORT = {"nano": "mdlite.nano", "plan": "mdlite.plan", **{name: f"mdlite.{name}" for name in mdlite.__all__}}


def exists(name):
    owner, _, last = name.rpartition(".")
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):  # a dataclass's field without a default is no attribute of the class
        return "." in name and exists(owner) and last in getattr(pkgutil.resolve_name(owner), "__annotations__", ())
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_dotted_name_exists(page):
    found = re.findall(rf"(?<![\w./-])(mdlite|{'|'.join(SHORT)})((?:\.[A-Za-z_]\w*)+)", page.read_text("utf-8"))
    names = {SHORT.get(first, first) + rest for first, rest in found} - ENTRY_POINT_GROUPS
    assert not [name for name in sorted(names) if not exists(name) and not name.endswith(".py")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_source_file_exists(page):
    named = re.findall(r"`((?:\w+/)+\w+\.(?:py|c|h))`", page.read_text("utf-8"))
    folders = ROOT, ROOT / "mdlite", ROOT / "mdlite/engine"
    assert not [name for name in named if not any((folder / name).exists() for folder in folders)]


def test_a_name_that_does_not_exist_is_noticed():
    assert exists("mdlite.System.masses") and not exists("mdlite.io.load") and not exists("mdlite.System.mass")


def test_the_page_of_settings_lists_each_field():
    listed = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE))
    assert listed == {item.name for kind in (mdlite.Settings, mdlite.Bath) for item in fields(kind)}
