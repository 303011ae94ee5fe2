// The controls for how an image is coloured.
import type { Numbers } from "../data/live";
import type { Pair } from "../data/status";
import { el, isPressed, select, setPressed, toggle } from "../dom";
import { brief } from "../format";
import { type Look, type MapName, mapNames, quantiles, type ScaleName, scaleNames } from "./colours";

export interface Preset {
  map: MapName;
  scale: ScaleName;
  /** The shares of the valid pixels that lie below the automatic limits. */
  shares: Pair;
  /** The automatic range is widened upwards by this factor, which keeps a background pale beside its spots. */
  headroom: number;
}

export class Contrast {
  private readonly map = select("Colour map", mapNames, () => this.changed());
  private readonly scale = select("Scale", scaleNames, () => this.changed());
  private readonly automatic = toggle("Auto", true, () => this.changed());
  private readonly low = this.limitField("Lower limit", 0);
  private readonly high = this.limitField("Upper limit", 1);
  private readonly slider = el("input", { type: "range", min: "-6", max: "6", step: "0.1", "aria-label": "Contrast" });
  readonly root = el("div", { class: "tools" }, this.map, this.scale, this.automatic, this.low, this.slider, this.high);

  private limits: Pair = [0, 1];
  private suggested: Pair = [0, 1];
  private suggestedFor: Numbers | null = null;

  constructor(
    private preset: Preset,
    private readonly changed: () => void,
  ) {
    this.reset();
    this.automatic.title = "Limits from the valid pixels of each image";
    this.slider.addEventListener("input", () => {
      const [low, high] = this.suggested;
      this.setByHand([this.limits[0], this.limits[0] + (high - low) * 2 ** this.slider.valueAsNumber]);
    });
  }

  /** The user's choices last until another kind of image comes. */
  use(preset: Preset): void {
    if (preset === this.preset) return;
    this.preset = preset;
    this.reset();
    this.changed();
  }

  lookFor(values: Numbers): Look {
    if (values !== this.suggestedFor) {
      const [low, high] = quantiles(values, this.preset.shares);
      this.suggested = [low, low + (high - low) * this.preset.headroom];
      this.suggestedFor = values;
    }
    if (isPressed(this.automatic)) this.limits = this.suggested;
    const [low, high] = this.limits;
    if (document.activeElement !== this.low) this.low.value = brief(low);
    if (document.activeElement !== this.high) this.high.value = brief(high);
    if (document.activeElement !== this.slider) {
      this.slider.valueAsNumber = Math.log2((high - low) / (this.suggested[1] - this.suggested[0]));
    }
    return { map: this.map.value as MapName, scale: this.scale.value as ScaleName, low, high };
  }

  private reset(): void {
    this.map.value = this.preset.map;
    this.scale.value = this.preset.scale;
    this.suggestedFor = null;
    setPressed(this.automatic, true);
  }

  private limitField(label: string, end: 0 | 1): HTMLInputElement {
    const field = el("input", { type: "number", step: "any", "aria-label": label, title: label });
    field.addEventListener("change", () => {
      const limits: Pair = [...this.limits];
      limits[end] = field.valueAsNumber;
      if (limits[0] < limits[1]) this.setByHand(limits);
      else field.value = brief(this.limits[end]);
    });
    return field;
  }

  private setByHand(limits: Pair): void {
    this.limits = limits;
    setPressed(this.automatic, false);
    this.changed();
  }
}
