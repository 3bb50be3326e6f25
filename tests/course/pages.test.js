// The pages in headless Chromium. `check.sh` runs this, with the binary in WINDDOWN.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const { WINDDOWN = "winddown", CHROMIUM, SCREENSHOTS } = process.env;
const folder = mkdtempSync(join(tmpdir(), "winddown-pages-"));
execFileSync(WINDDOWN, ["demo", "--html", folder]);

const browser = await chromium.launch({
  executablePath: CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Opens a page, and fails if it logs an error, breaks its policy or asks for anything but a page.
 * @param {string} name
 * @param {(page: import("playwright-core").Page) => Promise<void>} check
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
async function visit(name, check, options) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true, ...options });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
  await page.goto(pathToFileURL(join(folder, name)).href);
  await check(page);
  await page.close();
  assert.deepEqual(problems, []);
}

/** @param {import("playwright-core").Page} page */
const background = (page) => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

test("the index leads through every lesson, each of which fits a phone", async () => {
  const lessons = readdirSync(folder).length - 1;
  const walk = async (/** @type {import("playwright-core").Page} */ page) => {
    await page.locator(".contents a").first().click();
    for (let number = 0; number < lessons; number++) {
      await page.locator("h1", { hasText: `${number}. ` }).waitFor();
      assert.equal(await page.locator(".versions > section > .timeline").count(), 2);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), page.url());
      if (number < lessons - 1) await page.locator("a[rel=next]").click();
    }
  };
  await visit("index.html", walk, { viewport: { width: 420, height: 800 } });
});

test("the keyboard steps through a timeline", () =>
  visit("four-steps.html", async (page) => {
    const timeline = page.locator(".timeline").first();
    const status = timeline.locator("output");
    await timeline.locator(".steps").focus();
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press("ArrowRight");
    assert.match(await status.innerText(), /^Step 3 of .*worker has task "job 1" in flight/);
    assert.ok((await timeline.locator(".bar.ahead").count()) > 0);

    await page.keyboard.press("End");
    assert.match(await timeline.locator("[aria-current]").innerText(), /killed at its deadline/);
    assert.equal(await timeline.locator(".cursor").getAttribute("x1"), "100.000%");
    await timeline.locator(".back").click();
    assert.match(await status.innerText(), /worker is draining/);
  }));

test("a failing cell opens its story", () =>
  visit("tour.html", async (page) => {
    const story = page.locator(".finding .timeline");
    assert.equal(await story.isVisible(), false);
    await page.locator(".map .fail a").first().press("Enter");
    assert.equal(await story.isVisible(), true);
  }));

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  test(`a ${colorScheme} system gives a ${colorScheme} page, which can be switched`, async () => {
    for (const name of ["tour", "ignoring-term", "leases"]) {
      const check = async (/** @type {import("playwright-core").Page} */ page) => {
        const isLight = async () => (await background(page)) === "rgb(255, 255, 255)";
        assert.equal(await isLight(), colorScheme === "light");
        await page.locator(".steps li").nth(5).click();
        if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}-${colorScheme}.png`), fullPage: true });
        await page.locator("#theme").click();
        assert.equal(await isLight(), colorScheme === "dark");
      };
      await visit(`${name}.html`, check, { colorScheme });
    }
  });
}

test("a guest's markup stays text", async () => {
  const label = `"></title></svg><img src=x><script>document.title="run"</script>`;
  const guest = fileURLToPath(new URL("../../guests/prebuilt/probe.wasm", import.meta.url));
  const record = join(folder, "record");
  spawnSync(WINDDOWN, ["run", "--sim", "--record", record, guest, `task=${label}`, `panic=${label}`]);
  execFileSync(WINDDOWN, ["report", record, "--html", join(folder, "record.html")]);
  await visit("record.html", async (page) => {
    assert.equal(await page.locator("img, main script").count(), 0);
    assert.equal(await page.locator(".bar.task text").textContent(), label);
    assert.ok((await page.locator(".steps").innerText()).includes(label));
  });
});
