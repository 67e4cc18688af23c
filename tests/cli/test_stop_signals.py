import signal

import pytest

from hotpool.cli.stop_signals import StopSignals


@pytest.fixture
def hang_ups():
    """Those that reach the handler from before."""
    seen = []
    before = signal.signal(signal.SIGHUP, lambda *_: seen.append("hang-up"))
    # A job in the background ignores Ctrl-C.
    ctrl_c = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield seen
    signal.signal(signal.SIGINT, ctrl_c)
    signal.signal(signal.SIGHUP, before)


def test_a_first_signal_waits_for_work_and_a_second_ctrl_c_does_not(hang_ups):
    with (signals := StopSignals()).handled():
        signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGHUP)
        with pytest.raises(KeyboardInterrupt):
            next(signals.stoppable([1]))
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert not hang_ups
    signal.raise_signal(signal.SIGHUP)
    assert hang_ups == ["hang-up"]


def test_under_nohup_a_closed_terminal_stops_nothing(hang_ups):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with (signals := StopSignals()).handled():
        signal.raise_signal(signal.SIGHUP)
        assert list(signals.stoppable([1])) == [1]


def test_a_signal_while_a_row_is_printed_does_not_wait_for_the_videos_end(hang_ups):
    printed = []
    with (signals := StopSignals()).handled(), pytest.raises(KeyboardInterrupt):
        for row in signals.stoppable(range(5)):
            signal.raise_signal(signal.SIGHUP)
            printed.append(row)
    assert printed == [0]


def test_a_video_whose_last_row_is_being_printed_counts_as_done(hang_ups):
    with (signals := StopSignals()).handled():
        rows = signals.stoppable([1])
        next(rows)
        signal.raise_signal(signal.SIGHUP)
        assert list(rows) == []
