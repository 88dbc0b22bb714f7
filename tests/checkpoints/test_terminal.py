"""The commands, when their terminal goes away, signals come or the memory runs out."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from mdlite import Settings
from mdlite.cli.progress import RunProgress, describe_progress
from tests.core.systems import command


@pytest.fixture
def words(small_water_file):
    return command("run", small_water_file, "--backend", "cpu", "--threads", 1, "--json")


@pytest.mark.parametrize("close", [True, False], ids=["closed", "without a reader"])
def test_a_run_needs_no_standard_error(tmp_path, words, close):
    reader, writer = os.pipe()
    os.close(reader)
    options = {"preexec_fn": lambda: os.close(2)} if close else {"stderr": writer}
    done = subprocess.run([*words, "--steps", "10"], cwd=tmp_path, stdout=subprocess.PIPE, **options)
    os.close(writer)
    assert done.returncode == 0 and json.loads(done.stdout)["finished"] and (tmp_path / "md.gro").exists()


def test_a_terminal_that_hangs_up_stops_a_run_with_a_checkpoint(tmp_path, words):
    ours, theirs = os.openpty()
    terminal = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    terminal["preexec_fn"] = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    with subprocess.Popen([*words, "--steps", "-1", "--max-hours", "0.03"], cwd=tmp_path, **terminal) as process:
        os.close(theirs)
        while b"ns/day" not in os.read(ours, 10_000):
            pass
        os.close(ours)
        time.sleep(0.3)  # the bar is drawn again
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0 and "Stopped on request" in (tmp_path / "md.log").read_text()


def test_a_second_ctrl_c_does_not_wait_for_compiled_code():
    script = """
import hashlib
from mdlite.cli.signals import StopRequest
with StopRequest() as request:
    request.listen()
    print(flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # minutes in C
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.terminate()
            assert b"good order" in process.stderr.readline() + process.stderr.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()


def test_no_numbers_and_no_stream_fail_the_progress(monkeypatch):
    assert describe_progress(Settings(steps=10**30), 5, 1e-3).endswith("over a century left")
    assert describe_progress(Settings(steps=100), 40, 1.0) == "step 40, 0.2 ns/day, 0:01:00 left"
    monkeypatch.setattr("mdlite.cli.progress.LINE_PERIOD", 0)
    monkeypatch.setattr(sys, "stderr", object())
    with RunProgress(Settings(steps=10**400)) as progress:
        assert [progress(0), progress(1)] == [False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_memory_that_runs_out_is_a_message(tmp_path, small_water_file):
    (tmp_path / "fine.mdp").write_text("coulombtype = pme\nrcoulomb = 0.7\nrvdw = 0.7\nfourierspacing = 0.0032\n")
    energy = command("energy", small_water_file, "--mdp", "fine.mdp", "--backend", "cpu", "--threads", 1)
    limited = ["sh", "-c", 'ulimit -v 1500000; exec "$@"', "sh", *energy]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "the memory ran out" in done.stderr and "Traceback" not in done.stderr
