// A window of an image, and how it is drawn.
import { at, type Matrix } from "../data/live";
import type { Pair } from "../data/status";
import { el } from "../dom";
import { brief } from "../format";
import { font } from "../theme";
import { isGrey, isLight, type Look, packed, paint } from "./colours";
import type { Viewport } from "./viewport";

export interface Raster {
  x: number;
  y: number;
  binning: number;
  data: Matrix;
  flags?: Matrix<Uint8Array>;
}

export interface Cell {
  value: number;
  masked: boolean;
  saturated: boolean;
}

const maskedFlag = 1;
const saturatedFlag = 2;
const noDataColour = packed(150, 166, 190);
// Yellow is part of the coloured maps, and white of the grey ones.
const maskedColours = { onGrey: packed(240, 200, 60), onColour: packed(255, 255, 255) };
const saturatedColour = packed(255, 30, 50);
const numbersFromScale = 26;

export function cellAt(raster: Raster, [x, y]: Pair): Cell | null {
  const column = Math.floor((x - raster.x) / raster.binning);
  const row = Math.floor((y - raster.y) / raster.binning);
  if (column < 0 || row < 0 || column >= raster.data.columns || row >= raster.data.rows) return null;
  const index = row * raster.data.columns + column;
  const flags = raster.flags?.values[index] ?? 0;
  return { value: at(raster.data.values, index), masked: !!(flags & maskedFlag), saturated: !!(flags & saturatedFlag) };
}

export function valueText(value: number, digits: number): string {
  return Number.isInteger(value) ? String(value) : brief(value, digits);
}

/** Keeps a raster's colours, so that panning only has to move them. */
export class Layer {
  private readonly canvas = el("canvas");
  private painted: { raster: Raster; key: string } | null = null;

  draw(context: CanvasRenderingContext2D, view: Viewport, raster: Raster, look: Look, showMask: boolean): void {
    const key = JSON.stringify([look, showMask]);
    if (this.painted?.raster !== raster || this.painted.key !== key) {
      paint(this.canvas, raster.data, look, (pixels) => markFlags(pixels, raster, look, showMask));
      this.painted = { raster, key };
    }
    const cellPx = raster.binning * view.scale;
    // Cells of about a screen pixel would beat against the screen's grid.
    context.imageSmoothingEnabled = cellPx * devicePixelRatio < 2.5;
    const [left, top] = view.toScreen([raster.x, raster.y]);
    context.drawImage(this.canvas, left, top, raster.data.columns * cellPx, raster.data.rows * cellPx);
  }
}

function markFlags(pixels: Uint32Array, raster: Raster, look: Look, showMask: boolean): void {
  const maskedColour = isGrey(look) ? maskedColours.onGrey : maskedColours.onColour;
  const flags = raster.flags?.values;
  for (let i = 0; i < pixels.length; ++i) {
    const flag = flags?.[i] ?? 0;
    if (flag & saturatedFlag) pixels[i] = saturatedColour;
    else if (showMask && flag & maskedFlag) pixels[i] = maskedColour;
    else if (pixels[i] === 0) pixels[i] = noDataColour;
  }
}

/** Writes each pixel's value on it, once there is room. */
export function drawNumbers(context: CanvasRenderingContext2D, view: Viewport, raster: Raster, look: Look): void {
  if (raster.binning !== 1 || view.scale < numbersFromScale) return;
  const [left, top, right, bottom] = view.visible;
  context.font = font(Math.min(14, Math.round(view.scale / 3)));
  context.textAlign = "center";
  context.textBaseline = "middle";
  for (let y = top; y < bottom; ++y) {
    for (let x = left; x < right; ++x) {
      const value = cellAt(raster, [x, y])?.value ?? NaN;
      if (Number.isNaN(value)) continue;
      context.fillStyle = isLight(look, value) ? "#000b" : "#fffd";
      context.fillText(valueText(value, 2), ...view.toScreen([x + 0.5, y + 0.5]), view.scale - 3);
    }
  }
}
