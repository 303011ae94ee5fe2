import { Board } from "./board";
import { Feed } from "./data/feed";
import { el } from "./dom";
import type { Panel } from "./panels/card";
import { Header } from "./panels/header";
import { SeriesPanel } from "./panels/series";
import { ThresholdsPanel } from "./panels/thresholds";
import { WaitingPanel } from "./panels/waiting";
import { startTheme } from "./theme";

function draw(): void {
  for (const panel of panels) panel.root.hidden = !panel.update();
}

startTheme();
const feed = new Feed(draw);
const thresholds = new ThresholdsPanel(feed);
const header = new Header(feed, thresholds.opener);
const content = [new WaitingPanel(feed), new SeriesPanel(feed), new Board(feed)];
const panels: Panel[] = [header, thresholds, ...content];

const main = el("main", {}, ...content.map((panel) => panel.root));
document.body.append(header.root, el("div", { class: "page" }, thresholds.root, main));
draw();
feed.start();
