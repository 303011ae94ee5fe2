"""Settings and PONI files as people save them give the clean file's result, or a message that names the cause."""

import json
import re

import h5py
import numpy as np
import pytest
from harness import as_arguments, run
from stream import Series, array2d, numbered_frames

SETTINGS = """{
  "site": {"instrument": "MX1 Zürich"},
  "geometry": {"distance_mm": 250.5, "beam_center_px": [34.25, 81]},
  "analysis": {"azint": {"bins": 3000}, "spots": {"enabled": false}}
}
"""
PONI = """# Calibration done at Mon May  6 07:08:09 2024 in Zürich
poni_version: 2.1
Detector: Detector
Detector_config: {"pixel1": 0.0001, "pixel2": 0.00015, "orientation": 2}
Distance: 0.125
Poni1: 0.004
Poni2: 0.007
Rot1: 0.1
Rot2: -0.05
Rot3: 0.3
Wavelength: 7.5e-11
"""

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines and tabs": lambda text: text.replace("\n", " \n\n\t").replace(": ", " :\t").encode(),
}


def with_keys(change):
    return lambda text: re.sub(r"^\w+:", lambda key: change(key[0]), text, flags=re.MULTILINE).encode()


def replacing(old, new):
    def change(text):
        assert old in text
        return text.replace(old, new).encode()

    return change


SAME_SETTINGS = SAVED | {
    "line comments": replacing(",\n", ", // as of May\n"),
    "block comment": lambda text: ("/* beamline\n settings */\n" + text).encode(),
    "whole number with a point": replacing("3000", "3000.0"),
    "exponent": replacing("3000", "3e3"),
}
REFUSED_SETTINGS = {
    "trailing comma": (replacing("false}}", "false}},"), "line 5"),
    "hash comment": (lambda text: ("# settings\n" + text).encode(), "line 1"),
    "decimal comma": (replacing("250.5", "250,5"), "line 3"),
    "curly quotes": (replacing('"bins"', "“bins”"), "line 4"),
    "Python's False": (replacing("false", "False"), "line 4"),
    "Windows-1252": (lambda text: text.encode("cp1252"), "UTF-8"),
    "number in quotes": (replacing("250.5", '"250.5"'), "geometry.distance_mm: must be"),
    "key in capitals": (replacing("bins", "Bins"), 'did you mean "bins"'),
    "key without its unit": (replacing("distance_mm", "distance"), 'did you mean "distance_mm"'),
    "key twice": (replacing('"bins": 3000', '"bins": 3000, "bins": 10'), '"bins" appears twice'),
    "two documents": (lambda text: (text + text).encode(), "line 6"),
    "cut off": (lambda text: text[:-3].encode(), "end of input"),
    "empty": (lambda _: b"", "empty"),
}
SAME_PONI = SAVED | {
    "lower case": with_keys(str.lower),
    "upper case": with_keys(str.upper),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "remarks after the values": replacing("\n", "  # checked: twice\n"),
    "pyFAI's short key": replacing("Distance", "dist"),
    "Fortran's numbers": replacing("7.5e-11", "+.75E-010"),
    "an earlier fit above": lambda text: (text.replace("0.125", "0.2") + text).encode(),
}
REFUSED_PONI = {
    "decimal comma": (replacing("0.125", "0,125"), 'Distance: "0,125" is not a number'),
    "with a unit": (replacing("0.125", "125 mm"), 'Distance: "125 mm" is not a number'),
    "millimetres": (replacing("0.125", "125"), "distance in metres"),
    "micrometres": (replacing("0.0001,", "100,"), "pixel size in metres"),
    "angstroms": (replacing("7.5e-11", "0.75"), "wavelength in metres"),
    "misspelt key": (replacing("Wavelength", "Wavelenght"), 'line 11: "Wavelenght" is an unknown key (did you mean'),
    "equals sign": (replacing("Wavelength:", "Wavelength ="), 'line 11: "Wavelength = 7.5e-11" is not like'),
    "no-break space before a key": (replacing("Wavelength", "\xa0Wavelength"), "line 11"),
    "line missing": (replacing("Rot3: 0.3\n", ""), 'no "Rot3:" line'),
    "wrapped line": (replacing(' "orientation"', '\n"orientation"'), "line 5"),
    "single quotes": (replacing('"', "'"), "Detector_config is not a JSON object"),
    "parallax": (lambda text: (text + "Parallax: yes # new\n").encode(), "Parallax must be True or False"),
    "detector from a file": (replacing('"pixel1"', '"filename": "/a/#1.h5", "pixel1"'), "positions from a file"),
    "curved detector": (replacing('"pixel1"', '"radius": 0.3, "pixel1"'), "curved"),
    "later version": (replacing("2.1", "4"), "poni_version"),
}


def test_settings_as_editors_save_them_are_the_clean_files(tmp_path):
    def read(contents):
        (tmp_path / "a.json").write_bytes(contents)
        return json.loads(run("check-config", "--print", "-c", tmp_path / "a.json").stdout)

    clean = read(SETTINGS.encode())
    assert (clean["site"]["instrument"], clean["analysis"]["azint"]["bins"]) == ("MX1 Zürich", 3000)
    for name, save in SAME_SETTINGS.items():
        assert read(save(SETTINGS)) == clean, name


@pytest.mark.parametrize("name", REFUSED_SETTINGS)
def test_settings_that_cannot_be_read_are_refused_with_the_file_and_the_cause(tmp_path, name):
    save, cause = REFUSED_SETTINGS[name]
    (tmp_path / "a.json").write_bytes(save(SETTINGS))
    message = run("check-config", "-c", tmp_path / "a.json", code=1).stderr
    assert f"{tmp_path}/a.json: " in message
    assert cause in message.replace(str(tmp_path), "")


def test_a_daemon_takes_a_poni_file_however_it_was_saved(start_daemon, tmp_path):
    (tmp_path / "a.json").write_bytes(b"\xef\xbb\xbf// Notepad\r\n" + b'{"analysis": {"azint": {"bins": 50}}}\r\n')
    daemon = start_daemon(arguments=["-c", tmp_path / "a.json"])

    def profile(number, contents):
        path = tmp_path / f"{number}.poni"
        path.write_bytes(contents)
        daemon.do("set", settings={"geometry": {"poni_file": str(path)}})
        with h5py.File(daemon.record(Series(numbered_frames(1)))["master_file"]) as master:
            assert master["entry/instrument/beam/incident_wavelength"][()] == pytest.approx(0.75)
            assert master["entry/instrument/detector/x_pixel_size"][()] == 0.00015
            return [master["entry/azint/q"][()], master["entry/azint/I"][0]]

    clean = profile(0, PONI.encode())
    assert len(clean[0]) == 50
    for number, (name, save) in enumerate(SAME_PONI.items(), 1):
        np.testing.assert_array_equal(profile(number, save(PONI)), clean, err_msg=name)


@pytest.mark.parametrize("name", REFUSED_PONI)
def test_a_poni_file_that_cannot_be_read_is_refused_with_the_file_and_the_cause(tmp_path, name):
    save, cause = REFUSED_PONI[name]
    (tmp_path / "a.poni").write_bytes(save(PONI))
    message = run("check-config", *as_arguments({"geometry.poni_file": str(tmp_path / "a.poni")}), code=1).stderr
    assert f"{tmp_path}/a.poni: " in message
    assert cause in message.replace(str(tmp_path), "")


def test_a_master_as_a_mask_counts_only_the_bits_that_reject_a_pixel(daemon):
    frames = numbered_frames(1)
    mask = np.zeros(frames[0].shape, "uint32")
    mask[5, :3] = [1, 1 << 31, 1 << 30 | 4]
    master = daemon.record(Series(frames, pixel_mask={"threshold_1": array2d(mask)}))["master_file"]
    daemon.do("set", settings={"mask": {"files": [master]}})
    with h5py.File(daemon.record(Series(frames))["master_file"]) as masked:
        assert masked["entry/image/masked_pixels"][0] == 2
