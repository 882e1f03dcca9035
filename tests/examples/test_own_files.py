"""The small examples replace only files that they made, and trust only results that fit."""

import runpy
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example in this process, in an empty folder, and return the lines it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # leave this process's handlers alone

    def call(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *options])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return call


def test_collect_pairs_no_edited_frequency_with_an_old_result(run):
    Path("frequencies.txt").write_text("0.6 1 1.1")
    for index in "012":
        run("oscillator.py", "--index", index)
    Path("frequencies.txt").write_text("1.6 1.00 1,1 2")
    assert run("collect.py") == [
        "0: frequency 1.6, no result (the saved one is for 0.6)",
        "1: frequency 1.00, amplitude 1.47",
        "2: frequency 1,1, no result",
        "3: frequency 2, no result",
    ]
    run("oscillator.py", "--index=0")
    assert run("collect.py")[0] == "0: frequency 1.6, amplitude 0.31"


def test_the_sweep_keeps_another_programs_result(run):
    Path("frequencies.txt").write_text("0.6")
    theirs = Path("runs/0/result.json")
    theirs.parent.mkdir(parents=True)
    theirs.write_text('{"accuracy": 0.9}')
    with pytest.raises(SystemExit, match="is from another program"):
        run("oscillator.py", "--index=0")
    assert theirs.read_text() == '{"accuracy": 0.9}'


def test_resume_keeps_what_else_is_in_its_folder(run):
    Path("out/0").mkdir(parents=True)
    np.savez("out/seed-1.npz", step=1, x=np.ones(1000), velocity=np.ones(1000))
    before = Path("out/seed-1.npz").read_bytes()
    with pytest.raises(SystemExit, match=r"^0$"):
        run("resume.py", "--run=out", "--steps=2")
    with pytest.raises(SystemExit, match="is from another program"):
        run("resume.py", "--run=out", "--steps=2", "--seed=1")
    assert {path.name for path in Path("out").iterdir()} == {"0", "seed-0.npz", "seed-1.npz"}
    assert Path("out/seed-1.npz").read_bytes() == before
