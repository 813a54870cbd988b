// Zooming the graph of tasks, and finding those that are at work.

/** Below this, names cannot be read. So a graph starts out no smaller, though it may be made to fit. */
const READABLE = 0.7;
const STEP = 1.25;

/** @type {number | undefined} What the reader has chosen. */
let chosen;
let hasLooked = false;

/** @returns {{box: HTMLElement, svg: SVGSVGElement, fitting: number} | undefined} */
function measure() {
  const box = document.getElementById("graph");
  const svg = box?.querySelector("svg");
  if (!box || !svg) return undefined;
  const padding = 2 * parseFloat(getComputedStyle(box).paddingLeft) + 1;
  const { width, height } = svg.viewBox.baseVal;
  return { box, svg, fitting: Math.min(1, (box.clientWidth - padding) / width, (box.clientHeight - padding) / height) };
}

function draw() {
  const graph = measure();
  if (!graph) return;
  const scale = chosen ?? Math.max(READABLE, graph.fitting);
  const { width, height } = graph.svg.viewBox.baseVal;
  Object.assign(graph.svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  if (!hasLooked) center(atWork()[0]);
  hasLooked = true;
}

function atWork() {
  return [...document.querySelectorAll("#graph .task:is(.running, .verifying)")];
}

/** @param {Element | undefined} task */
function center(task) {
  const box = document.getElementById("graph");
  if (!task || !box) return;
  const [inner, outer] = [task, box].map((it) => it.getBoundingClientRect());
  box.scrollBy((inner.left + inner.right - outer.left - outer.right) / 2, (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
}

/** @param {string} how */
function zoom(how) {
  const graph = measure();
  if (!graph) return;
  const { box, fitting } = graph;
  const before = chosen ?? Math.max(READABLE, fitting);
  const wanted = { in: before * STEP, out: before / STEP, fit: fitting }[how] ?? Math.max(before, READABLE);
  chosen = Math.min(2, Math.max(Math.min(fitting, READABLE), wanted));
  const [x, y] = [box.scrollLeft + box.clientWidth / 2, box.scrollTop + box.clientHeight / 2];
  draw();
  box.scrollTo((x * chosen) / before - box.clientWidth / 2, (y * chosen) / before - box.clientHeight / 2);
  if (how !== "work") return;
  // Each time the next of them.
  const tasks = atWork();
  const next = tasks[(tasks.findIndex((task) => task.contains(document.activeElement)) + 1) % tasks.length];
  next?.querySelector("a")?.focus({ preventScroll: true });
  center(next);
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.zoom) zoom(target.dataset.zoom);
});
document.addEventListener("st-updated", draw);
addEventListener("resize", draw);
draw();
