// For the engineer: time per stage, queue fill, fallbacks and storage.
import type { Feed } from "../data/feed";
import { badge, el, facts, fill } from "../dom";
import { brief, bytes, count, counted, duration, fixed, words } from "../format";
import { Card, type Panel } from "./card";

function gauge(name: string, share: number, text: string, tone = ""): HTMLElement {
  const bar = el("progress", { value: share.toFixed(3), class: tone, "aria-label": name });
  return el("div", { class: "gauge" }, el("span", {}, words(name)), bar, el("span", {}, text));
}

export class PipelinePanel implements Panel {
  private readonly card = new Card("pipeline", "Pipeline");
  private readonly stages = el("div");
  private readonly queues = el("div");
  private readonly machine = el("div");
  readonly root = this.card.root;

  constructor(private readonly feed: Feed) {
    this.card.body.append(el("div", { class: "columns" }, this.stages, this.queues), this.machine);
  }

  update(): boolean {
    const { status } = this.feed;
    if (!status) return false;
    fill(this.card.note, `version ${status.version}, up for ${duration(status.uptime_s)}`);
    const times = Object.entries(status.stage_time_ms);
    const longest = Math.max(1e-9, ...times.map(([, ms]) => ms));
    this.stages.hidden = times.length === 0;
    const stages = times.map(([stage, ms]) => gauge(stage, ms / longest, `${fixed(ms, ms < 10 ? 3 : 1)} ms`));
    fill(this.stages, el("h3", {}, "Time per frame"), ...stages);

    const queues = Object.entries(status.queues).map(([name, queue]) => {
      const share = queue.capacity_bytes > 0 ? queue.bytes / queue.capacity_bytes : 0;
      const text = `${Math.round(100 * share)}% · ${count(queue.items)}`;
      return gauge(name, share, text, share > 0.9 ? "bad" : share > 0.5 ? "warn" : "");
    });
    const fallbacks = Object.entries(status.fallbacks).filter(([, number]) => number > 0);
    const listed = fallbacks.map(([kind, number]) => badge(`${words(kind)} ${count(number)}`, "warn"));
    const fallen = el("div", { class: "tools" }, ...(listed.length > 0 ? listed : ["none"]));
    fill(this.queues, el("h3", {}, "Queue fill"), ...queues, el("h3", {}, "GPU fallbacks"), fallen);

    const { compute, storage, rates } = status;
    const free = typeof storage?.free_bytes === "number" ? `, ${bytes(storage.free_bytes)} free` : "";
    const links = new Set(status.input.map((link) => link.endpoint + (link.connected ? "" : " (not connected)")));
    const machine = facts([
      ["Compute", `${compute.device === "gpu" ? compute.description : "CPU"}, ${counted(compute.workers, "worker")}`],
      ["Analysing", `${brief(rates.analysed_Hz)} frames/s`],
      ["Writing", storage ? `${brief(rates.written_MB_per_s)} MB/s${free}` : "off"],
      ["Input", [...links].join(", ")],
    ]);
    fill(this.machine, machine);
    return true;
  }
}
