"""Runs the real program on several MPI ranks, and compares its files with those of one process."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import zmq
from harness import BINARY, PATIENCE_S, Daemon, as_arguments, free_endpoint, monitor_of, open_socket, until
from zmq.utils.monitor import recv_monitor_message

MODULE = BINARY.with_name("beambroker-mpi.so")
MPIRUN = os.environ.get("BEAMBROKER_MPIRUN", "mpirun")
RANKS = 3
# These say where, when or by what a series was worked on.
INCIDENTAL = re.compile(
    r"/entry/(profiling|image/on_gpu|beambroker/(ranks|run_id|series_unique_id)|(start|end)_time(_estimated)?)$"
)


class ThisMachine:
    """Where the ranks run. Here they talk through shared memory and loopback."""

    detector_address = "127.0.0.1"

    def status_endpoint(self):
        return free_endpoint()

    def parameters(self):
        return {
            "plm": "isolated",
            "oob_tcp_if_include": "lo",
            "btl": "self,vader",
            "btl_vader_single_copy_mechanism": "none",
        }

    def placement(self, rank):
        return []


HERE = ThisMachine()


def require_mpi():
    if not MODULE.exists():
        pytest.skip(f"MPI is not built: there is no {MODULE.name}")
    if not shutil.which(MPIRUN):
        pytest.skip(f"there is no {MPIRUN}")


def mpi_environment(hosts=HERE):
    require_mpi()
    parameters = {"pml": "ob1", "ess_singleton_isolated": "1"} | hosts.parameters()
    return (
        os.environ
        | {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
        | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        | {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}  # Open MPI leaks
    )


def launch(commands, hosts=HERE, **options):
    """Starts a rank for each command, in a session of their own, by which `end` finds them."""
    words = [MPIRUN, "--bind-to", "none", "--oversubscribe"]
    for rank, command in enumerate(commands):
        words += [*([":"] if rank else []), "-n", "1", *hosts.placement(rank), *map(str, command)]
    return subprocess.Popen(
        words, env=mpi_environment(hosts), stdin=subprocess.DEVNULL, start_new_session=True, text=True, **options
    )


def state_and_session(pid):
    """A process that is gone is as good as a zombie."""
    try:
        state, _, _, session, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return "Z", None
    return state, int(session)


def living(launcher):
    states = {int(name): state_and_session(name) for name in os.listdir("/proc") if name.isdigit()}
    return [pid for pid, (state, session) in states.items() if session == launcher.pid and state != "Z"]


def signal_all(launcher, number):
    for pid in living(launcher):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def end(launcher):
    """Asks the launcher first, since only it removes its shared memory."""
    launcher.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        launcher.wait(10)
    signal_all(launcher, signal.SIGKILL)
    launcher.wait()


def pause(pid):
    os.kill(pid, signal.SIGSTOP)
    until(lambda: all(state_and_session(thread)[0] in "TZ" for thread in os.listdir(f"/proc/{pid}/task")))


def run_each(commands, code=0):
    """Runs a rank for each command to the job's end, and checks its exit code."""
    with launch(commands, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as launcher:
        try:
            stdout, stderr = launcher.communicate(timeout=PATIENCE_S)
        finally:
            end(launcher)
    assert launcher.returncode == code, stdout + stderr
    return subprocess.CompletedProcess(launcher.args, code, stdout, stderr)


def run_ranks(*arguments, ranks=RANKS, code=0):
    return run_each([[BINARY, *arguments]] * ranks, code)


def process_on_ranks(folder, *inputs, settings=None, ranks=RANKS):
    """Runs `process` into a new folder, and opens the master."""
    run_ranks("process", *inputs, "-o", folder, *as_arguments(settings or {}), ranks=ranks)
    (master,) = folder.glob("*_master.h5")
    return h5py.File(master)


class Job(Daemon):
    """`beambroker serve` on several ranks.

    Each has a PUSH socket of ours to itself, so that a test decides which rank gets what, unless `one_socket` has them
    share one, as at a detector. `own_settings` has further settings for single ranks, by their number.
    """

    def __init__(self, folder, settings=None, ranks=RANKS, one_socket=False, own_settings=None, hosts=HERE, **options):
        self.data = folder / "data"
        self.log = folder / "serve.log"
        self.endpoint = hosts.status_endpoint()
        self.verdicts_seen = 0
        self.ranks = ranks
        self.connections = (settings or {}).get("input.connections", 1)
        self.pushes = [open_socket(zmq.PUSH)] * ranks if one_socket else [open_socket(zmq.PUSH) for _ in range(ranks)]
        self.turns = itertools.cycle(range(ranks))
        self.monitors = {push: monitor_of(push, zmq.EVENT_HANDSHAKE_SUCCEEDED) for push in set(self.pushes)}
        for push in self.monitors:
            push.bind(f"tcp://{hosts.detector_address}:*")
        # An end can overtake the frames of other ranks by as long as a busy machine keeps those waiting.
        common = {"input.end_grace_s": 30} | (settings or {})
        commands = []
        for rank, push in enumerate(self.pushes):
            own = self.usual_settings(push.last_endpoint.decode()) | common | (own_settings or {}).get(rank, {})
            commands.append([BINARY, "serve", *as_arguments(own)])
        with self.log.open("a") as log:
            self.process = launch(commands, hosts, stdout=log, stderr=log, **options)

    def __enter__(self):
        try:
            until(
                lambda: [link["connected"] for link in self.status()["input"]] == [True] * self.ranks * self.connections
            )
            for push in self.pushes * self.connections:
                assert self.monitors[push].poll(PATIENCE_S * 1000)
                recv_monitor_message(self.monitors[push])
                assert push.poll(PATIENCE_S * 1000, zmq.POLLOUT)  # takes the new link into the round
            self.pids = until(lambda: all(pids := self.of_ranks("pid")) and pids)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        try:
            if self.process.returncode is None:
                signal_all(self.process, signal.SIGCONT)  # a test that failed may have left some paused
                self.stop()
        finally:
            self.kill()

    def of_ranks(self, key):
        return [rank[key] for rank in self.status()["ranks"]]

    def await_silence(self, rank, seconds):
        """Waits until rank 0 has heard nothing of a paused rank for so long."""
        until(lambda: self.of_ranks("silent_s")[rank] > seconds)

    def send_to(self, rank, *messages):
        for message in messages:
            self.pushes[rank].send_multipart(message if isinstance(message, list) else [message])

    def send(self, *messages):
        """Deals the messages out in turn."""
        for message in messages:
            self.send_to(next(self.turns), message)

    def deal(self, series, numbers):
        """Frame i goes to rank i modulo their number."""
        for number in numbers:
            self.send_to(number % self.ranks, series.image(number))

    def exit_code(self):
        """Waits for the launcher, and for every rank."""
        code = self.process.wait(PATIENCE_S)
        until(lambda: not living(self.process))
        return code

    def stop(self):
        self.process.send_signal(signal.SIGUSR1)
        assert self.exit_code() == 0, self.log.read_text()

    def kill(self):
        end(self.process)
        for push, monitor in self.monitors.items():
            monitor.close()
            push.close()


def rows_by_rank(master_file, ranks=RANKS):
    """For each rank, the rows of which its own files hold a frame."""
    path = Path(master_file)
    name = path.name.removesuffix("_master.h5")
    rows = [[] for _ in range(ranks)]
    first = 0
    for block in sorted(path.parent.glob(f"{name}_data_*.h5")):
        for rank in range(ranks):
            part = path.with_name(f"{name}_part_{block.stem[-6:]}_rank{rank}.h5")
            if rank == 0 or part.exists():
                with h5py.File(part) as file:
                    rows[rank] += [row for row, frame in enumerate(file["entry/data/data"], first) if has_data(frame)]
        with h5py.File(block) as file:
            first += len(file["entry/data/data"])
    return rows


def has_data(frame):
    return bool((frame != frame.flat[0]).any() and not np.isnan(frame).all())


def assert_shared_out(master_file, ranks=RANKS):
    """Every rank has frames, and no two have the same."""
    rows = rows_by_rank(master_file, ranks)
    assert all(rows), rows
    assert len(set().union(*rows)) == sum(map(len, rows)), rows
    with h5py.File(master_file) as master:
        assert master["entry/beambroker/ranks"][()] == ranks


def assert_same_series(master_file, alone_file, ranks=RANKS):
    """The ranks made what one process made, bit for bit, and left no other files but their parts."""
    assert_shared_out(master_file, ranks)
    for kind in ("_master.h5", "_results.h5"):
        ours, theirs = (str(each).replace("_master.h5", kind) for each in (master_file, alone_file))
        with h5py.File(ours) as file, h5py.File(theirs) as alone:
            assert_same_group(file["entry"], alone["entry"], "/entry")
    but_parts = {name for name in endings(master_file) if not re.fullmatch(r"_part_\d+_rank\d+\.h5", name)}
    assert but_parts == endings(alone_file)
    for kind in but_parts & {".geom", ".stream", "_curve.dat"}:
        ours, theirs = (Path(str(each).replace("_master.h5", kind)) for each in (master_file, alone_file))
        assert text_chunks(ours) == text_chunks(theirs), kind


def endings(master_file):
    """Of the names of a series' files."""
    path = Path(master_file)
    name = path.name.removesuffix("_master.h5")
    return {each.name.removeprefix(name) for each in path.parent.glob(f"{name}[._]*")}


def assert_same_group(ours, theirs, path):
    names = {name for name in theirs if not INCIDENTAL.match(f"{path}/{name}")}
    assert {name for name in ours if not INCIDENTAL.match(f"{path}/{name}")} == names, path
    for name in sorted(names):
        one, other, where = ours[name], theirs[name], f"{path}/{name}"
        np.testing.assert_equal(dict(one.attrs), dict(other.attrs), err_msg=where)
        if where == "/entry/reflections":
            np.testing.assert_equal(sorted_rows(one), sorted_rows(other), err_msg=where)
        elif isinstance(other, h5py.Group):
            assert_same_group(one, other, where)
        elif re.match("/entry/(beambroker/settings|settings/)", where):
            assert analysis_settings(one) == analysis_settings(other), where
        elif where == "/entry/saxs/average/analysis":
            assert untimed(one) == untimed(other), where
        else:
            np.testing.assert_array_equal(one[()], other[()], err_msg=where, strict=True)


def sorted_rows(reflections):
    """One process, too, stores them in the order that its workers finish."""
    columns = {name: reflections[name][()] for name in reflections}
    order = np.lexsort([columns[name] for name in ("h", "k", "l", "id", "first_frame")])
    return {name: values if name == "experiments" else values[order] for name, values in columns.items()}


def analysis_settings(dataset):
    settings = json.loads(dataset[()])
    return {section: settings[section] for section in ("analysis", "detector", "geometry", "mask")}


def untimed(dataset):
    return re.sub(rb'"time_s":[^,}]+', b"", dataset[()])


def text_chunks(path):
    """A CrystFEL stream's chunks are numbered as they are finished. Any other text is one chunk."""
    text = re.sub("Image serial number: .*", "", path.read_text().replace(str(path.parent), ""))
    return sorted(text.split("----- Begin chunk -----"))
