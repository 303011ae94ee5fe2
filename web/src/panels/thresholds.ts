// The side panel in which thresholds are changed.
import { change } from "../data/changes";
import type { Feed } from "../data/feed";
import type { Settings } from "../data/status";
import { el, fill, isPressed, toggle } from "../dom";
import { type Technique, techniqueOf } from "../technique";
import type { Panel } from "./card";
import { groups, type Threshold } from "./threshold_list";

function valueOf(settings: Settings, key: string): unknown {
  const inner = (group: unknown, name: string): unknown =>
    (group as Record<string, unknown> | null | undefined)?.[name];
  return key.split(".").reduce(inner, settings.settings.analysis);
}

function controlFor({ kind, blank }: Threshold): HTMLInputElement | HTMLSelectElement {
  if (Array.isArray(kind)) return el("select", {}, ...kind.map((choice) => new Option(choice)));
  if (kind === "switch") return el("input", { type: "checkbox" });
  // Text, since a number field sends a change for each press of an arrow key, and hides what it cannot read.
  return el("input", { type: "text", inputmode: "decimal", autocomplete: "off", placeholder: blank ?? "" });
}

class Field {
  private readonly control: HTMLInputElement | HTMLSelectElement;
  private readonly message = el("div", { class: "message", role: "status" });
  private settings: Settings | null = null;
  /** Something was typed and not yet sent, which a poll must not overwrite. */
  private editing = false;
  readonly root: HTMLElement;

  constructor(private readonly threshold: Threshold) {
    this.control = controlFor(threshold);
    const label = el("label", { title: `analysis.${threshold.key}` }, el("span", {}, threshold.label), this.control);
    this.root = el("div", { class: "field" }, label, this.message);
    this.control.addEventListener("input", () => {
      this.editing = true;
      fill(this.message);
    });
    this.control.addEventListener("blur", () => (this.editing = false));
    this.control.addEventListener("change", () => void this.send());
  }

  show(settings: Settings): void {
    this.settings = settings;
    const { when, key } = this.threshold;
    this.root.hidden = when !== undefined && valueOf(settings, when[0]) !== when[1];
    if (this.editing) return;
    const value = valueOf(settings, key) as string | number | boolean | null | undefined;
    if (this.control instanceof HTMLInputElement && this.control.type === "checkbox") this.control.checked = !!value;
    else this.control.value = String(value ?? "");
  }

  /** Undefined if what was typed is not a value. */
  private get entered(): unknown {
    const { control } = this;
    if (control instanceof HTMLSelectElement) return control.value;
    if (control.type === "checkbox") return control.checked;
    if (control.value.trim() === "") return this.threshold.blank ? null : undefined;
    return Number.isFinite(Number(control.value)) ? Number(control.value) : undefined;
  }

  private async send(): Promise<void> {
    const { entered } = this;
    this.editing = false;
    fill(this.message);
    const { ok, text } =
      entered === undefined
        ? { ok: false, text: "it must be a number" }
        : await change(`analysis.${this.threshold.key}`, entered);
    fill(this.message, ok ? text || "Applied" : `Not changed: ${text}`);
    this.message.className = `message ${ok ? (text ? "" : "applied") : "refused"}`;
    if (!ok && this.settings) this.show(this.settings);
  }
}

export class ThresholdsPanel implements Panel {
  readonly opener = toggle("Thresholds", false, () => this.feed.changed());
  private readonly sections = groups.map((group) => {
    const fields = group.thresholds.map((threshold) => new Field(threshold));
    const root = el("details", {}, el("summary", {}, group.title), ...fields.map((field) => field.root));
    return { group, fields, root };
  });
  readonly root = el(
    "aside",
    { id: "thresholds", class: "card", "aria-label": "Thresholds" },
    el("h2", {}, "Thresholds"),
    el(
      "p",
      { class: "muted" },
      "A change holds from the next frame, for everyone, until the daemon reloads or restarts.",
    ),
    ...this.sections.map((section) => section.root),
  );
  private settings: Settings | null = null;
  private technique: Technique | null = null;

  constructor(private readonly feed: Feed) {}

  update(): boolean {
    const settings = this.feed.settings.value;
    if (settings && settings !== this.settings) {
      for (const field of this.sections.flatMap((section) => section.fields)) field.show(settings);
    }
    this.settings = settings;
    const technique = this.feed.live?.series ? techniqueOf(this.feed) : "crystal";
    if (technique !== this.technique && !this.root.contains(document.activeElement)) {
      for (const { group, root } of this.sections) root.open = group.suits.includes(technique);
      this.technique = technique;
    }
    return isPressed(this.opener) && settings !== null;
  }
}
