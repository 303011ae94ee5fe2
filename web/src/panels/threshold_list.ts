// The settings that the page offers. The daemon checks their values.
import type { Technique } from "../technique";

export interface Threshold {
  /** Under `analysis`. */
  key: string;
  label: string;
  /** A number if there is none. */
  kind?: "switch" | string[];
  /** What null means, if the setting can be null. */
  blank?: string;
  /** Another setting, and the value that it must have for this one to matter. */
  when?: [string, unknown];
}

export interface Group {
  title: string;
  /** The techniques for which it is unfolded. */
  suits: Technique[];
  thresholds: Threshold[];
}

const dispersion: Threshold["when"] = ["spots.method", "dispersion"];
const adaptive: Threshold["when"] = ["spots.method", "adaptive"];

export const groups: Group[] = [
  {
    title: "Spots",
    suits: ["crystal", "grid"],
    thresholds: [
      { key: "spots.enabled", label: "Find spots", kind: "switch" },
      { key: "spots.method", label: "Method", kind: ["dispersion", "adaptive"] },
      { key: "spots.sigma_strong", label: "Strong pixel (σ)", when: dispersion },
      { key: "spots.sigma_background", label: "Dispersion (σ)", when: dispersion },
      { key: "spots.ring_sigma", label: "Above its ring (σ)", when: adaptive },
      { key: "spots.count_threshold", label: "Above counts" },
      { key: "spots.min_pixels", label: "Smallest spot (px)", blank: "auto" },
      { key: "spots.max_pixels", label: "Largest spot (px)" },
      { key: "spots.d_min_A", label: "High resolution (Å)", blank: "no limit" },
      { key: "spots.d_max_A", label: "Low resolution (Å)", blank: "no limit" },
    ],
  },
  {
    title: "Hits, ice and indexing",
    suits: ["crystal", "grid"],
    thresholds: [
      { key: "hit.min_spots", label: "Spots for a hit" },
      { key: "ice.threshold", label: "Icy above score" },
      { key: "index.enabled", label: "Index frames", kind: "switch" },
      { key: "index.min_spots", label: "Spots for a lattice", when: ["index.enabled", true] },
      { key: "index.index_tolerance", label: "Index tolerance", when: ["index.enabled", true] },
    ],
  },
  {
    title: "Grid scan",
    suits: ["grid"],
    thresholds: [
      { key: "grid.peak_share", label: "Share of the best cell" },
      { key: "grid.min_spots", label: "Spots for a cell" },
    ],
  },
  {
    title: "Small-angle curve",
    suits: ["saxs"],
    thresholds: [
      { key: "saxs.q_min_inv_A", label: "Fit from q (Å⁻¹)", blank: "no limit" },
      { key: "saxs.q_max_inv_A", label: "Fit to q (Å⁻¹)", blank: "no limit" },
      { key: "saxs.average.test", label: "Reject frames by", kind: ["both", "chi2", "runs", "none"] },
      { key: "saxs.average.significance", label: "Significance" },
    ],
  },
  {
    title: "Tomography",
    suits: ["tomography"],
    thresholds: [
      { key: "tomography.row", label: "Detector row", blank: "middle" },
      { key: "tomography.rotation_axis_px", label: "Rotation axis (px)", blank: "find it" },
      { key: "tomography.filter", label: "Filter", kind: ["ramp", "shepp_logan", "cosine", "hann", "hamming"] },
      { key: "tomography.stripe_window_px", label: "Stripe window (px)", blank: "off" },
    ],
  },
  {
    title: "Radial profile",
    suits: ["plain"],
    thresholds: [
      { key: "azint.bins", label: "Bins" },
      { key: "azint.q_min_inv_A", label: "From q (Å⁻¹)", blank: "auto" },
      { key: "azint.q_max_inv_A", label: "To q (Å⁻¹)", blank: "auto" },
    ],
  },
];
