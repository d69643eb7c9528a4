"""Progress bars."""

import signal
import sys
import threading
import time

import pytest

from mmcd._core import progress
from mmcd._core.resources import limit_threads


@pytest.fixture
def terminal(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_is_interactive", lambda: True)
    return capsys


def wait_until_printed(terminal, text):
    deadline = time.monotonic() + 20
    while text not in terminal.readouterr().err:
        assert time.monotonic() < deadline, text
        time.sleep(0.005)


def test_a_quick_step_prints_nothing(terminal):
    assert progress.map_with_progress("Doubling", lambda x: 2 * x, [1, 2]) == [2, 4]
    assert terminal.readouterr().err == ""


def test_nested_steps_share_a_line_that_is_cleared_after_an_error(terminal, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0.15)
    with pytest.raises(KeyError), progress.report_progress("Outer"):
        wait_until_printed(terminal, "Outer...")
        with progress.report_progress("Inner", 4) as advance:
            advance()
            wait_until_printed(terminal, "Outer > Inner:  25%")
            raise KeyError
    assert terminal.readouterr().err.rstrip("\r").rsplit("\r")[-1].isspace()


def test_redirected_output_has_no_bar(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    progress.map_with_progress("Doubling", lambda x: 2 * x, [1, 2])
    assert capsys.readouterr().err == ""


@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="no signals")
def test_an_interrupt_cancels_pending_items():
    started = []

    def process_item(item):
        started.append(item)
        if item == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)

    # A shell starts its background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), limit_threads(2):
            progress.map_with_progress("Sleeping", process_item, range(500))
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert len(started) < 250
