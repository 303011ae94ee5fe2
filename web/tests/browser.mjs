// Headless Chromium, and the page in it.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

import { chromium } from "playwright-core";

import { patienceMs } from "./daemon.mjs";

const policy =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; " +
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export function launch(options = {}) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH; install Debian's package of that name");
  return chromium.launch({ executablePath, timeout: patienceMs, ...options });
}

/** Its `faults` are its exceptions and breaches of the policy. BEAMBROKER_PAGE replaces the built-in files. */
export async function newPage(browser, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(patienceMs);
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.stack));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) page.faults.push(message.text());
  });
  const folder = process.env.BEAMBROKER_PAGE;
  if (folder) {
    await page.route(/\/(app\.js|app\.css|favicon\.svg)?$/, (route) => {
      const name = route.request().url().split("/").at(-1) || "index.html";
      return route.fulfill({ path: resolve(folder, name), headers: { "Content-Security-Policy": policy } });
    });
  }
  return page;
}
