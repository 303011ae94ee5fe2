// Which panels each technique has, and where they go.
import type { Feed } from "./data/feed";
import { el } from "./dom";
import { FramePanel } from "./frame/panel";
import type { Panel } from "./panels/card";
import { CalibrationPanel } from "./panels/calibration";
import { ChromatogramPanel } from "./panels/chromatogram";
import { CurvePanel } from "./panels/curve";
import { GridPanel } from "./panels/grid";
import { HistoryPanel } from "./panels/history";
import { CellPanel, ShellsPanel } from "./panels/lattice";
import { MergedFramesPanel, MergedShellsPanel, MergePanel } from "./panels/merge";
import { PipelinePanel } from "./panels/pipeline";
import { ProfilePanel, WaterfallPanel } from "./panels/profile";
import { SlicePanel } from "./panels/slice";
import { ChosenTrendPanel, TrendPanel, TrendSource } from "./panels/trends";
import { ValuesPanel } from "./panels/values";
import { type Technique, techniqueOf } from "./technique";

function makePanels(feed: Feed) {
  const trends = new TrendSource(feed);
  const frame = new FramePanel(feed);
  // They are updated in this order: the profile is the frame's, and the chosen result goes into the trends' request.
  return {
    frame,
    chosen: new ChosenTrendPanel(feed, trends),
    spots: new TrendPanel(feed, trends, "spots"),
    hits: new TrendPanel(feed, trends, "hits"),
    background: new TrendPanel(feed, trends, "background"),
    ice: new TrendPanel(feed, trends, "ice"),
    profile: new ProfilePanel(feed, frame),
    waterfall: new WaterfallPanel(feed),
    merge: new MergePanel(feed),
    mergedShells: new MergedShellsPanel(feed),
    mergedFrames: new MergedFramesPanel(feed),
    cell: new CellPanel(feed),
    shells: new ShellsPanel(feed),
    grid: new GridPanel(feed),
    curve: new CurvePanel(feed),
    chromatogram: new ChromatogramPanel(feed),
    calibration: new CalibrationPanel(feed),
    slice: new SlicePanel(feed),
    values: new ValuesPanel(feed),
    pipeline: new PipelinePanel(feed),
    history: new HistoryPanel(feed),
  } satisfies Record<string, Panel>;
}

type Name = keyof ReturnType<typeof makePanels>;

/** The large panel, and rows of panels beside it. Any other that the series has goes below. */
const layouts: Record<Technique, { main: Name; beside: Name[][] }> = {
  crystal: {
    main: "frame",
    beside: [
      ["spots", "hits"],
      ["background", "ice"],
      ["profile", "waterfall"],
    ],
  },
  grid: { main: "grid", beside: [["frame"]] },
  saxs: { main: "curve", beside: [["chromatogram"], ["frame"], ["profile", "waterfall"]] },
  tomography: { main: "slice", beside: [["frame"], ["chosen"]] },
  plain: { main: "frame", beside: [["profile"], ["waterfall"], ["chosen"]] },
};

const below: Name[] = [
  "values",
  "calibration",
  "merge",
  "mergedShells",
  "mergedFrames",
  "cell",
  "shells",
  "spots",
  "hits",
  "background",
  "ice",
  "chosen",
  "profile",
  "waterfall",
  "grid",
  "curve",
];
const foot: Name[] = ["pipeline", "history"];

export class Board implements Panel {
  readonly root = el("div", { class: "board" });
  private readonly panels: Record<Name, Panel>;
  private technique: Technique | null = null;

  constructor(private readonly feed: Feed) {
    this.panels = makePanels(feed);
  }

  update(): boolean {
    const technique = techniqueOf(this.feed);
    if (technique !== this.technique) this.arrange(technique);
    this.technique = technique;
    for (const panel of Object.values(this.panels)) panel.root.hidden = !panel.update();
    for (const box of this.root.querySelectorAll<HTMLElement>(".row, .beside, .stage")) {
      box.hidden = !box.querySelector(".card:not([hidden])");
    }
    return true;
  }

  private arrange(technique: Technique): void {
    const { main, beside } = layouts[technique];
    const placed = [main, ...beside.flat()];
    const row = (kind: string, names: Name[]): HTMLElement =>
      el("div", { class: `row ${kind}` }, ...names.map((name) => this.panels[name].root));
    const side = el(
      "div",
      { class: "beside" },
      ...beside.map((names) => row(names.includes("frame") ? "tall" : "", names)),
    );
    this.root.dataset.technique = technique;
    this.root.replaceChildren(
      el("div", { class: "stage" }, row("main", [main]), side),
      row(
        "below",
        below.filter((name) => !placed.includes(name)),
      ),
      row("foot", foot),
    );
  }
}
