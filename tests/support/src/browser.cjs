// Drives one Chromium page with Playwright. Each line of input is a step, as [name, ...arguments], and gets one
// line of output. Selectors are Playwright's.
/* global axe, document */
const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

async function main() {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  page.setDefaultTimeout(Number(process.env.BROWSER_PATIENCE ?? 120000));

  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("dialog", (dialog) => {
    problems.push(`a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    // A refusal, or a server that has gone, is an answer that the page expects.
    if (message.type() === "error" && !/status of 40[0349]|net::ERR_/.test(message.text())) problems.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") problems.push(`a request for ${request.url()}`);
  });

  const first = (selector) => page.locator(selector).first();
  const steps = {
    open: (url) => page.goto(url).then(() => null),
    click: (selector) => page.waitForLoadState().then(() => page.locator(selector).click()),
    reload: () => page.reload().then(() => null),
    hover: (selector) => first(selector).hover(),
    async clickHere(count) {
      await page.mouse.down({ clickCount: count });
      await page.mouse.up({ clickCount: count });
    },
    clickLeftEdge: (selector) => first(selector).click({ position: { x: 8, y: 6 } }),
    type: (text) => page.keyboard.type(text),
    async tabTo(selector) {
      await first(selector).waitFor();
      for (let presses = 0; presses < 300; presses++) {
        if (await page.locator(selector).evaluateAll((all) => all.includes(document.activeElement))) return null;
        await page.keyboard.press("Tab");
      }
      throw new Error("Tab never gets there");
    },
    texts: (selector) => first(selector).waitFor({ state: "attached" }).then(() => page.locator(selector).allTextContents()),
    evaluate: (expression) => page.evaluate(expression),
    isOnScreen: (selector) =>
      first(selector).evaluate((element) => {
        const { left, right, top, bottom } = element.getBoundingClientRect();
        const there = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        return element.contains(there);
      }),
    async axe() {
      await page.waitForLoadState();
      await page.evaluate(require("axe-core").source);
      const { violations } = await page.evaluate(() => axe.run());
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      return serious.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`);
    },
    fill: (selector, text) => page.locator(selector).fill(text),
    press: (key) => page.waitForLoadState().then(() => page.keyboard.press(key)),
    sees: (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor(),
    lacks: (selector) => first(selector).waitFor({ state: "detached" }),
    value: (selector) => first(selector).inputValue(),
    corner: (selector) => first(selector).boundingBox().then(({ x, y }) => [x, y]),
    async look(width, height, colorScheme) {
      await page.setViewportSize({ width, height });
      await page.emulateMedia({ colorScheme });
    },
    overflows: () => page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth),
    screenshot: (path) => page.screenshot({ path }).then(() => null),
    problems: () => problems,
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...rest] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ ok: (await steps[name](...rest)) ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: `${error}\n${problems.join("\n")}\n${(await page.innerText("body")).slice(0, 3000)}` }));
    }
  }
  await browser.close();
}

main();
