"""Ctrl-C and other signals as a request to stop in good order."""

import os
import signal
import socket
import threading
import time
from contextlib import ExitStack, suppress

REPEAT_TIME = 0.03  # s; launchers such as `timeout` pass one signal on twice


class StopRequest(ExitStack):
    """From `listen` until the exit, SIGINT, SIGTERM and SIGHUP only set `stopped`. A further Ctrl-C exits."""

    stopped = False

    def listen(self) -> None:
        self._numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            self._numbers.append(signal.SIGHUP)
        # Python's handlers wait until compiled code returns. A thread hears of each signal at once.
        receiver, sender = socket.socketpair()
        self.enter_context(sender).setblocking(False)
        self.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False))
        with suppress(RuntimeError):  # no thread is to be had
            threading.Thread(target=self._watch, args=(receiver,), daemon=True).start()
        for number in self._numbers:
            self.callback(signal.signal, number, signal.signal(number, self._stop))

    def _stop(self, *_: object) -> None:
        self.stopped = True

    def _watch(self, receiver: socket.socket) -> None:
        first = None
        with receiver:
            while received := receiver.recv(1):
                if first is None and received[0] in self._numbers:
                    first = time.monotonic()
                    _say("Stopping in good order. Ctrl-C now stops at once.")
                elif first and received[0] == signal.SIGINT and time.monotonic() > first + REPEAT_TIME:
                    _say("mdlite: stopped at once. The files are as a kill leaves them.")
                    os._exit(128 + signal.SIGINT)


def _say(text: str) -> None:
    """Without the locks of sys.stderr, which the main thread may hold."""
    with suppress(OSError):
        os.write(2, f"\n{text}\n".encode())
