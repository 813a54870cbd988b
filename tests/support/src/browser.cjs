// Drives one Chromium page with Playwright. Each line of input is a step, as [name, ...arguments], and gets one
// line of output. Selectors are Playwright's.
/* global document */
const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

async function main() {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  page.setDefaultTimeout(120000);

  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("dialog", (dialog) => {
    problems.push(`a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    // A refusal is an answer that the page expects.
    if (message.type() === "error" && !/status of 409/.test(message.text())) problems.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") problems.push(`a request for ${request.url()}`);
  });

  const first = (selector) => page.locator(selector).first();
  const steps = {
    open: (url) => page.goto(url).then(() => null),
    click: (selector) => page.waitForLoadState().then(() => page.locator(selector).click()),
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
