"""The Python package's results and previews, against what was sent and what the files hold."""

import beambroker as bb
import cbor2
import h5py
import numpy as np
import pytest
import zmq
from beambroker import _sockets
from camera import images
from harness import PATIENCE_S, open_socket
from spotty import stills
from stream import TAGS, Series, array2d, numbered_frames

pytestmark = pytest.mark.slow


def connect(daemon):
    return bb.Client(daemon.endpoint, token="", timeout_s=PATIENCE_S)


def read(subscription, run_id=None):
    return list(subscription.series(run_id, timeout_s=PATIENCE_S))


def only(kind, messages):
    return [message for message in messages if type(message) is kind]


def test_results_are_the_arrays_that_the_file_has(daemon):
    client = connect(daemon)
    with client.results() as results:
        run = client.prepare(settings={"analysis.azint": {"bins": 20, "sectors": 4}})
        daemon.send(*Series(numbered_frames(5)).messages())
        start, *middle, end = read(results, run.run_id)
    assert (start.number_of_images, start.columns["az_int_profile"]["path"]) == (5, "/entry/azint/I")
    assert (end.series.verdict, end.series.run_id, end.lost) == ("complete", run.run_id, 0)
    frames = sorted(only(bb.Frame, middle), key=lambda frame: frame.image_id)
    assert [frame["spot_x_px"].round().tolist() for frame in frames] == [[10], [11], [12], [13], [14]]
    assert only(bb.Statistics, middle)[0].frames >= 1
    with h5py.File(end.series.master_file) as master:
        np.testing.assert_allclose(frames[0].axes["az_int_bin_to_q"], master["entry/azint/q"], rtol=1e-6)
        for key, path in {"profile": "I", "count": "count", "sectors_profile": "sectors/I"}.items():
            stored = master["entry/azint"][path][()]
            np.testing.assert_array_equal([frame[f"az_int_{key}"] for frame in frames], stored, strict=True)


def test_a_series_that_starts_the_moment_after_subscribing_is_seen_from_its_start(start_daemon):
    daemon = start_daemon({"writer.enabled": False})
    client = connect(daemon)
    both_sockets = [daemon.subscribe("results"), daemon.subscribe("preview")]
    for number in range(30):
        messages = Series(numbered_frames(1), number, "raw").messages()
        with [client.results, client.previews][number % 2]() as subscription:
            daemon.send(*messages)
            start, *_, end = read(subscription)
        assert (type(start), start.series_id, end.series.series_id) == (bb.Start, number, number)
        # The next subscriber would rightly get what the other socket has yet to send of this series.
        for socket in both_sockets:
            socket.until_end()


def test_the_end_of_a_series_that_was_over_before_subscribing_is_left_out(daemon):
    over = daemon.record(Series(numbered_frames(1), 1))
    with open_socket(zmq.PUB) as late:
        late.bind("tcp://127.0.0.1:*")
        with connect(daemon).results(endpoint=late.last_endpoint.decode()) as results:
            late.poll(0)  # It takes in the subscription.
            late.send(cbor2.dumps({"type": "end"} | over))
            late.send(cbor2.dumps({"type": "end"} | over | {"run_id": "same ids", "received": 0}))
            assert results.receive(PATIENCE_S).series.run_id == "same ids"


def test_a_change_of_settings_brings_its_own_axis(daemon):
    client, series = connect(daemon), Series(numbered_frames(2))
    with client.results() as results:
        daemon.send(series.start(), series.image(0))
        frames = results.frames(timeout_s=PATIENCE_S)
        before = next(frames)
        client.set({"analysis.azint.bins": 7})
        daemon.send(series.image(1), series.end())
        (after,) = frames
    shapes = [(len(frame.axes["az_int_bin_to_q"]), len(frame["az_int_profile"])) for frame in (before, after)]
    assert shapes == [(1000, 1000), (7, 7)]


def test_series_that_interleave_are_read_one_after_the_other(start_daemon):
    daemon = start_daemon({"input.end_grace_s": 30})
    first, second = Series(numbered_frames(2), 1), Series(numbered_frames(3), 2)
    with connect(daemon).results() as results:
        daemon.send(first.start(), first.image(0), *second.messages())
        daemon.verdict()
        daemon.send(first.image(1), first.end())
        found = [[frame.series_id for frame in results.frames(timeout_s=PATIENCE_S)] for _ in range(2)]
    assert found == [[1, 1], [2, 2, 2]]


def test_a_late_subscriber_is_told_how_many_results_it_lost(daemon):
    client, series = connect(daemon), Series(numbered_frames(5))
    with client.results() as early:
        daemon.send(series.start(), *series.images([0, 1]))
        frames = early.frames(timeout_s=PATIENCE_S)
        assert {next(frames).image_id, next(frames).image_id} == {0, 1}
    with client.results() as late, pytest.warns(bb.ResultsLostWarning, match="2 of the 5 frames"):
        daemon.send(*series.images([2, 3, 4]), series.end())
        messages = read(late)
    assert messages[-1].lost == 2
    assert [frame["az_int_profile"].shape for frame in only(bb.Frame, messages)] == [(1000,)] * 3


def test_a_series_whose_end_was_missed_still_ends(daemon, monkeypatch):
    monkeypatch.setattr("beambroker._subscription._QUIET_S", 0.05)
    client = connect(daemon)
    with client.results() as early:
        daemon.send(*Series(numbered_frames(3)).messages())
        run_id = read(early)[-1].series.run_id
    with client.results() as late, pytest.warns(bb.ResultsLostWarning):
        (end,) = read(late, run_id)
    assert (end.series.verdict, end.lost) == ("complete", 3)


def test_reading_tells_silence_from_a_daemon_that_has_died(daemon):
    with connect(daemon).results() as results:
        with pytest.raises(bb.TimedOut):
            results.receive(0.05)
        daemon.kill()
        with pytest.raises(bb.Unreachable, match="has gone"):
            results.receive(PATIENCE_S)
    with pytest.raises(ValueError, match="closed"):
        next(results)


@pytest.mark.parametrize("encoding", ["bslz4", "bszstd", "lz4", "raw"])
def test_a_preview_has_the_pixels_that_were_sent_in_every_type(daemon, encoding):
    with connect(daemon).previews() as previews:
        for number, dtype in enumerate(TAGS):
            frames = numbered_frames(1, dtype)
            frames[0, 1, :2] = (-0.25, 1e30) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            daemon.send(*Series(frames, number, encoding).messages())
            (image,) = previews.frames(timeout_s=PATIENCE_S)
            np.testing.assert_array_equal(image.pixels, frames[0], strict=True)


def test_a_preview_hides_what_the_analysis_leaves_out(start_daemon):
    daemon = start_daemon({"mask.shapes.stop.box_px": [3, 20, 4, 21]})
    frames, mask = numbered_frames(1), np.zeros((67, 101), "uint32")
    mask[5], mask[6, 6] = 1, 1 << 31
    frames[0, 9, 9] = 65535
    series = Series(frames, pixel_mask={"threshold_1": array2d(mask)})
    with connect(daemon).previews() as previews:
        daemon.send(*series.messages())
        start, image, end = read(previews)
    mask[20, 3] = start.mask[20, 3]
    np.testing.assert_array_equal(start.mask, mask, strict=True)
    assert np.argwhere(image.masked().mask).tolist() == [[5, x] for x in range(101)] + [[9, 9], [20, 3]]
    assert (image.masked().count(), image.masked().sum()) == (image["valid_pixels"], image["pixel_sum"])
    assert end.series.verdict == "complete"


def test_a_grid_comes_as_a_map(daemon):
    client, spots = connect(daemon), np.array([[0, 30, 40], [0, 0, 0]])
    with client.results() as results:
        run = client.prepare(grid={"size": [3, 2], "step_um": 10})
        daemon.send(*Series(stills(spots.ravel())).messages())
        grid = only(bb.Grid, read(results, run.run_id))[-1]
    np.testing.assert_array_equal(grid.scores, spots)
    assert (grid.result, grid.crystals[0]["peak_cell"]) == ("crystal", [2, 0])


def test_a_curve_is_the_average_that_the_file_has(daemon):
    client = connect(daemon)
    with client.results() as results:
        run = client.prepare(saxs={"role": "buffer"}, settings={"analysis.azint.bins": 20})
        daemon.send(*Series(numbered_frames(3)).messages())
        messages = read(results, run.run_id)
    curve = only(bb.Curve, messages)[-1]
    assert curve.whole_series and np.isfinite(curve.I).any()
    with h5py.File(messages[-1].series.master_file) as master:
        for found, path in [(curve.q_inv_A, "q"), (curve.I, "average/I"), (curve.I_errors, "average/I_errors")]:
            np.testing.assert_allclose(found, master["entry/saxs"][path], rtol=1e-6)


def test_slices_come_live_and_the_last_is_the_one_in_the_file(daemon):
    chords = 2 * np.sqrt(np.maximum(10**2 - (np.arange(64) - 32) ** 2, 0))
    rows = [np.zeros(64), np.ones(64), *[np.exp(-0.02 * chords)] * 60]
    frames = (40000 * np.array(rows)[:, None].repeat(3, axis=1)).astype("uint16")
    client = connect(daemon)
    settings = {"enabled": True, "rotation_axis_px": 32, "stripe_window_px": None}
    with client.previews(backlog=1000) as previews:
        plan = {"darks": 1, "flats": 1, "projections": 60, "range_deg": 180}
        run = client.prepare(tomography=plan, settings={"analysis.tomography": settings})
        sent = images("array-1.0", frames)
        daemon.send(*sent[:-1])
        live = next(image.slice for image in previews.frames(run.run_id, timeout_s=PATIENCE_S) if image.slice)
        daemon.send(sent[-1])
        end = read(previews, run.run_id)[-1]
    assert (live.data.shape, live.row, end.slice.projections) == ((64, 64), 1, 60)
    assert end.slice.data[28:37, 28:37].mean() == pytest.approx(0.02, rel=0.02)
    with h5py.File(end.series.master_file) as master:
        np.testing.assert_array_equal(end.slice.data, master["entry/tomography/slice"])


def test_a_socket_that_is_off_is_named(start_daemon):
    with pytest.raises(bb.Error, match=r"publish\.preview is off"):
        connect(start_daemon({"publish.preview": None})).previews()


def test_a_wildcard_becomes_the_status_sockets_host_and_another_machines_loopback_is_refused(monkeypatch):
    monkeypatch.setattr(_sockets, "_is_this_machine", lambda host: host == "127.0.0.1")
    assert _sockets.reachable("tcp://0.0.0.0:2", "tcp://node:1") == "tcp://node:2"
    assert _sockets.reachable("tcp://[::]:2", "tcp://[::1]:1") == "tcp://[::1]:2"
    assert _sockets.reachable("tcp://0.0.0.0:2", "ipc://status") == "tcp://127.0.0.1:2"
    assert _sockets.reachable("ipc://results", "tcp://127.0.0.1:1") == "ipc://results"
    with pytest.raises(bb.Error, match="other machines cannot reach"):
        _sockets.reachable("tcp://127.0.0.1:2", "tcp://node:1")
