// Light or dark: the system's choice, until the user makes one.

const storageKey = "beambroker.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners: (() => void)[] = [];
const colours = new Map<string, string>();

function apply(): void {
  document.documentElement.dataset.theme = localStorage.getItem(storageKey) ?? (system.matches ? "dark" : "light");
  colours.clear();
  for (const listener of listeners) listener();
}

export function startTheme(): void {
  system.addEventListener("change", apply);
  apply();
}

export function switchTheme(): void {
  localStorage.setItem(storageKey, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  apply();
}

/** A canvas does not follow the style sheet, and so has to be drawn again. */
export function onThemeChange(listener: () => void): void {
  listeners.push(listener);
}

/** A colour of the style sheet, by its variable's name. */
export function colour(name: string): string {
  const value = colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, value);
  return value;
}

export function font(sizePx: number, weight = 400): string {
  return `${weight} ${sizePx}px ${getComputedStyle(document.body).fontFamily}`;
}
