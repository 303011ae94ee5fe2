// The numbers that the analysis gives for the whole series, which is how those of a new technique are seen.
import type { Feed } from "../data/feed";
import { el, fill } from "../dom";
import { brief, count } from "../format";
import { Card, type Panel } from "./card";

export class ValuesPanel implements Panel {
  private readonly card = new Card("series-values", "Series results");
  private readonly rows = el("tbody");
  readonly root = this.card.root;

  constructor(private readonly feed: Feed) {
    this.card.body.append(el("div", { class: "scrolls" }, el("table", {}, this.rows)));
  }

  update(): boolean {
    const series = this.feed.shown;
    const rows = Object.entries(series?.values ?? {})
      // A group that is also a key of the series has a panel of its own.
      .filter(([name]) => series && !Object.hasOwn(series, name.split("/")[0] ?? ""))
      .map(([name, { value, unit, description }]) => {
        const number = Number.isSafeInteger(value) ? count(value) : brief(value, 5);
        const text = value === null ? number : `${number} ${unit}`.trim();
        return el("tr", { title: description }, el("td", {}, name), el("td", {}, text));
      });
    fill(this.rows, ...rows);
    return rows.length > 0;
  }
}
