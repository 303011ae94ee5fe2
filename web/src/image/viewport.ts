import type { Pair } from "../data/status";

const mostScale = 96;

/** Which part of an image is on screen. Image positions count from the outer corner of the first pixel. */
export class Viewport {
  /** Screen pixels for each of the image's. */
  scale = 1;
  screen: Pair = [0, 0];
  image: Pair = [1, 1];
  private origin: Pair = [0, 0];
  private fitted = true;

  toScreen([x, y]: Pair): Pair {
    return [(x - this.origin[0]) * this.scale, (y - this.origin[1]) * this.scale];
  }

  toImage([x, y]: Pair): Pair {
    return [x / this.scale + this.origin[0], y / this.scale + this.origin[1]];
  }

  get middle(): Pair {
    return [this.screen[0] / 2, this.screen[1] / 2];
  }

  /** The whole pixels that can be seen: x from, y from, x to, y to. */
  get visible(): [number, number, number, number] {
    const [left, top] = this.origin;
    const [right, bottom] = this.toImage(this.screen);
    const [width, height] = this.image;
    const [x, y] = [Math.max(0, Math.floor(left)), Math.max(0, Math.floor(top))];
    return [x, y, Math.min(width, Math.ceil(right)), Math.min(height, Math.ceil(bottom))];
  }

  setScreen(size: Pair): void {
    const centre = this.toImage(this.middle);
    this.screen = size;
    if (this.fitted) this.fit();
    else this.place(centre, this.middle);
  }

  setImage(size: Pair): void {
    if (size[0] === this.image[0] && size[1] === this.image[1]) return;
    this.image = size;
    this.fit();
  }

  fit(): void {
    this.scale = this.leastScale;
    this.fitted = true;
    this.place([this.image[0] / 2, this.image[1] / 2], this.middle);
  }

  /** Zooms so that what is at this place on the screen stays there. */
  zoom(factor: number, about: Pair = this.middle): void {
    const held = this.toImage(about);
    this.scale = Math.min(this.scale * factor, mostScale);
    this.fitted = false;
    if (this.scale <= this.leastScale) this.fit();
    else this.place(held, about);
  }

  pan([x, y]: Pair): void {
    if (!this.fitted) this.place(this.toImage([0, 0]), [x, y]);
  }

  private get leastScale(): number {
    return Math.min(this.screen[0] / this.image[0], this.screen[1] / this.image[1], mostScale) || 1;
  }

  /** The middle of the screen is kept on the image, so that it cannot be dragged out of sight. */
  private place(point: Pair, onScreen: Pair): void {
    for (const axis of [0, 1] as const) {
      const half = this.middle[axis] / this.scale;
      const wanted = point[axis] - onScreen[axis] / this.scale;
      this.origin[axis] = Math.min(Math.max(wanted, -half), this.image[axis] - half);
    }
  }
}
