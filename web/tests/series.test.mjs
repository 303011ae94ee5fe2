import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { freePort, until } from "./daemon.mjs";
import { Series } from "./stream.mjs";
import { becomes, middleOf, panelsOf, shows, useBrowser, withPage } from "./support.mjs";

const lostMark = [198, 36, 53];

/** Lists the page's requests from now on, by path, with the most of each that were in flight at once. */
function watchRequests(page) {
  return page.evaluate(() => {
    const plainFetch = window.fetch;
    window.asked = {};
    window.fetch = async (url, options) => {
      const entry = (window.asked[url.split("?")[0].replace("api/v1/", "")] ??= { times: [], open: 0, mostOpen: 0 });
      entry.times.push(performance.now());
      entry.mostOpen = Math.max(entry.mostOpen, ++entry.open);
      return plainFetch(url, options).finally(() => --entry.open);
    };
  });
}

const countsOf = (page) =>
  page.evaluate(() =>
    Object.fromEntries(Object.entries(window.asked).map(([path, { times }]) => [path, times.length])),
  );

describe("the page", () => {
  useBrowser();

  it("shows a lost frame in the verdict, on the bar and among the past series", () =>
    withPage({}, async (page, daemon) => {
      await daemon.record(new Series({ user_data: "lossy", frames: 10, ids: [0, 1, 2, 3, 4, 5, 7, 8, 9] }));
      await shows(page, "#series .title .badge", "incomplete");
      await shows(page, '[data-figure="Lost"] dd', "1");
      await shows(page, "#series .notice.bad", "1 frame lost: 6");
      const bar = page.getByRole("progressbar", { name: "Frames received" });
      const place = (await middleOf(bar, lostMark)).x / (await bar.evaluate((canvas) => canvas.width));
      assert.ok(Math.abs(place - 0.65) < 0.01, `the mark is at ${place}`);

      await daemon.record(new Series({ user_data: "whole", frames: 2 }));
      await shows(page, "#history tbody", /^whole\s+complete\s+2 \/ 2\s+0\s[^]*lossy\s+incomplete\s+9 \/ 10\s+1\s/);
      assert.equal(await page.locator("#series .notice.bad").count(), 0);
    }));

  it("keeps markup in a sample name, user data, a name and a warning as text", () =>
    withPage({}, async (page, daemon) => {
      const markup = (word) => `<img src=x onerror="document.title='ran'"><u>${word}`;
      // This name cannot be a file's, so a warning quotes it.
      const user_data = { name: `../${markup("name")}`, note: markup("note") };
      const { warnings } = await daemon.record(new Series({ sample_name: markup("sample"), user_data }));
      await shows(page, "#series .about span >> nth=0", markup("sample"));
      assert.match(await page.locator("#series .about").textContent(), /<u>note/);
      const warning = warnings.find((line) => line.includes("<u>name"));
      await page.locator("#series .notice", { hasText: warning }).waitFor();

      await daemon.do("prepare", { name: markup("prepared") });
      await shows(page, ".neighbours", `Next: ${markup("prepared")}`);
      await daemon.record(new Series());
      await shows(page, "#series h2", markup("prepared"));
      await shows(page, "#frame .note", `0 of ${markup("prepared")}`);
      await shows(page, "#history tbody td >> nth=0", markup("prepared"));
      assert.equal(await page.locator('u, img[src="x"]').count(), 0);
    }));

  it("does not let a sample name reverse the words that follow it", () =>
    withPage({}, async (page, daemon) => {
      await daemon.record(new Series({ sample_name: "lyso\u202ezyme" }));
      await shows(page, "#series .about span >> nth=0", "lyso?zyme");
    }));

  it("says so when the panels are of an earlier series than the one under way", () =>
    withPage({}, async (page, daemon) => {
      await daemon.record(new Series({ user_data: "earlier", sample_name: "insulin" }));
      await shows(page, "#series .about", /insulin/);
      const next = new Series({ user_data: "later", frames: 2 });
      await daemon.sendMessages([next.start()]);
      await shows(page, "#series h2", "later");
      await shows(page, "#lag", "The panels below show earlier, not this series.");
      await shows(page, "#frame .note", "0 of earlier");
      assert.doesNotMatch(await page.locator("#series .about").innerText(), /insulin/);
      await daemon.sendMessages([next.image(0)]);
      await shows(page, "#frame .note", "0 of later");
      assert.ok(await page.locator("#lag").isHidden());
    }));

  it("says that its data is stale while the daemon is gone, and starts afresh with the next", async () =>
    withPage({ settings: { "http.listen": `127.0.0.1:${await freePort()}` } }, async (page, daemon) => {
      await daemon.record(new Series({ user_data: "before" }));
      await shows(page, "#frame .note", "0 of before");
      await becomes(() => page.locator("#stale").isVisible(), false);
      await daemon.stop();
      await page.locator("#stale").waitFor();
      await shows(page, "#stale", /^Stale data\. The daemon does not answer\. What is shown is from \d/);
      await shows(page, "#state", "offline");

      await daemon.serve();
      await becomes(() => panelsOf(page), ["pipeline"]);
      assert.ok(await page.locator("#stale").isHidden());
      // It has the same ordinal and the same serials as the series before the restart.
      await daemon.record(new Series({ user_data: "after" }));
      await shows(page, "#frame .note", "0 of after");
      await becomes(() => page.locator("#history tbody td:first-child").allInnerTexts(), ["after"]);
    }));

  it("stays smooth, and polls politely, through frame ids up to a million", () =>
    withPage({ settings: { "writer.enabled": false } }, async (page, daemon) => {
      const profiler = await page.context().newCDPSession(page);
      // Processor time, which other work on the machine does not stretch.
      await profiler.send("Performance.enable", { timeDomain: "threadTicks" });
      const measure = async () => {
        const { metrics } = await profiler.send("Performance.getMetrics");
        return Object.fromEntries(metrics.map(({ name, value }) => [name, value]));
      };
      await watchRequests(page);
      const before = await measure();
      const ids = Array.from({ length: 2500 }, (_, i) => 400 * i + 399);
      const messages = new Series({ frames: 1_000_000, ids }).messages();
      await daemon.verdictOf(() => daemon.sendMessages(messages, "--rate", 400));
      await shows(page, "#series .progress", /2,500 of 1,000,000 frames/);
      await shows(page, '[data-figure="Lost"] dd', "997,500");
      const chart = page.locator("#spots .u-over");
      await until(async () => {
        await chart.hover({ position: { x: (await chart.boundingBox()).width - 1, y: 20 } });
        return /^frame 99\d{4}\n[^]*all 5\n/.test(await page.locator("#spots .tip").innerText());
      });

      const after = await measure();
      const asked = await page.evaluate(() => window.asked);
      const busyMsPerPoll = (1000 * (after.TaskDuration - before.TaskDuration)) / asked.status.times.length;
      assert.ok(busyMsPerPoll < 100, `${busyMsPerPoll} ms of work for each poll`);
      assert.ok(after.JSHeapUsedSize < 100e6);
      assert.ok((await page.locator("*").count()) < 1500);

      const seconds = (after.Timestamp - before.Timestamp) * 1.02;
      const perSecond = { status: 2, live: 2, "live/frame": 2, "live/trends": 1, "live/waterfall": 1 };
      for (const [path, most] of Object.entries(perSecond)) {
        assert.ok(
          asked[path].times.length <= most * seconds + 2,
          `${asked[path].times.length} of ${path} in ${seconds} s`,
        );
        assert.equal(asked[path].mostOpen, 1, path);
      }
      assert.ok(asked.history.times.length <= 2);
    }));

  it("asks only for the status while nothing changes, and for nothing while it is hidden", () =>
    withPage({}, async (page, daemon) => {
      await daemon.record(new Series());
      await becomes(
        () => panelsOf(page),
        ["chosen", "frame", "history", "hits", "pipeline", "profile", "spots", "waterfall"],
      );
      await until(async () => {
        await page.evaluate(() => performance.clearResourceTimings());
        const paths = () => page.evaluate(() => performance.getEntriesByType("resource").map(({ name }) => name));
        await until(async () => (await paths()).length >= 8);
        return (await paths()).every((path) => /\/(status|live)$/.test(path));
      });

      const setHidden = (value) =>
        page.evaluate((value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }, value);
      await setHidden(true);
      await watchRequests(page);
      await daemon.record(new Series({ user_data: "unseen" }));
      // Three polls would have been due.
      await page.evaluate(() => new Promise((resume) => setTimeout(resume, 1500)));
      assert.deepEqual(await countsOf(page), {});
      await setHidden(false);
      await shows(page, "#frame .note", "0 of unseen");
    }));
});
