"""Ranks on hosts of their own, which are network namespaces, with one network for MPI and one for the detector."""

import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import assert_rows, run, unshare, until
from ranks import RANKS, assert_shared_out, pause, require_mpi, rows_by_rank
from stream import Series, numbered_frames, spot_x

pytestmark = pytest.mark.slow

INSIDE = "BEAMBROKER_TEST_IN_NAMESPACES"
NETWORKS = {"mpi": "10.1.0", "detector": "10.2.0"}


def in_own_namespaces(test):
    """Runs the test in a second pytest, which has no link to the outside, and with which all its processes end."""

    @functools.wraps(test)
    def outside(**fixtures):
        require_mpi()
        isolated = unshare("--net", "--pid", "--kill-child", "--mount-proc")
        options = [
            "-q",
            "--tb=short",
            "--no-skips",
            f"--basetemp={fixtures['tmp_path']}/inside",
            f"{__file__}::{test.__name__}",
        ]
        command = [*isolated, sys.executable, "-m", "pytest", *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=os.environ | {INSIDE: "1"})
        assert done.returncode == 0, done.stdout + done.stderr

    return test if INSIDE in os.environ else outside


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


class Hosts:
    """A host for each rank, on two bridges. The launcher and the detector are on the bridges' side."""

    detector_address = f"{NETWORKS['detector']}.1"

    def __init__(self, folder):
        shell("ip link set lo up")
        for name, network in NETWORKS.items():
            shell(f"ip link add name {name} up type bridge; ip address add {network}.1/24 dev {name}")
        self.holders = [self.add_host(rank) for rank in range(RANKS)]
        pids = " ".join(f"[{self.address('mpi', rank)}]={holder.pid}" for rank, holder in enumerate(self.holders))
        self.agent = folder / "enter"
        self.agent.write_text(
            f'#!/bin/bash\ndeclare -A pids=({pids})\nexec nsenter --net --uts -t "${{pids[$1]}}" sh -c "${{*:2}}"\n'
        )
        self.agent.chmod(0o755)

    def add_host(self, rank):
        hold = f"import socket, signal; socket.sethostname('node{rank}'); print(flush=True); signal.pause()"
        holder = subprocess.Popen(["unshare", "--net", "--uts", sys.executable, "-c", hold], stdout=subprocess.PIPE)
        assert holder.stdout.readline()
        there = f"nsenter --net -t {holder.pid}"
        shell(f"{there} ip link set lo up")
        for name in NETWORKS:
            shell(f"""
                ip link add name {name}{rank} master {name} up type veth peer name {name} netns {holder.pid}
                {there} ip address add {self.address(name, rank)}/24 dev {name}
                {there} ip link set dev {name} up""")
        return holder

    def address(self, network, rank):
        return f"{NETWORKS[network]}.{10 + rank}"

    def status_endpoint(self):
        return f"tcp://{self.address('detector', 0)}:5600"

    def parameters(self):
        return {
            "plm_rsh_agent": str(self.agent),
            "plm_rsh_no_tree_spawn": "1",
            "orte_leave_session_attached": "1",
            "if_base_do_not_resolve": "1",
            "oob_tcp_if_include": "mpi",
            "btl": "self,tcp",
            "btl_tcp_if_include": "mpi",
        }

    def placement(self, rank):
        return ["--host", self.address("mpi", rank)]

    def traffic_bytes(self, network):
        """What each host has received and sent on it."""
        tables = [Path(f"/proc/{holder.pid}/net/dev").read_text() for holder in self.holders]
        counts = [table.split(f"{network}:")[1].split() for table in tables]
        return np.array([int(each[0]) + int(each[8]) for each in counts])


@in_own_namespaces
def test_three_hosts_save_what_one_socket_sends_and_no_pixels_pass_between_them(start_job, tmp_path):
    hosts = Hosts(tmp_path)
    job = start_job({"writer.frames_per_file": 10, "analysis.spots.enabled": False}, hosts=hosts, one_socket=True)
    assert job.of_ranks("host") == ["node0", "node1", "node2"]
    frames = np.random.default_rng(1).integers(0, 65000, (24, 1000, 1000), "uint16")
    before = hosts.traffic_bytes("mpi")
    verdict = job.record(Series(frames))
    between_ranks = hosts.traffic_bytes("mpi") - before

    assert (verdict["verdict"], verdict["written"], verdict["analysed"]) == ("complete", 24, 24)
    assert_rows(verdict, frames)
    assert_shared_out(verdict["master_file"])
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_array_equal(master["entry/image/pixel_sum"], frames.sum(axis=(1, 2)))
    assert hosts.traffic_bytes("detector").sum() > frames.nbytes
    assert between_ranks.min() > 0
    # Each byte counts at both its ends, so one frame of the 24 would be 8%.
    assert between_ranks.sum() < 0.04 * frames.nbytes


@in_own_namespaces
def test_three_hosts_account_for_a_late_start_a_lost_frame_and_a_killed_rank(start_job, tmp_path):
    job = start_job({"writer.frames_per_file": 5, "input.end_grace_s": 4}, hosts=Hosts(tmp_path))

    late = Series(numbered_frames(9), 1)
    job.deal(late, [0, 1, 3, 4])
    until(lambda: [buffer["items"] for buffer in job.of_ranks("buffer")] == [2, 2, 0])
    assert job.status()["series"] is None
    job.send_to(2, late.start())
    job.deal(late, [2, 5, 6, 7, 8])
    job.send_to(1, late.end())
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["analysed"], verdict["warnings"]) == ("complete", 9, [])
    assert_rows(verdict, late.frames)
    assert rows_by_rank(verdict["master_file"]) == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]
    with h5py.File(verdict["master_file"]) as master:
        np.testing.assert_allclose(master["entry/MX/peakXPosRaw"][:, 0], list(map(spot_x, range(9))), atol=0.1)

    lossy = Series(numbered_frames(12), 2)
    job.send_to(1, lossy.start())
    job.deal(lossy, [number for number in range(12) if number != 7])
    job.send_to(2, lossy.end())
    verdict = job.verdict()
    assert (verdict["verdict"], verdict["received"], verdict["missing"]) == ("incomplete", 11, [[7, 7]])
    assert_rows(verdict, lossy.frames, lost=[7])
    with h5py.File(verdict["master_file"]) as master:
        assert master["entry/beambroker/missing"][()].tolist() == [[7, 7]]
        assert master["entry/image/outcome"][()].tolist() == [0] * 7 + [2] + [0] * 4

    cut = Series(numbered_frames(18), 3, number_of_images=25)
    job.send_to(0, cut.start())
    job.deal(cut, range(9))
    job.await_series(written=9)
    pause(job.pids[1])
    job.deal(cut, range(9, 18))
    running = job.await_series(written=15)
    os.kill(job.pids[1], signal.SIGKILL)
    assert job.exit_code() != 0
    assert "15 written" in run("recover", job.data).stdout
    assert_rows(running, cut.frames, lost=[10, 13, 16])
    with h5py.File(running["master_file"]) as master:
        assert master["entry/beambroker/verdict"][()] == b"incomplete"
        assert master["entry/beambroker/missing"][()].tolist() == [[10, 10], [13, 13], [16, 16], [18, 24]]
    assert [*job.data.glob("*.journal"), *job.data.glob("*.lock")] == []
