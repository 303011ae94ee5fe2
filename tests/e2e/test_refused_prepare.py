"""`wait` does not wait for a series whose `prepare` was refused."""

from stream import Series, numbered_frames


def test_wait_gives_the_reason_at_once_until_a_series_comes(daemon):
    for request in ({"mode": "rw"}, {"misspelt": 1}):
        reason = daemon.refusal("prepare", name="a", **request)
        for selector in ({}, {"name": "a"}):
            assert reason in daemon.refusal("wait", timeout_s=1, **selector)
    assert daemon.ask({"command": "wait", "name": "b", "timeout_s": 0})["timed_out"]

    daemon.do("prepare", name="a")
    assert "another series is prepared" in daemon.refusal("prepare", name="b")
    daemon.record(Series(numbered_frames(1)))
    assert daemon.do("wait", name="a")["series"]["verdict"] == "complete"
    assert "another series is prepared" in daemon.refusal("wait", name="b", timeout_s=1)

    # The earlier series of that name must not pass for the one that was refused.
    reason = daemon.refusal("prepare", name="a")
    assert reason in daemon.refusal("wait", name="a", timeout_s=1)
