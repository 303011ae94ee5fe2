// Writes index.html, app.js, app.css and favicon.svg into the folder that is given.
import { appendFile, copyFile, readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));

/** The licence of each package that has code in the bundle, as a comment. */
async function notices(inputs) {
  const used = Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
  const folders = new Set(used.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  let text = "";
  for (const folder of [...folders].sort().map((path) => join(here, path))) {
    const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
    if (!file) throw new Error(`${name} is bundled, but has no licence file to go with it`);
    const licence = await readFile(join(folder, file), "utf8");
    text += `/*! ${name} ${version}\n\n${licence.trim().replaceAll("*/", "* /")}\n*/\n`;
  }
  return text;
}

if (process.argv.length !== 3) {
  console.error("usage: node build.mjs OUTDIR");
  process.exit(2);
}
const outdir = resolve(process.argv[2]);
const { metafile } = await build({
  absWorkingDir: here,
  entryPoints: [
    { in: "src/main.ts", out: "app" },
    { in: "src/styles/app.css", out: "app" },
  ],
  outdir,
  bundle: true,
  minify: true,
  format: "iife",
  target: ["chrome100", "firefox102", "safari16"],
  metafile: true,
});
for (const [path, { inputs }] of Object.entries(metafile.outputs)) {
  await appendFile(resolve(here, path), await notices(inputs));
}
for (const name of ["index.html", "favicon.svg"]) await copyFile(join(here, "src", name), join(outdir, name));
