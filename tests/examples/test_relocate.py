"""The storage guide's script, which moves a folder and leaves a link."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "docs/examples/relocate.sh"


@pytest.mark.parametrize("trouble", [None, "taken", "inside", "no parent"])
def test_relocate_loses_nothing(tmp_path, trouble):
    old = tmp_path / "a cache"
    old.mkdir()
    (old / ".token").write_text("mine")
    (old / "read-only/inner").mkdir(parents=True)
    (old / "read-only").chmod(0o555)  # as in virtualenv's cache
    new = {"inside": old / "new", "no parent": tmp_path / "a/b"}.get(trouble, tmp_path / "new")
    if trouble == "taken":
        new.mkdir()
    for _ in range(2):
        done = subprocess.run(["bash", SCRIPT, f"{old}/", new])
        assert bool(done.returncode) == bool(trouble) != old.is_symlink()
        assert (old / ".token").read_text() == "mine"


@pytest.fixture
def old(tmp_path):
    """A folder in a home that is itself reached through a link, as on many clusters."""
    (tmp_path / "disk/ada/a cache/sub").mkdir(parents=True)
    (tmp_path / "home").symlink_to("disk/ada")
    (tmp_path / "home/a cache/blob").write_text("inside")
    return tmp_path / "home/a cache"


def relocate(old):
    new = old.parents[1] / "new & far"
    subprocess.run(["bash", SCRIPT, old, new], check=True)
    assert old.readlink() == new
    return new


def test_every_link_leads_to_the_same_file_afterwards(old):
    home = old.parent.resolve()
    (home / "v1").write_text("outside")
    (home / "current").symlink_to("v1")
    (old / "here").symlink_to(".")
    links = {
        "sub/stays": ("../blob", "inside"),
        "sub/comes back": ("../../a cache/blob", "inside"),
        "sub/leaves": ("../../v1", "outside"),
        "sub/chained": ("../to a link", "outside"),
        "to a link": ("../current", "outside"),
        "through a link": ("here/../v1", "outside"),
        "absolute": (home / "v1", "outside"),
        "not yet": ("../later", "later"),
    }
    for name, (target, _) in links.items():
        (old / name).symlink_to(target)
    new = relocate(old)
    (home / "later").write_text("later")
    for name, (_, content) in links.items():
        assert (old / name).read_text() == content, name
    assert (new / "sub/stays").readlink() == Path("../blob")
    assert (new / "to a link").readlink() == home / "current"


def test_hard_links_stay_one_file(old):
    (old / "sub/twin").hardlink_to(old / "blob")
    new = relocate(old)
    assert (new / "sub/twin").samefile(new / "blob")
