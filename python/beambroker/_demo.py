"""A daemon, a simulated detector and this package, with nothing left behind."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ._client import Client
from ._errors import Unreachable
from ._replies import Error
from ._sockets import Deadline

_PATIENCE_S = 60


def demo() -> None:
    program = _find_program()
    status, detector = _free_endpoints(2)
    with tempfile.TemporaryDirectory(prefix="beambroker-demo-") as folder, ExitStack() as stack:
        settings = {
            "input": {"endpoints": [detector]},
            "status": {"endpoint": status},
            "publish": {"results": "tcp://127.0.0.1:*", "preview": "tcp://127.0.0.1:*"},
            "writer": {"directory": folder, "low_space_GB": 0},
        }
        Path(folder, "settings.json").write_text(json.dumps(settings))
        daemon = stack.enter_context(_running(folder, program, "serve", "-c", "settings.json"))
        _await_start(daemon, status)

        client = Client(status, token="", timeout_s=_PATIENCE_S)  # This daemon is not to be given the user's token.
        print(f"beambroker {client.status().version} is at {status}")
        results = stack.enter_context(client.results())
        previews = stack.enter_context(client.previews())
        run = client.prepare(name="lysozyme", sample="simulated lysozyme")
        options = ("--endpoint", detector, "--detector", "500K", "--frames", "10")
        stack.enter_context(_running(folder, program, "simulate", *options))

        for frame in results.frames(run.run_id, timeout_s=_PATIENCE_S):
            if frame.outcome == "analysed":
                found = f"{frame['spot_count']} spots, a profile of {len(frame['az_int_profile'])} bins"
                print(f"frame {frame.image_id}: {found}")
        for image in previews.frames(run.run_id, timeout_s=_PATIENCE_S):
            pixels = image.masked()
            print(f"preview of frame {image.image_id}: {pixels.shape} {pixels.dtype}, at most {pixels.max()} counts")
            break
        series = client.wait(run.run_id, timeout_s=_PATIENCE_S)
        print(f"verdict: {series.verdict}, with {series.written} of {series.expected} frames written")
        series.require_complete()


def _find_program() -> str:
    named = os.environ.get("BEAMBROKER_BINARY")
    if program := shutil.which(named or "beambroker"):
        return os.path.abspath(program)
    if named:
        raise Error(f"BEAMBROKER_BINARY is {named}, which is not a program")
    raise Error("the beambroker program is not on PATH; install it, or name it in BEAMBROKER_BINARY")


def _free_endpoints(count: int) -> list[str]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"tcp://127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


@contextmanager
def _running(folder: str, program: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """The program's output is shown only if it has failed."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen([program, *arguments], cwd=folder, stdout=log, stderr=log)
        try:
            yield process
        except Error as error:
            if not process.poll():
                raise
            log.seek(0)
            raise Error(f"`beambroker {arguments[0]}` failed:\n{log.read().strip()}") from error
        finally:
            process.terminate()
            try:
                process.wait(_PATIENCE_S)
            finally:
                process.kill()


def _await_start(daemon: subprocess.Popen[bytes], endpoint: str) -> None:
    deadline = Deadline(_PATIENCE_S)
    while daemon.poll() is None and not deadline.passed():
        try:
            Client(endpoint, timeout_s=0.5).status()
        except Unreachable:
            continue
        return
    raise Error("the daemon did not start")
