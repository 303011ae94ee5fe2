// Small Stream V2 series with planted spots.
import { randomUUID } from "node:crypto";

import { encode, Tagged } from "cborg";

export const detector = { width: 96, height: 64, beam: [40.25, 20.5], pixel_m: 75e-6, distance_m: 0.05 };
export const background = 2;
export const gapRow = 60;

/** A flat background with a gap. Each spot is a square of 200 counts: [left, top, side]. */
export function image(spots) {
  const { width, height } = detector;
  const pixels = new Uint16Array(width * height).fill(background);
  pixels.fill(0xffff, gapRow * width, (gapRow + 2) * width);
  for (const [left, top, side] of spots) {
    for (let y = top; y < top + side; ++y) pixels.fill(200, y * width + left, y * width + left + side);
  }
  return pixels;
}

/** Three spots of 9 pixels, and two of 4. */
export const fiveSpots = image([
  [10, 10, 3],
  [70, 12, 3],
  [60, 40, 3],
  [20, 45, 2],
  [84, 30, 2],
]);

let lastId = 0;

export class Series {
  /** `start` adds to the start message. `ids` are the frames that are sent, of the `frames` that are announced. */
  constructor({
    frames = 1,
    ids = Array.from({ length: frames }, (_, id) => id),
    pixels = () => fiveSpots,
    ...start
  } = {}) {
    Object.assign(this, { frames, ids, pixels, fields: start });
    this.key = { series_id: ++lastId, series_unique_id: randomUUID() };
  }

  start() {
    return this.#message("start", {
      number_of_images: this.frames,
      image_size_x: detector.width,
      image_size_y: detector.height,
      image_dtype: "uint16",
      channels: ["threshold_1"],
      beam_center_x: detector.beam[0],
      beam_center_y: detector.beam[1],
      detector_distance: detector.distance_m,
      pixel_size_x: detector.pixel_m,
      pixel_size_y: detector.pixel_m,
      sensor_material: "Si",
      sensor_thickness: 450e-6,
      incident_wavelength: 1,
      ...this.fields,
    });
  }

  image(id) {
    const typed = new Tagged(69, new Uint8Array(this.pixels(id).buffer));
    const data = { threshold_1: new Tagged(40, [[detector.height, detector.width], typed]) };
    return this.#message("image", { image_id: id, data });
  }

  messages() {
    return [this.start(), ...this.ids.map((id) => this.image(id)), this.#message("end", {})];
  }

  #message(type, fields) {
    // Left unsorted, since Stream V2 has the type first.
    return encode(new Tagged(55799, { type, ...this.key, ...fields }), { mapSorter: () => 0 });
  }
}
