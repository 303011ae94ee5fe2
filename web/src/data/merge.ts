// A series' `merge`, as docs/reference/status.md describes it.
type Figure = number | null;

export interface MergedShell {
  d_max_A: number;
  d_min_A: number;
  observations: number;
  completeness: Figure;
  multiplicity: Figure;
  i_over_sigma: Figure;
  r_meas: Figure;
  r_pim: Figure;
  r_split: Figure;
  cc_half: Figure;
  cc_anomalous: Figure;
}

export interface MergedFrames {
  last_frame: number;
  scale: number;
  b_A2: number;
  i_over_sigma: number;
  r_meas: Figure;
  completeness: number;
}

export interface Merge {
  absent: string | null;
  space_group: string | null;
  other_space_groups: string[] | null;
  other_laue_groups: string[] | null;
  overall: MergedShell | null;
  shells: MergedShell[] | null;
  frames: MergedFrames[] | null;
  labels: Record<string, { overall: MergedShell | null }> | null;
  wilson_b_A2: Figure;
  flags: Record<string, boolean | null> | null;
  crystals_left_out: Figure;
  blank_frames: Figure;
}
