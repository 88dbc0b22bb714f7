"""The threads that take an ensemble's batches in the background."""

import multiprocessing
import sys
import threading

import pytest

from mdlite import InputError

from .helpers import NPT, bits, ensemble, fluid


def two_replicas():
    return ensemble(fluid(), NPT, temperatures=[300, 305], threads=2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_continues_as_its_parent_does():
    run, fork = two_replicas(), multiprocessing.get_context("fork")
    run.run(20)
    receiver, sender = fork.Pipe()
    fork.Process(target=lambda: sender.send(bits(run, 20)), daemon=True).start()
    assert receiver.poll(60)
    assert receiver.recv() == bits(run, 20)


def test_threads_that_run_out_are_an_input_error(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(InputError, match=r"cannot start 2 threads.*--threads"):
        two_replicas().run(20)
