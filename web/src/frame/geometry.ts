// Between the detector's pixels and scattering angles, for a flat detector in any pose.
import type { Geometry } from "../data/live";
import type { Pair, Triple } from "../data/status";

const dot = (a: Triple, b: Triple): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

function cross(a: Triple, b: Triple): Triple {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

/** 2θ at a position that counts from the outer corner of the first pixel. */
export function twoThetaAt({ corner_m, fast, slow, pixel_size_m }: Geometry, [x, y]: Pair): number {
  const along = (axis: 0 | 1 | 2): number =>
    corner_m[axis] + x * pixel_size_m[0] * fast[axis] + y * pixel_size_m[1] * slow[axis];
  return Math.atan2(Math.hypot(along(0), along(1)), along(2));
}

export function qAt(geometry: Geometry, point: Pair): number {
  return (4 * Math.PI * Math.sin(twoThetaAt(geometry, point) / 2)) / geometry.wavelength_A;
}

/** Where the ray with this q and azimuth (pyFAI's χ, in radians) meets the detector's plane, if it does. */
export function positionOf(geometry: Geometry, q: number, azimuth: number): Pair | null {
  const { corner_m, fast, slow, pixel_size_m, wavelength_A } = geometry;
  const twoTheta = 2 * Math.asin((q * wavelength_A) / (4 * Math.PI));
  const sine = Math.sin(twoTheta);
  const ray: Triple = [-sine * Math.cos(azimuth), -sine * Math.sin(azimuth), Math.cos(twoTheta)];
  const normal = cross(fast, slow);
  const path = dot(corner_m, normal) / dot(ray, normal);
  if (!(path > 0 && Number.isFinite(path))) return null;
  const along = (axis: Triple): number => path * dot(ray, axis) - dot(corner_m, axis);
  return [along(fast) / pixel_size_m[0], along(slow) / pixel_size_m[1]];
}

/** Points along a ring, with null where its cone misses the plane. They are close enough for the highest zoom. */
export function arc(geometry: Geometry, q: number, [from, to]: Pair = [-Math.PI, Math.PI]): (Pair | null)[] {
  const steps = 720;
  return Array.from({ length: steps + 1 }, (_, i) => positionOf(geometry, q, from + ((to - from) * i) / steps));
}

/** The least and greatest q in a box, to the precision of a coarse grid over it. */
export function qRange(geometry: Geometry, [left, top, right, bottom]: [number, number, number, number]): Pair {
  const shares = Array.from({ length: 17 }, (_, i) => i / 16);
  const all = shares.flatMap((u) =>
    shares.map((v) => qAt(geometry, [left + u * (right - left), top + v * (bottom - top)])),
  );
  return [Math.min(...all), Math.max(...all)];
}
