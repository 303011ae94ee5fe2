"""The Python package's commands, against the daemon."""

import ast
import graphlib
import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import beambroker as bb
import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, free_endpoint, open_socket, until
from stream import Series, numbered_frames

pytestmark = pytest.mark.slow
TOKEN = "a-token-of-the-tests-0123456789"


@pytest.fixture(autouse=True)
def no_token_of_the_user(monkeypatch):
    monkeypatch.delenv("BEAMBROKER_TOKEN_FILE", raising=False)


def connect(daemon, **options):
    return bb.Client(daemon.endpoint, **{"timeout_s": PATIENCE_S} | options)


@contextmanager
def relay(daemon, lose=None):
    """Passes requests on and lists them. In place of the first reply to the command `lose`, it cuts the connection."""
    endpoint, requests, done = free_endpoint(), [], threading.Event()

    def serve(lose):
        context = zmq.Context()
        while not done.is_set():
            with context.socket(zmq.REP) as socket:
                socket.linger = 0
                socket.bind(endpoint)
                while not done.is_set():
                    if socket.poll(20):
                        requests.append(socket.recv_json())
                        reply = daemon.ask(requests[-1])
                        if requests[-1]["command"] == lose:
                            lose = None
                            break
                        socket.send_json(reply)
            context.term()  # It returns when the port is free again.
            context = zmq.Context()
        context.term()

    with ThreadPoolExecutor() as pool:
        serving = pool.submit(serve, lose)
        try:
            yield bb.Client(endpoint, timeout_s=PATIENCE_S), requests
        finally:
            done.set()
            serving.result()


def test_a_prepared_series_is_followed_to_its_verdict_and_found_in_events_and_history(daemon):
    client = connect(daemon)
    before = client.status()
    assert (before.state, before.series, before["queues"]["buffer"]["items"]) == ("idle", None, 0)
    run = client.prepare(name=daemon.data / "visit/a", metadata={"x": np.arange(2), "y": np.float32(0.5)})
    assert client.status().prepared.run_id == run.run_id
    series = Series(numbered_frames(4))
    daemon.send(series.start(), *series.images([0, 1, 3]), series.end())
    assert client.wait(series_id=7, until="started", timeout_s=PATIENCE_S).run_id == run.run_id
    found = client.wait(run.run_id)
    assert (found.verdict, found.missing, found.master_file) == ("incomplete", [[2, 2]], run.master_file)
    with pytest.raises(bb.BadVerdict, match=r"a_master\.h5 is incomplete; missing frames: 2$"):
        found.require_complete()
    assert client.history() == [found]
    page = client.events(before.last_event)
    assert [page.events[0].event, page.events[-1].event, page.events[-1]["verdict"]] == [
        "prepared",
        "verdict",
        "incomplete",
    ]
    assert client.events(page.last_event, timeout_s=0.05).events == []


def test_every_typed_attribute_is_a_key_that_the_daemon_sends(daemon):
    client = connect(daemon)
    change, run = client.set({"analysis.beam.enabled": True}), client.prepare()
    frames = numbered_frames(6)
    frames[:, 50, 70] = 5000
    daemon.record(Series(frames))
    events, applied = client.events(), client.apply_proposals(["hot_pixels"])
    records = [change, run, client.status(), client.settings(), client.wait(run.run_id), events, events.events[0]]
    for record in [*records, applied]:
        assert set(type(record).__annotations__) <= set(record), record
    assert (applied.applied, client.proposals().beam["frames"]) == (["hot_pixels"], 6)


def test_a_series_gives_its_values_as_results_and_stays_a_mapping():
    values = {"toy/total": {"value": 3, "unit": "counts", "description": ""}}
    series = bb.Series({"values": values})
    assert (series.results, list(series.values()), bb.Series({}).results) == (values, [values], {})


def test_the_modules_of_the_package_import_each_other_in_no_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    imports = {}
    for path in Path(bb.__file__).parent.glob("*.py"):
        nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        imports[path.stem] = {node.module or name.name for node in nodes if node.level for name in node.names}
    assert "_subscription" in imports["_client"]
    graphlib.TopologicalSorter(imports).prepare()  # It raises CycleError, which names the modules.


def test_the_client_has_every_command_of_the_daemon(daemon):
    commands = daemon.refusal("nonsense").partition("the commands are ")[2].split(", ")
    assert "prepare" in commands
    assert [command for command in commands if not hasattr(bb.Client, command)] == []


def test_dotted_and_nested_settings_are_merged_and_reload_undoes_them(daemon):
    client = connect(daemon)
    changes = {"analysis": {"spots": {"min_pixels": 5}}, "analysis.spots.d_min_A": 2.5}
    version = client.set(changes).settings_version
    assert changes["analysis"] == {"spots": {"min_pixels": 5}}
    spots = client.settings().settings["analysis"]["spots"]
    assert (spots["min_pixels"], spots["d_min_A"], client.status().settings_version) == (5, 2.5, version)
    assert client.reload().settings_version > version
    assert client.settings().settings["analysis"]["spots"]["min_pixels"] == 3
    with pytest.raises(bb.Refused, match='did you mean "min_pixels"'):
        client.set({"analysis.spots.min_pixles": 2})
    with pytest.raises(bb.Refused, match=r"^prepare: mode must be"):
        client.prepare(mode="rw")


def test_monitor_end_abort_and_restart_act_on_the_daemon(daemon):
    client = connect(daemon)
    run_id = client.prepare().run_id
    assert client.monitor(5) == client.monitor(values=np.ones(3), first_frame=0, run_id=run_id) == run_id
    assert client.abort() == [run_id]
    with pytest.raises(bb.Refused, match="withdrawn") as refusal:
        client.wait(run_id)
    assert refusal.value.series.phase == "withdrawn"

    run_id = client.prepare().run_id
    series = Series(numbered_frames(2), number_of_images=None)
    daemon.send(series.start(), *series.images([0, 1]))
    assert client.wait(run_id, flushed=2).flushed == 2
    assert client.end(run_id) == [run_id]
    assert client.wait(run_id).verdict == "complete"
    assert client.restart() is False
    assert daemon.process.wait(PATIENCE_S) == 75


def test_wait_tells_a_time_out_from_a_goal_that_is_wrong(daemon):
    client = connect(daemon)
    run_id = client.prepare().run_id
    with pytest.raises(bb.TimedOut, match="is prepared") as late:
        client.wait(run_id, timeout_s=0.1)
    assert late.value.series.run_id == run_id
    with pytest.raises(bb.TimedOut, match="has not appeared"):
        client.wait(name="other", timeout_s=0)
    with pytest.raises(bb.Refused, match="not prepared with a grid"):
        client.wait(run_id, until="grid")
    with pytest.raises(bb.Refused, match="until"):
        client.wait(run_id, until="tomorrow")


def test_a_wait_outlasts_many_requests_and_stays_with_the_run_that_it_found(daemon, monkeypatch):
    monkeypatch.setattr("beambroker._client._TURN_S", 0.02)
    run_id = daemon.do("prepare", name="long")["run_id"]
    with relay(daemon) as (client, requests), ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait, name="long", timeout_s=PATIENCE_S)
        until(lambda: len(requests) > 5)
        daemon.send(*Series(numbered_frames(2)).messages())
        assert waiting.result().verdict == "complete"
    assert {request["run_id"] for request in requests[1:]} == {run_id}


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_wait_notices_that_the_daemon_has_gone(daemon, ending):
    run_id = daemon.do("prepare")["run_id"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(connect(daemon, timeout_s=1).wait, run_id, timeout_s=PATIENCE_S)
        until(waiting.running)
        daemon.status()
        getattr(daemon, ending)()
        # A daemon that stops in good order may still answer that it has withdrawn the series.
        assert isinstance(waiting.exception(), bb.Unreachable if ending == "kill" else bb.Unreachable | bb.Refused)


def test_a_wait_notices_that_the_daemon_was_restarted(start_daemon):
    first = start_daemon()
    run_id = first.do("prepare")["run_id"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(connect(first).wait, run_id, timeout_s=PATIENCE_S)
        until(waiting.running)
        first.status()
        first.kill()
        second = start_daemon({"status.endpoint": first.endpoint}, source=first.push.last_endpoint.decode())
        with pytest.raises(bb.SeriesLost, match="restarted"):
            waiting.result()
        second.stop()


def test_a_prepare_whose_reply_is_lost_is_sent_again_and_prepares_one_series(daemon):
    with relay(daemon, lose="prepare") as (client, requests):
        run = client.prepare(name="once")
    assert len(requests) == 2 and requests[0] == requests[1] and requests[0]["request_id"]
    assert [(event["event"], event["run_id"]) for event in daemon.do("events")["events"]] == [("prepared", run.run_id)]


def test_an_abort_of_everything_is_not_sent_again(daemon):
    with relay(daemon, lose="abort") as (client, requests), pytest.raises(bb.ReplyLost, match="may or may not"):
        client.abort()
    assert len(requests) == 1


def test_a_socket_that_is_not_the_status_socket_and_bad_arguments_get_clear_errors():
    with open_socket(zmq.PUB) as other:
        other.bind("tcp://127.0.0.1:*")
        client = bb.Client(other.last_endpoint.decode(), timeout_s=0.2)
        with pytest.raises(bb.Unreachable, match=r"no answer from .* in 0\.2 s") as error:
            client.abort()
        assert not isinstance(error.value, bb.ReplyLost)
    with pytest.raises(ValueError, match="not an endpoint"):
        bb.Client("5600").status()
    with pytest.raises(ValueError, match="timeout_s"):
        bb.Client(client.endpoint, timeout_s=0)


def test_the_token_comes_from_a_word_a_file_or_the_environment_and_is_never_shown(start_daemon, tmp_path, monkeypatch):
    file = tmp_path / "token"
    file.write_text(TOKEN + "\n")
    daemon = start_daemon({"access.token_file": str(file)})
    assert connect(daemon).status().state == "idle"
    assert connect(daemon, token=TOKEN).abort() == connect(daemon, token_file=file).abort() == []
    for options in [{}, {"token": TOKEN + "x"}, {"token_file": TOKEN}]:
        client = connect(daemon, **options)
        with pytest.raises(bb.TokenNeeded) as refusal:
            client.abort()
        shown = [
            repr(client),
            repr(vars(client)),
            repr(vars(refusal.value)),
            *traceback.format_exception(refusal.value),
        ]
        assert TOKEN not in json.dumps(shown)

    monkeypatch.setenv("BEAMBROKER_TOKEN_FILE", str(file))
    with relay(daemon) as (client, requests):
        client.status()
        client.abort()
    assert [request.get("token") for request in requests] == [None, TOKEN]
