// From numbers to colours.
import { interpolateCividis, interpolateInferno, interpolateTurbo, interpolateViridis } from "d3-scale-chromatic";

import type { Matrix, Numbers } from "../data/live";
import type { Pair } from "../data/status";
import { contextOf, el } from "../dom";

const grey = (share: number): string => `rgb(${255 * share}, ${255 * share}, ${255 * share})`;

const colourMaps = {
  Film: (share: number): string => grey(1 - share),
  Grey: grey,
  Viridis: interpolateViridis,
  Inferno: interpolateInferno,
  Cividis: interpolateCividis,
  Turbo: interpolateTurbo,
};

export type MapName = keyof typeof colourMaps;
export const mapNames = Object.keys(colourMaps) as MapName[];
export const scaleNames = ["Linear", "Root", "Log"] as const;
export type ScaleName = (typeof scaleNames)[number];

export interface Look {
  map: MapName;
  scale: ScaleName;
  low: number;
  high: number;
}

export function isGrey({ map }: Look): boolean {
  return map === "Film" || map === "Grey";
}

const palettes = new Map<MapName, Uint32Array>();

/** 256 colours, as ImageData holds them. */
export function paletteOf(name: MapName): Uint32Array {
  const known = palettes.get(name);
  if (known) return known;
  const context = contextOf(el("canvas", { width: "256", height: "1" }));
  for (let level = 0; level < 256; ++level) {
    context.fillStyle = colourMaps[name](level / 255);
    context.fillRect(level, 0, 1, 1);
  }
  const palette = new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
  palettes.set(name, palette);
  return palette;
}

export function packed(red: number, green: number, blue: number): number {
  return new Uint32Array(Uint8Array.of(red, green, blue, 255).buffer)[0] ?? 0;
}

/** How many times its foot a logarithmic scale spans. One from 0 or below is shifted by at most one count. */
function stretchOf({ low, high }: Look): number {
  return low > 0 ? (high - low) / low : Math.max(high - low, 30);
}

/** Gives a value's place on the scale, from 0 to 255. */
export function levelsOf(look: Look): (value: number) => number {
  const { low, high, scale } = look;
  const stretch = stretchOf(look);
  const perUnit = 1 / (high - low);
  const perLog = 255 / Math.log1p(stretch);
  return (value) => {
    if (value <= low) return 0;
    if (value >= high) return 255;
    const share = (value - low) * perUnit;
    if (scale === "Linear") return (255 * share) | 0;
    return (scale === "Root" ? 255 * Math.sqrt(share) : perLog * Math.log1p(share * stretch)) | 0;
  };
}

/** The values at two shares of the way through those that are valid, so that gaps and hot pixels do not count. */
export function quantiles(values: Numbers, [from, to]: Pair, accept: (value: number) => boolean = () => true): Pair {
  const sample = new Float32Array(Math.min(values.length, 50_000));
  let taken = 0;
  for (let i = 0; i < sample.length; ++i) {
    // Steps of the golden ratio do not fall in step with an image's rows or modules.
    const index = sample.length === values.length ? i : Math.floor(((i * 0.6180339887498949) % 1) * values.length);
    const value = values[index] ?? NaN;
    if (Number.isFinite(value) && accept(value)) sample[taken++] = value;
  }
  const sorted = sample.subarray(0, taken).sort();
  const low = sorted[Math.floor(from * (taken - 1))] ?? 0;
  const high = sorted[Math.ceil(to * (taken - 1))] ?? 1;
  return [low, high > low ? high : low + 1];
}

/** Paints a canvas with one pixel for each value. NaN is left clear, unless `special` gives that pixel a colour. */
export function paint(
  canvas: HTMLCanvasElement,
  data: Matrix,
  look: Look,
  special?: (pixels: Uint32Array) => void,
): void {
  canvas.width = Math.max(1, data.columns);
  canvas.height = Math.max(1, data.rows);
  const image = new ImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer);
  const palette = paletteOf(look.map);
  const levelOf = levelsOf(look);
  const { values } = data;
  for (let i = 0; i < values.length; ++i) {
    const value = values[i] ?? NaN;
    if (!Number.isNaN(value)) pixels[i] = palette[levelOf(value)] ?? 0;
  }
  special?.(pixels);
  contextOf(canvas).putImageData(image, 0, 0);
}

/** Whether black text is easier to read than white on this value's colour. */
export function isLight(look: Look, value: number): boolean {
  const [red = 0, green = 0, blue = 0] = new Uint8Array(paletteOf(look.map).buffer, 4 * levelsOf(look)(value), 3);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135;
}
