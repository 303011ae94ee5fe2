// Between the picture and scattering angles, for a detector of flat panels in any pose.
import type { DetectorPanel, Frame } from "../data/live";
import type { Pair, Triple } from "../data/status";
import { holds, panelShownAt, panelToPicture, pictureToPanel } from "./panels";

/** A lone panel goes on beyond its edges. */
export interface Geometry {
  wavelength_A: number;
  panels: DetectorPanel[];
  lone: boolean;
}

const dot = (a: Triple, b: Triple): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const times = (factor: number, a: Triple): Triple => [factor * a[0], factor * a[1], factor * a[2]];

function cross(a: Triple, b: Triple): Triple {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function geometryOf(frame: Frame | null): Geometry | null {
  if (!frame?.geometry) return null;
  const { wavelength_A, corner_m, fast, slow, pixel_size_m } = frame.geometry;
  const whole: DetectorPanel = {
    name: "",
    window: [0, 0, frame.image_width, frame.image_height],
    origin_m: corner_m,
    fast_m: times(pixel_size_m[0], fast),
    slow_m: times(pixel_size_m[1], slow),
    to_picture: [1, 0, 0, 1, 0, 0],
  };
  return { wavelength_A, panels: frame.panels ?? [whole], lone: !frame.panels };
}

/** The panel that is shown at a point, or between them the nearest. */
function panelFor({ panels }: Geometry, point: Pair): DetectorPanel {
  const gapTo = (panel: DetectorPanel): number => {
    const [[x, y], [left, top, width, height]] = [pictureToPanel(panel, point), panel.window];
    return Math.hypot(Math.max(left - x, 0, x - left - width), Math.max(top - y, 0, y - top - height));
  };
  return panelShownAt(panels, point) ?? panels.reduce((best, panel) => (gapTo(panel) < gapTo(best) ? panel : best));
}

/** 2θ at a position that counts from the picture's outer corner. */
export function twoThetaAt(geometry: Geometry, point: Pair): number {
  const panel = panelFor(geometry, point);
  const [[x, y], { window, origin_m, fast_m, slow_m }] = [pictureToPanel(panel, point), panel];
  const along = (axis: 0 | 1 | 2): number =>
    origin_m[axis] + (x - window[0]) * fast_m[axis] + (y - window[1]) * slow_m[axis];
  return Math.atan2(Math.hypot(along(0), along(1)), along(2));
}

export function qAt(geometry: Geometry, point: Pair): number {
  return (4 * Math.PI * Math.sin(twoThetaAt(geometry, point) / 2)) / geometry.wavelength_A;
}

/** Where a ray meets a panel's plane, in the array. */
function meet({ window, origin_m, fast_m, slow_m }: DetectorPanel, ray: Triple): Pair | null {
  const normal = cross(fast_m, slow_m);
  const facing = dot(ray, normal);
  if (!(dot(origin_m, normal) / facing > 0) || facing === 0) return null;
  const across = cross(origin_m, ray);
  return [window[0] + dot(across, slow_m) / facing, window[1] - dot(across, fast_m) / facing];
}

/**
 * Where the ray with this q and azimuth (pyFAI's χ, in radians) is in the picture. One that misses all panels is put on
 * the plane of the one that it misses least.
 */
export function positionOf(geometry: Geometry, q: number, azimuth: number): Pair | null {
  const twoTheta = 2 * Math.asin((q * geometry.wavelength_A) / (4 * Math.PI));
  const sine = Math.sin(twoTheta);
  const ray: Triple = [-sine * Math.cos(azimuth), -sine * Math.sin(azimuth), Math.cos(twoTheta)];
  let [best, least]: [Pair | null, number] = [null, Infinity];
  for (const panel of geometry.panels) {
    const at = meet(panel, ray);
    if (!at) continue;
    if (geometry.lone || holds(panel, at)) return panelToPicture(panel, at);
    const [left, top, width, height] = panel.window;
    const gap = Math.max(left - at[0], 0, at[0] - left - width) + Math.max(top - at[1], 0, at[1] - top - height);
    if (gap < least) [best, least] = [panelToPicture(panel, at), gap];
  }
  return best;
}

/** Points along a ring, with null where its cone misses the detector. They are close enough for the highest zoom. */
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
