import type { Feed } from "./data/feed";

export type Technique = "crystal" | "grid" | "saxs" | "tomography" | "plain";

/** What the series that is shown is for, going by what it has. */
export function techniqueOf(feed: Feed): Technique {
  const { shown, live } = feed;
  if (shown?.tomography || typeof live?.parts.slice === "number") return "tomography";
  if (shown?.grid || typeof live?.parts.grid === "number") return "grid";
  if (shown?.saxs || typeof live?.parts.curve === "number") return "saxs";
  return feed.hasColumn("spot_count") ? "crystal" : "plain";
}
