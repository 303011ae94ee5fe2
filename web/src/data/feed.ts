// Polls the daemon, and holds what it last said.
import { oncePerRefresh } from "../dom";
import { get } from "./api";
import type { Live } from "./live";
import type { Series, Settings, Status } from "./status";

const intervalMs = 500;
const staleAfterMs = 3000;
const historyLength = 20;

/** A reply that is asked for again only when its key changes. */
class Keyed<T> {
  value: T | null = null;
  private key: string | null = null;
  private busy = false;

  constructor(
    private readonly load: () => Promise<T>,
    private readonly changed: () => void,
  ) {}

  async refresh(key: string): Promise<void> {
    if (this.busy || key === this.key) return;
    this.busy = true;
    try {
      this.value = await this.load();
      this.key = key;
      this.changed();
    } catch {
      // The next poll tries again, and the stale notice tells of a daemon that is gone.
    } finally {
      this.busy = false;
    }
  }
}

export class Feed {
  status: Status | null = null;
  live: Live | null = null;
  /** When the daemon last answered, in milliseconds since 1970. */
  answeredAt: number | null = null;
  readonly settings = new Keyed(
    () => get<Settings>("settings"),
    () => this.changed(),
  );
  readonly history = new Keyed(
    async () => (await get<{ history: Series[] }>("history", { count: historyLength })).history,
    () => this.changed(),
  );

  /** Has the page drawn again. */
  readonly changed = oncePerRefresh(() => this.draw());

  private quietSince = performance.now();
  private busy = false;

  constructor(private readonly draw: () => void) {}

  start(): void {
    document.addEventListener("visibilitychange", () => {
      // Silence while nothing was asked is not the daemon's fault.
      this.quietSince = performance.now();
      this.tick();
    });
    setInterval(() => this.tick(), intervalMs);
    this.tick();
  }

  get stale(): boolean {
    return performance.now() - this.quietSince > staleAfterMs;
  }

  /** Differs for each series that the panels show, also across restarts. */
  get seriesKey(): string {
    return this.live?.series ? `${this.live.instance}/${this.live.series.ordinal}` : "";
  }

  /** The newest series, whose progress is shown. */
  get newest(): Series | null {
    return this.status?.series ?? this.status?.last_series ?? null;
  }

  /** The status of the series that the panels show, which may be an earlier one. */
  get shown(): Series | null {
    const id = this.live?.series?.run_id;
    const known = [this.status?.series, this.status?.last_series, ...(this.history.value ?? [])];
    return known.find((series) => series && series.run_id === id) ?? null;
  }

  hasColumn(name: string): boolean {
    return this.live?.columns.some((column) => column.name === name) ?? false;
  }

  private tick(): void {
    if (document.hidden) return;
    if (this.stale) this.changed();
    if (!this.busy) void this.poll();
  }

  private async poll(): Promise<void> {
    this.busy = true;
    // Taken up together, so that the two do not disagree about a new series for longer than the daemon does.
    const [status, live] = await Promise.allSettled([get<Status>("status"), get<Live>("live")]);
    this.busy = false;
    if (status.status === "rejected" || live.status === "rejected") return;
    if (live.value.instance !== this.live?.instance) this.history.value = this.settings.value = null;
    this.status = status.value;
    this.live = live.value;
    this.answeredAt = Date.now();
    this.quietSince = performance.now();
    this.changed();
    if (document.hidden) return;
    void this.settings.refresh(`${this.live.instance}/${this.status.settings_version}`);
    void this.history.refresh(`${this.live.instance}/${this.status.totals.series}`);
  }
}
