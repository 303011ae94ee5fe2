import { getPart, type Query } from "./api";
import type { Feed } from "./feed";
import type { PartName, PartReply } from "./live";

const intervalMs = 1000;

/** One part of the live data, which is fetched at most once a second, and only when it has changed. */
export class Part<T extends PartReply> {
  private held: { series: string; query: string; reply: T } | null = null;
  private askedAt = -Infinity;
  private busy = false;

  constructor(
    private readonly feed: Feed,
    private readonly name: PartName,
  ) {}

  get exists(): boolean {
    return this.serial !== null;
  }

  /** The latest reply for the series that is shown. A newer one is sent for if there is any. */
  latest(query: Query = {}): T | null {
    if (this.held?.series !== this.feed.seriesKey) this.held = null;
    if (!this.exists) return null;
    const current = this.held?.reply.serial === this.serial && this.held.query === JSON.stringify(query);
    const due = performance.now() - this.askedAt >= intervalMs;
    if (!current && due && !this.busy && !this.feed.stale) void this.fetch(query);
    return this.held?.reply ?? null;
  }

  private get serial(): number | null {
    return this.feed.live?.parts[this.name] ?? null;
  }

  private async fetch(query: Query): Promise<void> {
    const series = this.feed.seriesKey;
    const ordinal = this.feed.live?.series?.ordinal;
    this.busy = true;
    this.askedAt = performance.now();
    try {
      const reply = await getPart<T>(this.name, query);
      if (reply.ordinal === ordinal) this.held = { series, query: JSON.stringify(query), reply };
      this.feed.changed();
    } catch (error) {
      // A new series may not have this part yet. It is asked for again for as long as `live` lists it.
      console.warn(`${this.name} was not fetched:`, error);
    } finally {
      this.busy = false;
    }
  }
}
