// An image that can be zoomed and dragged, with its colour bar.
import type { Pair } from "../data/status";
import { button, contextOf, el, fill, oncePerRefresh } from "../dom";
import { brief } from "../format";
import { ColourBar } from "./colour_bar";
import type { Look } from "./colours";
import { Contrast, type Preset } from "./contrast";
import { drawNumbers, Layer, type Raster } from "./raster";
import { Viewport } from "./viewport";

/** What a drag does in place of panning. Positions are the image's. */
export interface DragTool {
  move(from: Pair, to: Pair): void;
  finish(from: Pair, to: Pair): void;
}

export interface ViewerHooks {
  /** The text for what is at this place in the image. */
  describe(point: Pair): string[];
  overlay?(context: CanvasRenderingContext2D, look: Look): void;
  moved?(): void;
}

const keyStepPx = 60;
const zoomStep = 1.5;
const hint = "Scroll to zoom, drag to pan, double-click to fit";

export class Viewer {
  readonly view = new Viewport();
  readonly contrast: Contrast;
  readonly canvas: HTMLCanvasElement;
  /** Holds the canvas, and whatever floats over it. */
  readonly screen: HTMLElement;
  readonly root: HTMLElement;
  readonly readout = el("div", { class: "readout" });
  readonly redraw = oncePerRefresh(() => this.draw());
  tool: DragTool | null = null;
  showMask = true;

  private readonly bar = new ColourBar();
  private readonly zoomText = el("span");
  private readonly layers = [new Layer(), new Layer()];
  private rasters: Raster[] = [];
  private pointer: Pair | null = null;
  private drag: { from: Pair; last: Pair; tool: DragTool | null } | null = null;

  constructor(
    label: string,
    preset: Preset,
    private readonly hooks: ViewerHooks,
  ) {
    this.contrast = new Contrast(preset, this.redraw);
    this.canvas = el("canvas", { tabindex: "0", role: "img", "aria-label": label });
    const zoom = el(
      "div",
      { class: "zoom" },
      button("−", () => this.move(() => this.view.zoom(1 / zoomStep)), "Zoom out"),
      this.zoomText,
      button("+", () => this.move(() => this.view.zoom(zoomStep)), "Zoom in"),
      button("Fit", () => this.move(() => this.view.fit())),
    );
    const screen = (this.screen = el("div", { class: "screen" }, this.canvas, zoom));
    this.root = el("div", { class: "viewer" }, screen, this.bar.root);
    new ResizeObserver(() => {
      if (screen.clientWidth > 0) this.move(() => this.view.setScreen([screen.clientWidth, screen.clientHeight]));
    }).observe(screen);
    this.followPointer();
    this.followKeys();
  }

  /** Shows one or two windows of one image. The last is on top, and sets the automatic contrast. */
  show(rasters: Raster[]): void {
    if (rasters.length === this.rasters.length && rasters.every((raster, i) => raster === this.rasters[i])) return;
    this.rasters = rasters;
    this.redraw();
  }

  private move(action: () => void): void {
    action();
    this.redraw();
    this.hooks.moved?.();
  }

  private draw(): void {
    const { view, canvas } = this;
    // Setting the size also clears the canvas and its state.
    canvas.width = Math.round(view.screen[0] * devicePixelRatio);
    canvas.height = Math.round(view.screen[1] * devicePixelRatio);
    fill(this.zoomText, view.scale < 10 ? `${Math.round(100 * view.scale)}%` : `${brief(view.scale, 2)}×`);
    this.describe();
    const top = this.rasters.at(-1);
    if (!top) return;
    const look = this.contrast.lookFor(top.data.values);
    this.bar.show(look);
    const context = contextOf(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.rect(...view.toScreen([0, 0]), view.image[0] * view.scale, view.image[1] * view.scale);
    context.clip();
    this.rasters.forEach((raster, i) => this.layers[i]?.draw(context, view, raster, look, this.showMask));
    drawNumbers(context, view, top, look);
    this.hooks.overlay?.(context, look);
  }

  private describe(): void {
    const [x, y] = this.pointer ? this.view.toImage(this.pointer) : [-1, -1];
    const inside = x >= 0 && y >= 0 && x < this.view.image[0] && y < this.view.image[1];
    const parts = inside ? this.hooks.describe([x, y]) : [];
    fill(this.readout, ...(parts.length > 0 ? parts.map((text) => el("span", {}, text)) : [el("i", {}, hint)]));
  }

  private placeOf(event: MouseEvent): Pair {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  private followPointer(): void {
    const { canvas, view } = this;
    const wheel = (event: WheelEvent): void => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      // A wheel event's place is rounded, which at low zoom is several of the image's pixels.
      this.move(() => view.zoom(2 ** (-pixels / 240), this.pointer ?? this.placeOf(event)));
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    canvas.addEventListener("dblclick", () => this.move(() => view.fit()));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { from: view.toImage(this.placeOf(event)), last: this.placeOf(event), tool: this.tool };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.isPrimary) return;
      const place = (this.pointer = this.placeOf(event));
      const { drag } = this;
      this.describe();
      if (!drag) return;
      if (drag.tool) drag.tool.move(drag.from, view.toImage(place));
      else this.move(() => view.pan([place[0] - drag.last[0], place[1] - drag.last[1]]));
      drag.last = place;
    });
    canvas.addEventListener("pointerup", (event) => {
      this.drag?.tool?.finish(this.drag.from, view.toImage(this.placeOf(event)));
    });
    canvas.addEventListener("lostpointercapture", () => (this.drag = null));
    canvas.addEventListener("pointerleave", () => {
      this.pointer = null;
      this.describe();
    });
  }

  private followKeys(): void {
    const { view } = this;
    const actions: Record<string, (() => void) | undefined> = {
      "+": () => view.zoom(zoomStep),
      "=": () => view.zoom(zoomStep),
      "-": () => view.zoom(1 / zoomStep),
      "0": () => view.fit(),
      ArrowLeft: () => view.pan([keyStepPx, 0]),
      ArrowRight: () => view.pan([-keyStepPx, 0]),
      ArrowUp: () => view.pan([0, keyStepPx]),
      ArrowDown: () => view.pan([0, -keyStepPx]),
    };
    this.canvas.addEventListener("keydown", (event) => {
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.move(action);
    });
  }
}
