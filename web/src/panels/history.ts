// Past series, with their verdicts.
import type { Feed } from "../data/feed";
import type { Series } from "../data/status";
import { type Child, el, fill, table } from "../dom";
import { count, counted, nameOf } from "../format";
import { Card, type Panel } from "./card";
import { findingsOf, verdictOf } from "./figures";

function rowOf(series: Series): Child[] {
  const remarks = [series.error, ...series.warnings].filter((line) => line !== null);
  const [finding] = findingsOf(series);
  const file = series.master_file;
  return [
    el("span", { class: "clipped", title: nameOf(series) }, nameOf(series)),
    verdictOf(series),
    count(series.received) + (series.expected === null ? "" : ` / ${count(series.expected)}`),
    el("span", { class: series.missing_frames > 0 ? "lost" : "" }, count(series.missing_frames)),
    finding ? `${finding[0]} ${finding[1]}` : null,
    remarks.length > 0 ? el("span", { title: remarks.join("\n") }, counted(remarks.length, "warning")) : null,
    file && el("span", { class: "clipped muted", title: file }, file.slice(file.lastIndexOf("/") + 1)),
  ];
}

export class HistoryPanel implements Panel {
  private readonly card = new Card("history", "Past series");
  private readonly list = el("div", { class: "scrolls", tabindex: "0" });
  readonly root = this.card.root;

  constructor(private readonly feed: Feed) {
    this.card.body.append(this.list);
  }

  update(): boolean {
    const history = this.feed.history.value;
    if (history && this.card.differs(history)) {
      fill(this.list, table(["Series", "Verdict", "Frames", "Lost", "Result", "Notes", "File"], history.map(rowOf)));
    }
    return !!history?.length;
  }
}
