// Between the array, in which spots and regions are given, and the picture, which has the panels where they stand.
import type { DetectorPanel, Frame } from "../data/live";
import type { Pair } from "../data/status";

export function holds({ window: [left, top, width, height] }: DetectorPanel, [x, y]: Pair): boolean {
  return x >= left && x < left + width && y >= top && y < top + height;
}

export function panelToPicture({ window, to_picture: [a, b, c, d, e, f] }: DetectorPanel, point: Pair): Pair {
  const [x, y] = [point[0] - window[0], point[1] - window[1]];
  return [a * x + c * y + e, b * x + d * y + f];
}

export function pictureToPanel({ window, to_picture: [a, b, c, d, e, f] }: DetectorPanel, [x, y]: Pair): Pair {
  const area = a * d - b * c;
  return [window[0] + ((x - e) * d - (y - f) * c) / area, window[1] + ((y - f) * a - (x - e) * b) / area];
}

/** The panel that the picture shows at a point; of two, the later. */
export function panelShownAt(panels: DetectorPanel[], point: Pair): DetectorPanel | undefined {
  return panels.filter((panel) => holds(panel, pictureToPanel(panel, point))).pop();
}

/** Null if no panel has that place in the array. */
export function toPicture({ panels }: Frame, point: Pair): Pair | null {
  if (!panels) return point;
  const panel = panels.find((each) => holds(each, point));
  return panel ? panelToPicture(panel, point) : null;
}

/** Null between the panels. */
export function toArray({ panels }: Frame, point: Pair): Pair | null {
  if (!panels) return point;
  const panel = panelShownAt(panels, point);
  return panel ? pictureToPanel(panel, point) : null;
}

export function outlineOf(panel: DetectorPanel): Pair[] {
  const [left, top, width, height] = panel.window;
  const corners: Pair[] = [
    [left, top],
    [left + width, top],
    [left + width, top + height],
    [left, top + height],
  ];
  return corners.map((corner) => panelToPicture(panel, corner));
}
