"""The installed Prometheus rules, judged by promtool on what real daemons said."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, unshare, until
from stream import Series, numbered_frames
from web import LISTEN, Web

ROOT = Path(__file__).parents[2]
RULES = (ROOT / "packaging/prometheus_rules.yaml").read_text()
FRAMES = numbered_frames(4)
TARGET = 'job="beambroker",instance="beamline:5603"'
UPTIME, FREE = "beambroker_uptime_seconds", "beambroker_storage_free_bytes"
pytestmark = pytest.mark.slow


class Prometheus:
    """Keeps one scrape for each minute of a made-up day, and notes which alerts are expected in which minute."""

    def __init__(self, folder):
        self.promtool = shutil.which("promtool", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        if self.promtool is None:
            pytest.skip("promtool is not installed")
        self.folder = folder
        self.scrapes = []
        self.expected = []
        self.first_scrapes = {}

    def scrape(self, daemon, minutes=1, free_bytes=1e12, edit=str):
        """The uptime goes by the made-up clock, and the free space is not this machine's. The rest is the daemon's."""
        lines = edit(Web(daemon).get("/metrics").decode()).splitlines()
        samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        if FREE in samples:
            samples[FREE] = free_bytes
        first = self.first_scrapes.setdefault(daemon, len(self.scrapes))
        for _ in range(minutes):
            self.scrapes.append(samples | {"up": 1, UPTIME: float(samples[UPTIME]) + 60 * (len(self.scrapes) - first)})

    def get_no_answer(self, minutes=1):
        self.scrapes += [{"up": 0}] * minutes

    def expect(self, *alerts):
        """These, and no others, are firing after the latest scrape."""
        self.expected.append((len(self.scrapes) - 1, alerts))

    def series(self, key):
        name, _, labels = key.partition("{")
        values, present = [], False
        for scrape in self.scrapes:
            values.append(str(scrape.get(key, "stale" if present else "_")))
            present = key in scrape
        return {"series": f"{name}{{{TARGET},{labels or '}'}", "values": " ".join(values)}

    def judge(self):
        checks = [
            {
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": f'{{alertname="Beambroker{name}"}}', "value": 1} for name in alerts],
            }
            for minute, alerts in self.expected
        ]
        series = [self.series(key) for key in sorted(set().union(*self.scrapes))]
        test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
        (self.folder / "rules.yaml").write_text(RULES)
        (self.folder / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
        command = [self.promtool, "test", "rules", "test.yaml"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def prometheus(tmp_path):
    return Prometheus(tmp_path)


@pytest.fixture
def start(start_daemon):
    def start_listening(settings=None, **options):
        usual = LISTEN | {"compute.device": "cpu", "writer.low_space_GB": 0}
        daemon = start_daemon(usual | (settings or {}), **options)
        until(lambda: (storage := daemon.status()["storage"]) is None or storage["free_bytes"])
        return daemon

    return start_listening


def open_a_series(daemon):
    series = Series(FRAMES)
    daemon.send(series.start(), *series.images([0, 1]))
    daemon.await_series(analysed=2)
    return series


def end_a_series_early(daemon):
    series = open_a_series(daemon)
    daemon.send(series.end())
    assert daemon.verdict()["verdict"] == "incomplete"


def test_the_manual_lists_the_alerts_that_are_installed():
    listed = re.findall(r"^\| `(Beambroker\w+)` \| (\w+) ", (ROOT / "docs/reference/alarms.md").read_text(), re.M)
    assert listed == re.findall(r"alert: (\w+).*?severity: (\w+)", RULES, re.DOTALL) != []


def test_sound_work_a_failed_scrape_and_a_planned_restart_are_quiet(prometheus, start):
    daemon = start()
    prometheus.scrape(daemon, 15)
    series = open_a_series(daemon)
    prometheus.scrape(daemon)
    prometheus.get_no_answer()
    prometheus.scrape(daemon)
    daemon.send(*series.images([2, 3]), series.end())
    daemon.verdict()
    prometheus.scrape(daemon, 2)
    daemon.stop()
    prometheus.scrape(start(), 20)
    prometheus.expected = [(minute, ()) for minute in range(len(prometheus.scrapes))]
    prometheus.judge()


@pytest.mark.parametrize("seen_open", [True, False], ids=["seen open", "between two scrapes"])
def test_a_kill_in_a_series_fires_until_it_is_recovered(prometheus, start, seen_open):
    daemon = start()
    prometheus.scrape(daemon, 15)
    open_a_series(daemon)
    daemon.await_series(written=2)
    prometheus.scrape(daemon, int(seen_open))
    prometheus.expect()
    daemon.kill()
    daemon = start()
    daemon.problem("unfinished series")
    prometheus.scrape(daemon)
    prometheus.expect("SeriesToRecover", "Warning", *["RestartedInSeries"] * seen_open)
    prometheus.scrape(daemon, 60)
    prometheus.expect("SeriesToRecover", "Warning")
    subprocess.run([BINARY, "recover", daemon.data], capture_output=True)
    until(lambda: daemon.status()["health"] == "ok")
    prometheus.scrape(daemon, 6)
    prometheus.expect()
    prometheus.judge()


@pytest.mark.parametrize(("end", "writes"), [("kill", False), ("stop", True)])
def test_a_series_that_is_cut_short_and_leaves_nothing_to_recover_fires(prometheus, start, end, writes):
    daemon = start({"writer.enabled": writes})
    open_a_series(daemon)
    prometheus.scrape(daemon)
    getattr(daemon, end)()
    daemon = start({"writer.enabled": writes})
    prometheus.scrape(daemon)
    prometheus.expect("RestartedInSeries")
    prometheus.scrape(daemon, 15)
    prometheus.expect()
    prometheus.judge()


def send_a_stray(daemon):
    daemon.send(b"this is no message")
    until(lambda: daemon.status()["totals"]["stray_messages"] == 1)


def without_warning(text):
    """As the daemon would say it a minute later."""
    return text.replace('health="warning"} 1', 'health="warning"} 0')


@pytest.mark.parametrize(("loss", "alert"), [(end_a_series_early, "LostData"), (send_a_stray, "StrayMessages")])
def test_each_loss_fires_for_ten_minutes_whatever_was_counted_before(prometheus, start, loss, alert):
    def lose_and_wait(daemon):
        loss(daemon)
        for minutes, alerts in ((1, [alert]), (8, [alert]), (3, [])):
            prometheus.scrape(daemon, minutes, edit=without_warning)
            prometheus.expect(*alerts)

    daemon = start()
    lose_and_wait(daemon)  # before the very first scrape
    prometheus.get_no_answer()
    prometheus.scrape(daemon, 11, edit=without_warning)
    prometheus.expect()
    daemon.kill()
    daemon = start()
    lose_and_wait(daemon)  # the count is 1 both before the restart and after it
    daemon.kill()
    daemon = start()
    prometheus.scrape(daemon, 2)
    prometheus.get_no_answer(30)
    prometheus.expect("Down")
    lose_and_wait(daemon)  # while it could not be reached
    prometheus.judge()


def test_a_failed_series_fires_as_the_first_after_a_start(prometheus, start):
    daemon = start()
    shutil.rmtree(daemon.data)
    daemon.data.symlink_to("unmounted/data")
    assert daemon.record(Series(FRAMES))["verdict"] == "failed"
    until(lambda: daemon.status()["storage"]["free_bytes"] is None)
    prometheus.scrape(daemon, 2)
    prometheus.expect("LostData", "Degraded", "StorageGone")
    prometheus.judge()


def test_a_daemon_that_is_down_or_is_no_target_or_keeps_dying_fires(prometheus, start):
    prometheus.scrapes += [{}] * 2
    prometheus.expect("Down")
    for alerts in ([], [], ["KeepsRestarting"]):
        daemon = start()
        prometheus.scrape(daemon)
        prometheus.expect(*alerts)
        daemon.kill()
    prometheus.get_no_answer(20)
    prometheus.expect("Down")
    prometheus.judge()


def test_low_space_a_missing_detector_and_any_other_alarm_fire(prometheus, start):
    daemon = start()
    prometheus.scrape(daemon, free_bytes=1e11)
    prometheus.expect("DiskLow")
    daemon.push.close()
    until(lambda: not daemon.status()["input"][0]["connected"])
    prometheus.scrape(daemon, 16)
    prometheus.expect("NoDetector")
    daemon.do("prepare", expires_s=0.01)
    daemon.problem("did not start in time")
    prometheus.scrape(daemon)
    prometheus.expect("NoDetector", "Warning")
    prometheus.judge()


def with_pci_bus(folder, *devices):
    """A program that is the daemon, on a machine that has these vendors and classes of device, and no usable GPU."""
    (folder / "bus").mkdir()
    for slot, (vendor, kind) in enumerate(devices):
        device = folder / f"bus/pci/devices/0000:{slot:02x}:00.0"
        device.mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text(f"{kind}\n")
    inside = f'mount --bind {folder}/bus /sys/bus && CUDA_VISIBLE_DEVICES= exec {BINARY} "$@"'
    program = folder / "program"
    program.write_text(f"#!/bin/sh\nexec {' '.join(unshare('--mount'))} sh -c '{inside}' sh \"$@\"\n")
    program.chmod(0o755)
    return program


NVIDIA_CARD, NVIDIA_BRIDGE, OTHER_CARD = ("0x10de", "0x030200"), ("0x10de", "0x068000"), ("0x1a03", "0x030000")


@pytest.mark.parametrize(
    ("devices", "wanted", "alerts"),
    [
        ([OTHER_CARD, NVIDIA_CARD], "auto", ["GpuMissing"]),
        ([OTHER_CARD, NVIDIA_CARD], "cpu", []),
        ([OTHER_CARD, NVIDIA_BRIDGE], "auto", []),
    ],
)
def test_a_card_that_is_not_used_fires_unless_the_cpu_was_chosen(prometheus, start, tmp_path, devices, wanted, alerts):
    prometheus.scrape(start({"compute.device": wanted}, binary=with_pci_bus(tmp_path, *devices)))
    prometheus.expect(*alerts)
    prometheus.judge()


def test_a_card_that_has_left_the_bus_since_the_last_boot_fires(prometheus, start, tmp_path):
    program = with_pci_bus(tmp_path, OTHER_CARD)
    daemon = start({"compute.device": "auto"}, binary=program)
    prometheus.scrape(daemon, 5, edit=lambda text: text.replace('device="cpu"', 'device="gpu"'))
    prometheus.expect()
    daemon.stop()
    prometheus.get_no_answer(5)
    prometheus.scrape(start({"compute.device": "auto"}, binary=program), 60)
    prometheus.expect("GpuMissing")
    prometheus.judge()
