// Checks a report page in real Chromium, and saves screenshots. `cargo test` doesn't run it.
//
//   npm install --no-save playwright-core
//   node tests/page.mjs PAGE.html SCREENSHOT_FOLDER
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [file, shots] = process.argv.slice(2);
const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });

for (const [name, colorScheme, width] of [["light", "light", 1200], ["dark", "dark", 1200], ["phone", "light", 375]]) {
  const page = await browser.newPage({ colorScheme, viewport: { width, height: 960 }, offline: true });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
  const start = Date.now();
  await page.goto(pathToFileURL(file).href);
  const rows = page.locator("#grid tbody tr");
  await rows.first().waitFor();
  console.log(`${name}: ${await page.textContent("#count")} Ready in ${Date.now() - start} ms.`);
  assert.ok((await page.locator("#charts svg").count()) >= 3);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
  const clipped = await page.locator("#charts text").evaluateAll((labels) => labels
    .filter((one) => one.getBoundingClientRect().right > one.ownerSVGElement.getBoundingClientRect().right)
    .map((one) => one.textContent));
  assert.deepEqual(clipped, []);
  await page.screenshot({ path: `${shots}/${name}.png` });

  await page.locator("#grid th button").first().press("Enter");
  const ids = await page.locator("#grid td button").allTextContents();
  assert.deepEqual(ids, [...ids].sort());
  await page.fill("#filter", ids.at(-1));
  assert.ok((await rows.count()) < ids.length);
  await rows.first().locator("button").press("Enter");
  assert.match(await page.textContent("dialog[open]"), /Gold: .*Transcript of/s);
  await page.screenshot({ path: `${shots}/${name}-row.png` });
  await page.keyboard.press("Escape");
  assert.equal(await page.locator("dialog[open]").count(), 0);
  assert.deepEqual(problems, []);
}
await browser.close();
