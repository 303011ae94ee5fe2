import { el } from "../dom";

export interface Panel {
  readonly root: HTMLElement;
  /** Takes up the latest data, and returns whether there is anything to show. */
  update(): boolean;
}

/** A panel's frame: a title with a note and tools beside it, and a body. */
export class Card {
  readonly note = el("span", { class: "note" });
  readonly tools = el("div", { class: "tools" });
  readonly body = el("div", { class: "body" });
  readonly root: HTMLElement;
  private shown: unknown[] | null = null;

  constructor(id: string, title: string) {
    const head = el("header", {}, el("h2", {}, title), this.note, this.tools);
    this.root = el("section", { id, class: "card", "aria-label": title }, head, this.body);
  }

  /** Whether any of these is not what it was at the last call, so that the panel has to be drawn again. */
  differs(...inputs: unknown[]): boolean {
    const same = this.shown !== null && inputs.every((input, i) => input === this.shown?.[i]);
    this.shown = inputs;
    return !same;
  }
}
