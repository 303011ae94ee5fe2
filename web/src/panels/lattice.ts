// What indexing and integration have found: the cell, and I/σ by resolution.
import { Chart } from "../charts/chart";
import type { Feed } from "../data/feed";
import type { CellKey, Histogram, Statistics, Sweep } from "../data/status";
import { el, facts, fill } from "../dom";
import { brief, count, counted, fixed, listed, measured, percent } from "../format";
import { Card, type Panel } from "./card";

const parameters: [CellKey, string, string][] = [
  ["a_A", "a", " Å"],
  ["b_A", "b", " Å"],
  ["c_A", "c", " Å"],
  ["alpha_deg", "α", "°"],
  ["beta_deg", "β", "°"],
  ["gamma_deg", "γ", "°"],
];

function showHistogram(chart: Chart, { centers, counts, bin_width }: Histogram): void {
  // Empty bins are not sent. One on either side sets the bars' width, however far apart the others are.
  const [first, last] = [centers[0] ?? 0, centers.at(-1) ?? 0];
  const margin = Math.max(bin_width, (12 * bin_width - (last - first)) / 2);
  const range: [number, number] = [first - margin, last + margin];
  const lines = [{ label: "crystals", colour: "green", kind: "bars" } as const];
  const x = [first - bin_width, ...centers, last + bin_width];
  chart.show({ x: { range }, y: { hidden: true, range: [0, null] }, lines }, x, [[0, ...counts, 0]]);
}

function sweepFacts(sweep: Sweep): HTMLElement {
  if (!sweep.cell) return el("p", { class: "muted" }, `No lattice: ${sweep.absent ?? "none was found"}`);
  return facts([
    ["Lattice", sweep.bravais],
    ["a, b, c", `${listed(sweep.cell.slice(0, 3), 2)} Å`],
    ["α, β, γ", `${listed(sweep.cell.slice(3), 2)}°`],
    ["Spots indexed", percent(sweep.share)],
    ["Residual", `${fixed(sweep.residual_px, 2)} px`],
    ["Mosaicity", `${fixed(sweep.mosaicity_deg, 3)}°`],
    ["Distance", `${fixed(sweep.distance_mm, 2)} mm`],
    ["Beam centre", sweep.beam_center_px && `${listed(sweep.beam_center_px, 1)} px`],
  ]);
}

/** The largest cluster of cells, and any other that has a tenth of the crystals. */
function clusterFacts({ cell_clusters, crystals }: Statistics): HTMLElement {
  const shown = cell_clusters.filter((cluster, rank) => rank === 0 || 10 * cluster.crystals >= crystals);
  return facts(shown.map((cluster) => [`Cell of ${counted(cluster.crystals, "crystal")}`, listed(cluster.cell, 2)]));
}

export class CellPanel implements Panel {
  private readonly card = new Card("cell", "Unit cell");
  private readonly plots = parameters.map(([key, name, unit]) => ({
    key,
    name,
    unit,
    caption: el("figcaption"),
    chart: new Chart(),
  }));
  private readonly histograms = el("div", { class: "histograms" });
  private readonly sweep = el("div", { class: "sweep" });
  readonly root = this.card.root;

  constructor(private readonly feed: Feed) {
    this.histograms.append(...this.plots.map(({ caption, chart }) => el("figure", {}, caption, chart.root)));
    this.card.body.append(this.histograms, this.sweep);
  }

  update(): boolean {
    const { statistics, sweep } = this.feed.shown ?? {};
    const cell = statistics?.cell;
    this.histograms.hidden = !cell;
    this.root.classList.toggle("wide", !!cell);
    fill(this.sweep, sweep ? sweepFacts(sweep) : cell ? clusterFacts(statistics) : null);
    fill(this.card.note, cell ? counted(statistics.crystals, "crystal") : null);
    if (cell && this.card.differs(JSON.stringify(cell))) {
      for (const { key, name, unit, caption, chart } of this.plots) {
        fill(caption, el("b", {}, name), ` ${measured(cell[key].mean, cell[key].std)}${unit}`);
        showHistogram(chart, cell[key]);
      }
    }
    return !!(cell ?? sweep);
  }
}

const shellWidth = 0.05;

export class ShellsPanel implements Panel {
  private readonly card = new Card("shells", "I/σ by resolution");
  private readonly chart = new Chart({
    ticks: (inverse) => (inverse > 0 ? brief(1 / inverse) : "∞"),
    describe: ([inverse]) => this.describe(inverse),
  });
  private shells: Statistics["shells"] = [];
  readonly root = this.card.root;

  constructor(private readonly feed: Feed) {
    this.card.body.append(this.chart.root);
    fill(this.card.note, "unmerged");
  }

  update(): boolean {
    const shells = (this.shells = this.feed.shown?.statistics?.shells ?? []);
    if (shells.length > 0 && this.card.differs(JSON.stringify(shells))) {
      const middles = shells.map((shell) => 1 / shell.d_min_A - shellWidth / 2);
      const range: [number, number] = [0, Math.max(...middles) + shellWidth / 2];
      const means = shells.map((shell) => shell.mean_i_over_sigma);
      const lines = [{ label: "I/σ", colour: "blue", kind: "bars" } as const];
      this.chart.show({ x: { label: "d (Å)", range }, y: { range: [Math.min(0, ...means), null] }, lines }, middles, [
        means,
      ]);
    }
    return shells.length > 0;
  }

  private describe(inverse: number): string[] {
    const shell = this.shells.find(({ d_min_A }) => inverse <= 1 / d_min_A && inverse > 1 / d_min_A - shellWidth);
    if (!shell) return [];
    const range = `${shell.d_max_A === null ? "∞" : brief(shell.d_max_A)}–${brief(shell.d_min_A)} Å`;
    return [range, `I/σ ${brief(shell.mean_i_over_sigma)}`, `${count(shell.reflections)} reflections`];
  }
}
