import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { describe, it } from "node:test";

import { background, detector, Series } from "./stream.mjs";
import { becomes, drag, press, shows, useBrowser, withPage } from "./support.mjs";

const smallestSpot = (page) => page.getByLabel("Smallest spot");
const messageOf = '.field:has-text("Smallest spot") .message';

async function enterSmallestSpot(page, text) {
  await smallestSpot(page).fill(text);
  await smallestSpot(page).press("Enter");
}

async function analysisOf(daemon) {
  return (await daemon.do("settings")).settings.analysis;
}

describe("a change on the page", () => {
  useBrowser();

  it("of a threshold changes the spot count", () =>
    withPage({}, async (page, daemon) => {
      await daemon.record(new Series());
      await shows(page, "#frame .findings", "5 spots");
      await press(page, "Thresholds");
      await enterSmallestSpot(page, "5");
      await shows(page, messageOf, "Applied");
      await daemon.record(new Series());
      await shows(page, "#frame .findings", "3 spots");
    }));

  it("is undone with the reason if it is wrong, and another client's change shows", () =>
    withPage({}, async (page, daemon) => {
      await press(page, "Thresholds");
      await enterSmallestSpot(page, "-4");
      await shows(page, messageOf, /^Not changed: .*min_pixels/);
      assert.equal(await smallestSpot(page).inputValue(), "3");
      await enterSmallestSpot(page, "few");
      await shows(page, messageOf, "Not changed: it must be a number");
      await daemon.do("set", { settings: { analysis: { spots: { min_pixels: 7 } } } });
      await becomes(() => smallestSpot(page).inputValue(), "7");
    }));

  it("is offered only for settings that the daemon has", () =>
    withPage({}, async (page, daemon) => {
      await press(page, "Thresholds");
      await smallestSpot(page).waitFor();
      const keys = await page.locator(".field label").evaluateAll((labels) => labels.map((label) => label.title));
      const { settings } = await daemon.do("settings");
      assert.ok(keys.length > 20);
      const unknown = keys.filter(
        (key) => key.split(".").reduce((group, name) => group?.[name], settings) === undefined,
      );
      assert.deepEqual(unknown, []);
    }));

  it("by drawing a region reaches the daemon, and so does deleting it", () =>
    withPage({}, async (page, daemon) => {
      const regions = async () => (await analysisOf(daemon)).rois ?? {};
      await daemon.record(new Series());
      await shows(page, "#frame .findings", "5 spots");
      await press(page, "Box");
      await drag(page, [16.2, 14.9], [7.8, 8.1]);
      await becomes(regions, { box_1: { box_px: [8, 8, 16, 15] } });
      await shows(page, ".regions", /box_1\s+from the next frame/);
      await daemon.record(new Series());
      const sum = 9 * 200 + (8 * 7 - 9) * background;
      await shows(page, ".regions", new RegExp(`box_1\\s+Σ ${sum.toLocaleString("en")}`));

      await press(page, "Ring");
      const [x, y] = detector.beam;
      await drag(page, [x + 20, y], [x, y + 30]);
      await shows(page, ".regions", /ring_1/);
      const q = (px) => 4 * Math.PI * Math.sin(Math.atan2(px * detector.pixel_m, detector.distance_m) / 2);
      const [from, to] = (await regions()).ring_1.q_inv_A;
      assert.ok(Math.abs(from - q(20)) < q(0.25) && Math.abs(to - q(30)) < q(0.25), `${from} to ${to}`);

      await press(page, "Delete region box_1");
      await becomes(async () => Object.keys(await regions()), ["ring_1"]);
      await becomes(() => page.locator(".regions b").allInnerTexts(), ["ring_1"]);
    }));

  it("reaches the daemon through a proxy that serves it under a prefix", () =>
    withPage({}, async (page, daemon) => {
      const proxy = createServer((incoming, outgoing) => {
        const path = /^\/mx1\/(.*)/.exec(incoming.url)?.[1];
        if (path === undefined) return outgoing.writeHead(404).end();
        const onward = request(daemon.url + path, { method: incoming.method, headers: incoming.headers });
        onward.on("response", (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)));
        incoming.pipe(onward.on("error", () => outgoing.destroy()));
      });
      await once(proxy.listen(0, "127.0.0.1"), "listening");
      try {
        // Else the icon of the first address may still be asked for, and would breach the policy of the second.
        await shows(page, "#state", /idle/);
        await page.goto("about:blank");
        await page.goto(`http://127.0.0.1:${proxy.address().port}/mx1/`);
        await press(page, "Thresholds");
        await enterSmallestSpot(page, "5");
        await shows(page, messageOf, "Applied");
        await daemon.record(new Series());
        await shows(page, "#frame .findings", "3 spots");
      } finally {
        proxy.close();
        proxy.closeAllConnections();
      }
    }));

  it("asks for the token once, and again only if it was wrong", () => {
    const token = "a-token-for-this-test";
    return withPage({ token }, async (page, daemon) => {
      const answer = async (text) => {
        await page.locator("dialog input").fill(text);
        await press(page, "Send");
      };
      await press(page, "Thresholds");
      await enterSmallestSpot(page, "4");
      await press(page, "Cancel");
      await shows(page, messageOf, "Not changed: it needs the token");

      await enterSmallestSpot(page, "5");
      await answer("not-the-right-token");
      await shows(page, "dialog", /That token was refused/);
      assert.equal((await analysisOf(daemon)).spots.min_pixels, 3);
      await answer(token);
      await shows(page, messageOf, "Applied");
      assert.equal((await analysisOf(daemon)).spots.min_pixels, 5);

      await enterSmallestSpot(page, "6");
      await becomes(async () => (await analysisOf(daemon)).spots.min_pixels, 6);
      assert.equal(await page.locator("dialog").count(), 0);
      assert.ok(!(await page.content()).includes(token));
    });
  });
});
