"""Unmerged MTZ files with planted intensities, made without our own code, and ways to judge what comes back."""

import json

import numpy as np
import pytest
from harness import run

gemmi = pytest.importorskip("gemmi", "0.7.1")
Rotation = pytest.importorskip("scipy.spatial.transform").Rotation

UNCHANGED = np.eye(3, dtype=int)


def merge(folder, *arguments, code=0):
    return json.loads(run("merge", *arguments, "-o", folder, "--json", code=code).stdout)


def columns_of(path):
    mtz = gemmi.read_mtz_file(str(path))
    named = {column.label: column.array.copy() for column in mtz.columns}
    return named | {"hkl": mtz.make_miller_array(), "d": mtz.make_d_array()}


def codes_of(indices):
    return (np.asarray(indices, "int64") + 512) @ [1 << 20, 1 << 10, 1]


def rotations_of(group):
    return np.array([operation.rot for operation in group.operations().sym_ops]) // gemmi.Op.DEN


class Crystal:
    """Its intensities follow Wilson's distribution. `hkl` has the whole sphere."""

    def __init__(self, name, cell, d_min=2.4, seed=1, b=20):
        self.group, self.cell = gemmi.SpaceGroup(name), gemmi.UnitCell(*cell)
        self.random = np.random.default_rng(seed)
        half = gemmi.make_miller_array(
            self.cell, gemmi.SpaceGroup(f"{self.group.centring_type()} 1".replace("R 1", "P 1")), d_min
        )
        half = half[~np.any([(half @ shift) % gemmi.Op.DEN for shift in self.group.operations().cen_ops], axis=0)]
        self.hkl = np.concatenate([half, -half])
        self.points = self.hkl @ np.array(self.cell.frac.mat)
        self.s2 = (self.points**2).sum(axis=1)
        operations = self.group.operations()
        self.intensity = self.wilson(rotations_of(self.group), operations.centric_flag_array(self.hkl))
        self.intensity *= operations.epsilon_factor_without_centering_array(self.hkl) * ~operations.systematic_absences(
            self.hkl
        )
        self.falloff = 3000 * np.exp(-b * self.s2 / 2)

    def wilson(self, rotations, centric=False):
        first = np.max([codes_of(sign * self.hkl @ rotation) for rotation in rotations for sign in (1, -1)], axis=0)
        distinct, which = np.unique(first, return_inverse=True)
        real, imaginary = self.random.normal(size=(2, len(distinct)))[:, which]
        return np.where(centric, real**2, (real**2 + imaginary**2) / 2)

    def observe(self, which, scale):
        expected = scale * (self.intensity * self.falloff)[which]
        sigma = np.sqrt(expected + 40)
        return expected * self.random.normal(1, 0.03, len(expected)) + self.random.normal(0, sigma), sigma

    def sweep(self, degrees=180, decay=0, absorption=0, step=0.5):
        """Rows of h, k, l, batch, I, sigma and angle. It turns about x, with a beam of 1 A along z."""
        turned = Rotation.random(random_state=self.random)
        x, y, z = turned.apply(self.points).T
        with np.errstate(invalid="ignore"):
            off = np.arccos(-self.s2 / 2 / np.hypot(y, z))
        angles = np.concatenate([(np.arctan2(y, z) + sign * off) % (2 * np.pi) for sign in (1, -1)])
        turns = np.arange(np.ceil(degrees / 360))
        angles = np.degrees(angles[None] + 2 * np.pi * turns[:, None]).ravel()
        seen = np.flatnonzero(angles < degrees)
        which, angle = seen % len(x), angles[seen]
        ray = np.column_stack([x[which], y[which] + np.sin(np.radians(angle)), z[which] + np.cos(np.radians(angle))])
        scale = (1 + 0.25 * np.sin(np.radians(2 * angle))) * np.exp(-decay * angle / degrees * self.s2[which] / 2)
        scale *= np.exp(absorption * (2 * ray[:, 0] * ray[:, 1] + ray[:, 2] * ray[:, 0]))
        rows = np.column_stack([self.hkl[which], angle // step + 1, *self.observe(which, scale), angle])
        return rows[np.argsort(angle)]

    def stills(self, count, reflections, indexings):
        """Rows as above. Each is indexed in one of those ways."""
        rows = []
        for batch in range(1, count + 1):
            which = self.random.choice(len(self.hkl), reflections, replace=False)
            scale = self.random.lognormal(0, 0.5) * np.exp(-self.random.normal(0, 3) * self.s2[which] / 2)
            indices = self.hkl[which] @ indexings[self.random.integers(len(indexings))]
            rows.append(np.column_stack([indices, np.full(reflections, batch), *self.observe(which, scale), 0 * scale]))
        return np.concatenate(rows)

    def write(self, path, rows, reduced=True, step=0.5):
        """In P 1 on the reduced cell, which tells nothing of the symmetry; or else with the axes and centring kept."""
        cell, name, indices = self.cell, f"{self.group.centring_type()} 1", rows[:, :3]
        if reduced:
            vector = gemmi.GruberVector(self.cell, self.group, track_change_of_basis=True)
            vector.niggli_reduce()
            cell, name, indices = vector.get_cell(), "P 1", indices @ vector.change_of_basis.rot / gemmi.Op.DEN
        mtz = gemmi.Mtz(with_base=True)
        mtz.history = ["   indented, as some programs do"]
        mtz.spacegroup = gemmi.SpaceGroup(name)
        mtz.add_dataset("planted").wavelength = 1
        mtz.set_cell_for_all(cell)
        for label, kind in [("M/ISYM", "Y"), ("BATCH", "B"), ("I", "J"), ("SIGI", "Q"), ("ROT", "R")]:
            mtz.add_column(label, kind)
        mtz.set_data(np.column_stack([np.float32(indices), np.ones(len(rows), "float32"), np.float32(rows[:, 3:])]))
        for number in np.unique(rows[:, 3]).astype(int):
            batch = gemmi.Mtz.Batch()
            batch.number, batch.cell = number, cell
            batch.floats[36], batch.floats[37] = (number - 1) * step, number * step
            mtz.batches.append(batch)
        mtz.write_to_file(str(path))
        return path


def agreement(merged, hkl, intensity, indexings=(UNCHANGED,), shells=6):
    """By shell, the correlation with planted intensities and the mean and width of (merged - planted) / sigma.

    Merging leaves one scale and one B open, so those are fitted. The mean is that of the differences over that of the
    sigmas: a sigma grows with its own counts, so the mean of the ratios is below 0 even without a bias.
    """
    order = np.argsort(codes_of(hkl))
    codes = codes_of(hkl)[order]

    def planted_for(indexing):
        wanted = codes_of(merged["hkl"] @ indexing)
        places = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
        return np.where(codes[places] == wanted, intensity[order][places], 0)

    found, sigma, s2 = merged["IMEAN"], merged["SIGIMEAN"], merged["d"] ** -2.0
    planted = max(map(planted_for, indexings), key=lambda values: np.corrcoef(values, found)[0, 1])
    strong = (found > 10 * sigma) & (planted > 0)
    line = np.polyfit(s2[strong], np.log(found[strong] / planted[strong]), 1, w=(found / sigma)[strong])
    pulls = (found - planted * np.exp(np.polyval(line, s2))) / sigma
    parts = np.array_split(np.argsort(s2), shells)
    biases = [np.average(pulls[s], weights=sigma[s]) for s in parts]
    table = np.array(
        [(np.corrcoef(found[s], planted[s])[0, 1], bias, pulls[s].std()) for s, bias in zip(parts, biases, strict=True)]
    )
    print(f"B is {-2 * line[0]:.2f} higher; correlation, mean and width by shell:\n{table.round(4)}")
    return table.T
