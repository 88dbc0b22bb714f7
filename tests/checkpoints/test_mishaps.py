"""Damaged files, kills at the worst moments, a full disk, a lost device and a second run."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

import mdlite
from mdlite.backends.cpu.executor import CpuExecutor
from mdlite.io.checkpoint import read_checkpoint
from mdlite.run.outputs import WRITERS
from tests.core.systems import mdlite_in, simulate
from tests.jigs.parts import VACUUM, cages

from .runs import everything, outputs, run

TOY = cages(), replace(VACUUM, draw_temperature=300)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("alone") / "md"
    run(prefix, *TOY, 100)
    return outputs(prefix)


@pytest.fixture
def prefix(tmp_path):
    """With checkpoints at steps 50 and 65."""
    run(tmp_path / "md", *TOY, 65, checkpoint_every=25)
    return tmp_path / "md"


def change(path, edit):
    path.write_bytes(edit(path.read_bytes()))


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("suffix", "edit", "message"),
    [
        (".checkpoint", lambda content: b"", "md.checkpoint is damaged"),
        (".checkpoint", lambda content: content[:-1], "md.checkpoint is damaged"),
        (".checkpoint", lambda content: flipped(content, 18), "md.checkpoint is damaged"),  # in the version
        (".checkpoint", lambda content: flipped(content, 9000), "md.checkpoint is damaged"),
        (".xtc", lambda content: content[:-1], "md.xtc is shorter"),
        (".trr", lambda content: flipped(content, len(content) - 5), "md.trr differs"),
    ],
)
def test_the_previous_checkpoint_steps_in(alone, prefix, caplog, suffix, edit, message):
    change(prefix.with_suffix(suffix), edit)
    run(prefix, *TOY, 100, resume=True)
    assert outputs(prefix) == alone
    assert message in caplog.text and "md.previous.checkpoint" in caplog.text
    assert read_checkpoint(prefix.with_suffix(".previous.checkpoint")).step == 50


@pytest.mark.parametrize(
    ("pattern", "harm", "message"),
    [
        ("*checkpoint", lambda path: path.write_text("?"), "md.previous.checkpoint is damaged"),
        ("md.xtc", Path.unlink, "md.xtc is missing"),
        ("md.csv", lambda path: change(path, lambda content: flipped(content, 3)), "md.csv differs"),
    ],
)
def test_a_run_that_cannot_be_resumed_is_not_touched(prefix, pattern, harm, message):
    for path in prefix.parent.glob(pattern):
        harm(path)
    before = everything(prefix.parent)
    with pytest.raises(mdlite.InputError, match=message):
        run(prefix, *TOY, 100, resume=True)
    assert everything(prefix.parent) == before


def backups(folder):
    return {name: content for name, content in everything(folder).items() if name.startswith("#")}


@pytest.mark.parametrize(
    ("suffix", "edit"),
    [
        ("csv", lambda content: content + b"checked\n"),
        ("csv", lambda content: content[:-3] + b"xx\n"),  # in the row after the last checkpoint
        ("csv", lambda content: content.replace(b"\n", b",note\n")),
        ("xtc", lambda content: b"another trajectory"),
    ],
)
def test_resuming_keeps_a_copy_of_what_was_edited_and_of_nothing_else(alone, tmp_path, suffix, edit):
    run(tmp_path / "md", *TOY, 60)  # its previous checkpoint is at step 0
    change(path := tmp_path / f"md.{suffix}", edit)
    edited = path.read_bytes()
    run(tmp_path / "md", *TOY, 100, resume=True)
    kept = {name: content for name, content in backups(tmp_path).items() if name.split(".")[1] in WRITERS}
    assert kept == {f"#md.{suffix}.1#": edited} and outputs(tmp_path / "md") == alone


def test_nothing_is_lost_if_an_output_was_moved_and_the_run_stops_again(tmp_path):
    run(tmp_path / "md", *TOY, 60)
    earlier = outputs(tmp_path / "md")
    (tmp_path / "md.xtc").rename(tmp_path / "moved.xtc")
    run(tmp_path / "md", *TOY, 100, resume=True, max_hours=0)
    assert set(earlier.values()) <= set(everything(tmp_path).values())


def test_a_plain_extension_copies_no_output(prefix):
    run(prefix, *TOY, 100, resume=True)
    assert list(backups(prefix.parent)) == ["#md.gro.1#"]


def test_of_a_long_file_only_the_end_is_copied(prefix, monkeypatch):
    monkeypatch.setattr("mdlite.run.cutting.LARGEST_WHOLE_COPY", 100)
    change(prefix.with_suffix(".xtc"), lambda content: content + b"more")
    run(prefix, *TOY, 100, resume=True)
    assert backups(prefix.parent)["#md.xtc.1#"] == b"more"


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: change(path, lambda content: content[:-1])])
def test_resuming_from_the_checkpoint_alone_falls_back_too(alone, prefix, harm):
    harm(prefix.with_suffix(".checkpoint"))
    simulation = simulate(*TOY, "cpu")
    with pytest.warns(mdlite.InputWarning, match="step 50 of"):
        simulation.load_checkpoint(prefix.with_suffix(".checkpoint"))
    assert simulation.step == 50
    words = "run md.checkpoint --resume --steps 100 --backend cpu --threads 1"
    assert "Resuming from step 50" in mdlite_in(prefix.parent, *words.split()).stderr
    assert outputs(prefix) == alone


def test_a_solid_that_started_with_the_compressibility_of_water_resumes(alone, prefix):
    run(prefix, TOY[0], replace(TOY[1], compressibility=(1e-6, 1e-6)), 100, resume=True)
    assert outputs(prefix) == alone


def test_any_exception_leaves_a_word_in_the_log(tmp_path):
    def exhaust(step):
        if step:
            raise MemoryError

    with pytest.raises(MemoryError):
        run(tmp_path / "md", *TOY, 100, progress=exhaust)
    assert "Error: MemoryError\n--resume goes on from" in (tmp_path / "md.log").read_text()


def test_a_kill_before_any_rename_or_sync_loses_nothing(alone, tmp_path, monkeypatch):
    """The files are copied at each such moment, as a kill would leave them, over those of an earlier run."""
    run(tmp_path / "md", *TOY, 30, seed=None)
    moments, earlier = [], outputs(tmp_path / "md")

    def watched(function):
        return lambda *arguments: (moments.append(everything(tmp_path)), function(*arguments))[1]

    with monkeypatch.context() as patch:
        for owner, name in (Path, "rename"), (Path, "replace"), (os, "fsync"):
            patch.setattr(owner, name, watched(getattr(owner, name)))
        run(tmp_path / "md", *TOY, 100, checkpoint_every=70)
    moments = [dict(files) for files in dict.fromkeys(tuple(sorted(files.items())) for files in moments)]
    assert any("md.previous.checkpoint" in files and "md.checkpoint" not in files for files in moments)

    for number, files in enumerate(moments):
        (folder := tmp_path / str(number)).mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        if "#md.checkpoint.1#" in files:
            run(folder / "md", *TOY, 100, resume=True)
            assert outputs(folder / "md") == alone
        else:  # it is still the earlier run's
            run(folder / "md", *TOY, 30, seed=None, resume=True)
        assert set(earlier.values()) <= set(everything(folder).values())


def test_the_outputs_reach_the_disk_before_the_checkpoint_that_counts_on_them(tmp_path, monkeypatch):
    events, rename = [], Path.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: events.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(Path, "replace", lambda path, target: (events.append(target.name), rename(path, target)))
    run(tmp_path / "md", *TOY, 0)
    synced = [(tmp_path / f"md.{suffix}").stat().st_ino for suffix in ("csv", "edr", "xtc", "trr", "checkpoint")]
    assert events[:7] == [*synced, "md.checkpoint", tmp_path.stat().st_ino]


def test_a_second_run_is_refused_before_it_moves_anything(tmp_path):
    def intrude(step):
        before = everything(tmp_path)
        with pytest.raises(mdlite.InputError, match="another run is writing"):
            run(tmp_path / "md", *TOY, 10, resume=step > 0)
        with pytest.raises(mdlite.InputError, match="another run is writing"):
            mdlite.minimize(*TOY, output=tmp_path / "md")
        assert everything(tmp_path) == before

    run(tmp_path / "md", *TOY, 10, progress=intrude)
    assert not (tmp_path / "md.lock").exists()
    (tmp_path / "uv.lock").write_text("not ours")
    run(tmp_path / "uv", *TOY, 10)
    assert (tmp_path / "uv.lock").read_text() == "not ours"


def test_the_backups_of_one_run_share_a_number(prefix):
    before = everything(prefix.parent)
    (prefix.parent / "#md.csv.1#").write_text("older")
    run(prefix, *TOY, 10)
    assert {name: (prefix.parent / f"#{name}.2#").read_bytes() for name in before} == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("suffix", ["csv", "edr", "xtc", "trr", "log", "checkpoint.part", "gro.part"])
def test_a_full_disk_is_named_and_leaves_a_run_that_resumes(alone, prefix, suffix):
    path = f"{prefix}.{suffix}"

    def fill(step):
        """Point the open file at /dev/full, or the one that is about to be opened."""
        if step == 70 and suffix.endswith("part"):
            os.symlink("/dev/full", path)
        for descriptor in os.listdir("/proc/self/fd") if step == 70 else ():
            if os.path.realpath(f"/proc/self/fd/{descriptor}") == path:
                with open("/dev/full", "wb") as full:
                    os.dup2(full.fileno(), int(descriptor))

    with pytest.raises(mdlite.SimulationError, match=f"cannot write {path.removesuffix('.part')}: No space left"):
        run(prefix, *TOY, 100, resume=True, progress=fill)
    run(prefix, *TOY, 100, resume=True)
    assert outputs(prefix) == alone


def test_a_lost_device_is_asked_for_nothing_more(alone, tmp_path, monkeypatch):
    def lost(*_):
        raise mdlite.SimulationError("the device failed")

    def unplug(step):
        for name in ("wait", "read") if step == 70 else ():
            monkeypatch.setattr(CpuExecutor, name, lost)

    with pytest.raises(mdlite.SimulationError, match=r"device failed\n--resume goes on from the checkpoint at step 50"):
        run(tmp_path / "md", *TOY, 100, checkpoint_every=50, progress=unplug)
    assert not (tmp_path / "md.gro").exists()
    monkeypatch.undo()
    run(tmp_path / "md", *TOY, 100, resume=True)
    assert outputs(tmp_path / "md") == alone
