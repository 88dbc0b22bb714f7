"""A write that fails leaves the earlier file, and no half of a new one."""

import os
import resource
from contextlib import contextmanager

import pytest

from mdlite import nano
from mdlite.cli.build import nanotube

TUBE = nano.nanotube(5, 5, 2)


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot write \S+tube\.\w+: File too large"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("suffix", ["xyz", "pdb", "sdf", "gro"])
@pytest.mark.parametrize("write", [lambda path: nano.write(path, TUBE), lambda path: nanotube(5, 5, 2, output=path)])
def test_a_failed_write_changes_nothing(tmp_path, write, suffix):
    path = tmp_path / f"tube.{suffix}"
    with little_room():
        write(path)
    assert not any(tmp_path.iterdir())
    path.write_text("earlier")
    with little_room():
        write(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_a_failed_save_keeps_the_earlier_one(tmp_path):
    path, pair = tmp_path / "tube.mdlite", nano.parameterize(TUBE, "uff")
    nano.save(path, *pair)
    with little_room():
        nano.save(path, *pair)
    assert list(tmp_path.iterdir()) == [path] and len(nano.read(path)) == len(TUBE)


def test_links_modes_and_a_file_with_the_drafts_name_are_kept(tmp_path):
    path, link, other = tmp_path / "tube.xyz", tmp_path / "link.xyz", tmp_path / "tube.xyz.part"
    path.touch(0o600)
    link.symlink_to(path)
    other.write_text("not ours")
    nano.write(link, TUBE)
    assert link.is_symlink() and len(nano.read(path)) == len(TUBE) and path.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "#tube.xyz.part.1#").read_text() == "not ours"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.xyz")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        nano.write(pipe, TUBE[:2])
        assert reader.readline() == "2\n" and pipe.is_fifo()
