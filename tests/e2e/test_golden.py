"""What a release stored still opens, and what it documented still holds. tests/golden has a folder for each release."""

import importlib
import json
import re
import tarfile
from pathlib import Path

import cbor2
import golden
import h5py
import pytest
import zmq
from harness import free_endpoint, open_socket, run
from outline import differences, files_in, flatten, tree_of
from stream import kept_messages

ROOT = Path(__file__).parents[2]
RELEASES = sorted(path for path in (ROOT / "tests/golden").iterdir() if path.is_dir())
CASES = [archive for release in RELEASES for archive in sorted(release.glob("*.tar.xz"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def each_case(word=""):
    archives = [archive for archive in CASES if word in archive.name]
    assert archives
    names = [f"{archive.parent.name}/{archive.name.partition('.')[0]}" for archive in archives]
    return pytest.mark.parametrize("case", archives, ids=names, indirect=True)


@pytest.fixture
def case(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "case")
    return tmp_path / "case"


def finished_files(case):
    return case / "recovered" if (case / "recovered").exists() else case / "data"


def said_in(case):
    return cbor2.loads((case / "said.cbor").read_bytes())


def assert_no_difference(old, new):
    lines = differences(old, new)
    assert not lines, "\n".join(lines)


@pytest.mark.slow
@each_case()
def test_the_same_messages_get_the_same_replies_results_and_files(case, start_daemon, start_job):
    said, data = golden.play(case, start_daemon, start_job)
    golden.recover(data, "--no-results")
    assert_no_difference(
        {"said": said_in(case), "files": files_in(finished_files(case))},
        {"said": said, "files": files_in(data)},
    )


@each_case("killed")
def test_old_journals_are_recovered_as_their_release_did_it(case):
    assert golden.recover(case / "data", "--no-results")
    assert not list((case / "data").rglob("*.journal*"))
    assert_no_difference(files_in(case / "recovered"), files_in(case / "data"))


@each_case("killed")
def test_the_frames_of_old_journals_get_their_results_and_nothing_else_changes(case):
    assert golden.recover(case / "data")
    assert not list((case / "data").rglob("*.journal*"))
    (line,) = differences(files_in(case / "recovered"), files_in(case / "data"))
    assert "cut_master.h5/entry/beambroker/analysed was" in line
    with h5py.File(next((case / "data").rglob("cut_master.h5"))) as master:
        analysed = (master["entry/image/outcome"][()] == 0).sum()
        assert analysed == master["entry/beambroker/analysed"][()] == master["entry/beambroker/written"][()] > 0


def experiment_in(master):
    """What a master has of its input, as against the results and the account of one run."""
    with h5py.File(master) as file:
        entry = tree_of(file["entry"])
    kept = {name: entry[name] for name in ("definition", "instrument", "sample", "channels", "frames") if name in entry}
    notes = ("series_id", "user_data", "metadata", "other_start_fields")
    kept["beambroker"] = {name: value for name, value in entry["beambroker"].items() if name in notes}
    return kept | {"data": {key: value for key, value in entry["data"].items() if key.partition("/")[0] == "data"}}


@pytest.mark.slow
@each_case()
def test_old_masters_are_reprocessed_whole_and_left_unchanged(case, tmp_path):
    masters = sorted(finished_files(case).rglob("*_master.h5"))
    assert masters
    before = {path: path.read_bytes() for path in finished_files(case).rglob("*") if path.is_file()}
    for number, master in enumerate(masters):
        run("process", master, "-o", tmp_path / str(number), code=(0, 3), cwd=case)
        (again,) = (tmp_path / str(number)).glob("*_master.h5")
        assert_no_difference(experiment_in(master), experiment_in(again))
    assert {path: path.read_bytes() for path in before} == before


@each_case("mishaps")
def test_old_kept_messages_are_replayed_byte_for_byte(case):
    files = sorted((case / "data").glob("*.cbor"))
    assert {re.sub(r"lossy_|_\d\w+", "", path.stem) for path in files} == {"extra", "recovery", "rejected"}
    for path in files:
        endpoint = free_endpoint()
        with open_socket(zmq.PULL) as consumer:
            consumer.connect(endpoint)
            run("replay", path, "--endpoint", endpoint)
            sent = [[entry["message"]] for entry in kept_messages(path)]
            assert [consumer.recv_multipart() for _ in sent] == sent


@each_case("scattering")
@pytest.mark.parametrize("name", ["protein_curve.dat", "protein_cansas.h5"])
def test_old_curves_are_fitted_as_before(case, name):
    fit = json.loads(run("fit", "--json", case / "data" / name).stdout)
    assert_no_difference(json.loads((case / "fit.json").read_text()), fit)


@each_case()
def test_the_settings_in_old_masters_are_still_accepted(case):
    for master in finished_files(case).rglob("*_master.h5"):
        with h5py.File(master) as file:
            (case / "stored.json").write_bytes(file["entry/beambroker/settings"][()])
        run("check-config", "stored.json", cwd=case)


@each_release
def test_every_setting_is_accepted_and_keeps_its_default_unless_the_changelog_names_it(release):
    run("check-config", release / "settings.json")
    before, now = flatten(json.loads((release / "settings.json").read_text())), flatten(golden.default_settings())
    leaves = [path for path, values in before.items() if "[]" not in path and not isinstance(values[0], dict)]
    changed = [path[1:].replace("/", ".") for path in leaves if now.get(path) != before[path]]
    assert len(leaves) > 100
    assert [key for key in changed if f"`{key}`" not in (ROOT / "CHANGELOG.md").read_text()] == []
    for assignment in json.loads((release / "choices.json").read_text()):
        run("check-config", "--set", assignment)


@each_release
def test_every_command_and_option_is_still_there(release):
    assert_no_difference(json.loads((release / "commands.json").read_text()), golden.command_line())


@each_release
@pytest.mark.parametrize("module", ["beambroker", "beambroker.bluesky"])
def test_every_python_name_and_parameter_is_still_there(release, module):
    if module == "beambroker.bluesky":
        pytest.importorskip("bluesky")
    before = json.loads((release / "python.json").read_text())[module]
    assert_no_difference(before, golden.python_api(importlib.import_module(module)))


@each_case("mishaps")
def test_the_comparison_notices_a_key_that_is_renamed_retyped_or_means_something_else(case):
    def noticed(change):
        old, new = ({"said": said_in(case), "files": files_in(case / "data")} for _ in range(2))
        change(new["said"]["status"], new["files"]["lossy_master.h5"]["entry"])
        return [line.split()[0] for line in differences(old, new)]

    def rename(status, _):
        status["totals"]["stray"] = status["totals"].pop("stray_messages")

    def retype(_, entry):
        entry["MX"]["nPeaks"] = entry["MX"]["nPeaks"].astype("float32")

    def change_unit(_, entry):
        entry["instrument"]["detector"]["x_pixel_size"] = 1000 * entry["instrument"]["detector"]["x_pixel_size"]

    assert noticed(lambda status, _: status.update(new_key=1)) == []
    assert noticed(rename) == ["/said/status/totals/stray_messages"]
    assert noticed(retype) == ["/files/lossy_master.h5/entry/MX/nPeaks"]
    assert noticed(change_unit) == ["/files/lossy_master.h5/entry/instrument/detector/x_pixel_size"]
