"""Compares what a release said and wrote with what this build does.

Every name must still be there, with its type. Names may be added. Values are compared only where they show what a name
means: counts of frames, pixels, units, geometry, and results whose truth was planted.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping

import cbor2
import h5py
import numpy as np
from stream import kept_messages

EXACT = 1e-6
# By the end of a path, with the share by which the value may differ.
MEANINGS = [
    # The account of a series.
    (r"/(ok|ready|verdict|phase|expected|received|written|missing|unusable|missing_frames|duplicates)", 0),
    (r"/(kept_aside|stored|aborted|series_id|image_id|outcome|timed_out|number_of_images|layout_version)", 0),
    (r"(/wait/series|/last_series|/results/end|/beambroker)/(analysed|skipped|vetoed|veto/\w+|metadata|ranks)", 0),
    (r"/status/(state|totals/\w+)|/series/name|/sample/(name|description|temperature)|/definition", 0),
    # Pixels.
    (r"/(pixels as stored|(valid|masked|error|saturated)_pixels|(min|max)_value|pixel_sum|error_value)", 0),
    (r"/(image_size_[xy]|image_dtype|pixel_type|width|height|saturation_value|image_key|magic)", 0),
    (r"/roi[/_]\w+[/_](sum|max|pixels|[xy]_px)|/frames/(real_time|user_data)", EXACT),
    # How values describe themselves.
    (
        r"/@(units|NX_class|signal|transformation_type|depends_on)|/columns/\w+/(path|type|unit|shape)|/metrics/\w+/type",
        0,
    ),
    # Geometry.
    (r"/(beam_center_[xy]|pixel_size_[xy]|[xy]_pixel_size|incident_wavelength|distance|sensor_thickness)", 1e-2),
    (r"/(@vector|@offset|transformations/\w+|rotation_angle|count_time|frame_time|geometry/\w+)", EXACT),
    (r"/(az_int_bin_to_q|azint/q|azimuth|saxs/q)", 1e-3),
    # Planted truth.
    (r"/grid/result|/average/fit/(status|shape)|/saxs/(role|unit)|/axis_source|/waiting_for_series", 0),
    (r"/powder_master.h5/entry/azint/I|_curve.dat/(columns|q)|_curve.dat/I at low q", 0.1),
    (r"/grid\w*/.*/(spot_[xy]_px|spot_count|peak[XY]PosRaw|nPeaks|scores?|center_um|grid/(step|origin|frame))", 1e-3),
    (r"/sweep/(cell|distance_mm|beam_center_px|bravais)|/MX/unitCell|/rotation_axis_px", 0.02),
    (r"/saxs/average/(guinier/rg_A|fit/radius_equatorial_A)|^/(guinier/rg_A|radius_equatorial_A)", 0.1),
]
# What is under these depends on the machine or on chance. The settings' own test knows which of them may change.
UNPINNED = re.compile(r"/fft/unavailable/|/problems\[\]|/warnings\[\]|/http/settings/settings/|/rival/")
VALUES_UNPINNED = re.compile(
    r"/(abort/aborted|events/flushed|latest_frame|live/frame/(image_id|results))"
    r"|/status in mid-series/(written|expected)"
)


def type_of(value):
    if isinstance(value, (np.ndarray, np.generic)):
        return f"{'text' if value.dtype.kind in 'OSU' else value.dtype.name} in {value.ndim} dimensions"
    for kind, name in [(bool, "flag"), ((int, float), "number"), (str, "text"), (Mapping, "map"), (list, "list")]:
        if isinstance(value, kind):
            return name
    return f"tag {value.tag}" if isinstance(value, cbor2.CBORTag) else type(value).__name__


def flatten(value, path="", found=None):
    """Gives the values at each path. All maps in a list share their paths."""
    found = defaultdict(list) if found is None else found
    value = list(value) if isinstance(value, tuple) else value
    found[path].append(value)
    if isinstance(value, Mapping):
        for key, each in value.items():
            flatten(each, f"{path}/{key}", found)
    elif isinstance(value, list):
        for each in value if any(isinstance(each, Mapping) for each in value) else value[:1]:
            flatten(each, f"{path}[]", found)
    return found


def is_same(old, new, share):
    if isinstance(old, list):
        return (
            isinstance(new, (list, tuple)) and len(old) == len(new) and all(map(is_same, old, new, [share] * len(old)))
        )
    old, new = np.asarray(old), np.asarray(new)
    if share and old.dtype.kind in "fiu" and new.dtype.kind in "fiu":
        return old.shape == new.shape and np.allclose(new, old, rtol=share, atol=1e-12, equal_nan=True)
    return np.array_equal(old, new, equal_nan=old.dtype.kind == new.dtype.kind == "f")


def share_for(path):
    """By how much the values at this path may differ, or None if they are not compared."""
    if VALUES_UNPINNED.search(path):
        return None
    return next((share for ending, share in MEANINGS if re.search(f"({ending})$", path)), None)


def differences(old, new):
    """A line for each name that is gone, or has another type or meaning."""
    before, now = flatten(old), flatten(new)
    maps = {path for path, values in before.items() if any(isinstance(each, Mapping) for each in values)}
    lines, broken = [], ()
    for path, values in before.items():
        if path.startswith(broken) or UNPINNED.search(path):
            continue
        types, new_types = (
            {type_of(each) for each in side if each is not None} for side in (values, now.get(path, []))
        )
        share = None if {path, f"{path}[]"} & maps else share_for(path)
        if path not in now:
            # A list of plain values may be empty by chance, as with a frame that came before the lattice.
            if path.endswith("[]") and path not in maps:
                continue
            lines.append(f"{path} is gone")
        elif types and types != new_types:
            lines.append(f"{path} was {sorted(types)}, and is {sorted(new_types) or None}")
        elif share is not None and not is_same(values, now[path], share):
            lines.append(f"{path} was {values!r:.300}, and is {now[path]!r:.300}")
        else:
            continue
        broken += (f"{path}/", f"{path}[]")
    return lines


def attributes(node):
    return {f"@{key}": np.asarray(value) for key, value in node.attrs.items()}


def digest(dataset):
    return hashlib.sha256(f"{dataset.shape} {dataset.dtype}".encode() + dataset[()].tobytes()).hexdigest()


def tree_of(group):
    """An HDF5 group through all its links. A dataset's attributes lie beside it, under its name and a slash."""
    tree = attributes(group)
    for name, node in group.items():
        if isinstance(node, h5py.Group):
            tree[name] = tree_of(node)
            continue
        tree[name] = np.asarray(node[()])
        tree |= {f"{name}/{key}": value for key, value in attributes(node).items()}
        if node.dtype.kind in "iu" and re.search(r"/entry/(data/data|channels/|.*/pixel_mask$)", node.name):
            tree[f"{name}/pixels as stored"] = digest(node)
    return tree


def contents_of(path):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return tree_of(file)
    if path.suffix == ".cbor":
        entries = kept_messages(path)
        return {"entries": entries, "pixels as stored": sorted(repr(entry["message"]) for entry in entries)}
    if path.suffix == ".mtz":
        return dict(re.findall(r"COLUMN (\S+) +(\w) ", path.read_bytes().decode("latin-1")))
    if path.suffix in (".geom", ".stream"):
        return dict.fromkeys(re.findall(r"^(\w[\w/ ]*?) ?[=:] ", path.read_text(), re.MULTILINE))
    if path.suffix == ".dat":
        table = np.loadtxt(path)
        return {"columns": table.shape[1], "q": table[[0, -1], 0], "I at low q": table[:10, 1].mean()}
    return None


def files_in(data):
    """The contents of each file, by its name without the time that a recovery file has in it."""
    paths = [path for path in sorted(data.rglob("*")) if path.is_file()]
    # The results of a series that was cut short are not recovered.
    paths = [path for path in paths if path.name != "cut_results.h5"]
    return {re.sub(r"\d{8}T\d{6}Z", "TIME", str(path.relative_to(data))): contents_of(path) for path in paths}
