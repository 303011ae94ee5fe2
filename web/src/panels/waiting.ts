import type { Feed } from "../data/feed";
import { el, fill } from "../dom";
import { nameOf } from "../format";
import type { Panel } from "./card";

/** Stands in for the panels until the daemon has had a series. */
export class WaitingPanel implements Panel {
  readonly root = el("section", { id: "waiting", class: "card" });

  constructor(private readonly feed: Feed) {}

  update(): boolean {
    const { status, newest } = this.feed;
    if (!status || newest) return false;
    const text = status.prepared
      ? `${nameOf(status.prepared)} is prepared. Arm and trigger the detector.`
      : "Frames and results appear here as soon as the detector sends them.";
    fill(
      this.root,
      el("img", { src: "favicon.svg", alt: "" }),
      el("h2", {}, "Waiting for a series"),
      el("p", {}, text),
    );
    return true;
  }
}
