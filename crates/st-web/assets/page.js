// Keeps the page up to date, loads diffs as they come into view, and sends forms. All HTML comes from the
// server, which escapes it; nothing here builds markup from text.

/** The least time between two updates, in milliseconds. */
const PAUSE = 250;
/** How often the page looks again while a worker runs, whose output and files raise no event. */
const BUSY_PACE = 1000;
/** The same otherwise, for edits that people make in a worktree. */
const IDLE_PACE = 15000;

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {Response} response
 * @returns {Promise<Node>} its HTML, or its plain text
 */
async function contentOf(response) {
  const text = await response.text();
  if (!response.headers.get("content-type")?.startsWith("text/html")) return problem(text);
  const template = document.createElement("template");
  template.innerHTML = text;
  return template.content;
}

/**
 * @param {string} text
 * @returns {HTMLElement}
 */
function problem(text) {
  return Object.assign(document.createElement("div"), { className: "notice bad", textContent: text });
}

/**
 * Makes `old` like `fresh`, and keeps what the reader has typed, opened, focused and scrolled.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  if (old.hasAttribute("data-keep") || old.hasAttribute("aria-busy")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "style" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const follows = old.hasAttribute("data-follow") && old.scrollHeight - old.scrollTop - old.clientHeight < 24;
  const wanted = new Set([null, ...[...fresh.children].map(idOf)]);
  for (const child of [...old.children]) if (!wanted.has(idOf(child))) child.remove();

  let place = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const match = findMatch(place, node);
    if (!match) {
      old.insertBefore(node, place);
      continue;
    }
    // What lies between is gone. Moving the match instead would lose the focus.
    while (place && place !== match) place = dropped(place);
    place = match.nextSibling;
    if (match instanceof Element && node instanceof Element) morph(match, node);
    else if (match.nodeValue !== node.nodeValue) match.nodeValue = node.nodeValue;
  }
  while (place) place = dropped(place);
  if (follows) old.scrollTop = old.scrollHeight;
}

/**
 * Not `node.id`, which for a form is its field of that name.
 * @param {Node} node
 * @returns {string | null}
 */
function idOf(node) {
  return node instanceof Element ? node.getAttribute("id") : null;
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} the one after it
 */
function dropped(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/**
 * An element with an id or a form is looked for among all that follow, and anything else only in its place.
 * @param {ChildNode | null} from
 * @param {Node} node
 * @returns {ChildNode | null}
 */
function findMatch(from, node) {
  const isSought = idOf(node) !== null || node.nodeName === "FORM";
  for (let it = from; it; it = isSought ? it.nextSibling : null) {
    if (it.nodeName === node.nodeName && idOf(it) === idOf(node)) return it;
  }
  return null;
}

const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      nearby.unobserve(target);
      void fill(target, target.getAttribute("data-src") ?? "");
    }
  },
  { rootMargin: "600px" },
);

function watchPending() {
  for (const element of document.querySelectorAll("[data-src]:not([aria-busy])")) nearby.observe(element);
}

/**
 * @param {Element} place
 * @param {string} address
 */
async function fill(place, address) {
  if (place.hasAttribute("aria-busy")) return;
  place.setAttribute("aria-busy", "true");
  const [parent, hadFocus] = [place.parentElement, place === document.activeElement];
  const lost = () => problem("This part could not be loaded. Is st web still running?");
  const content = await fetch(address).then(contentOf).catch(lost);
  // A file that the reader has jumped to stays where it is, whatever grows above it.
  const file = document.querySelector("section.file:focus");
  const top = file?.getBoundingClientRect().top ?? -1;
  place.replaceWith(content);
  if (file && top >= 0 && top < innerHeight) scrollBy(0, file.getBoundingClientRect().top - top);
  if (hadFocus) parent?.querySelector("button")?.focus({ preventScroll: true });
  watchPending();
}

let [isStale, isUpdating, clock] = [false, false, 0];

async function update() {
  isStale = true;
  if (isUpdating) return;
  isUpdating = true;
  while (isStale && !document.hidden) {
    isStale = false;
    const started = performance.now();
    await refresh().catch(() => undefined);
    // A page that is slow to make must not keep the machine busy.
    await new Promise((resume) => setTimeout(resume, Math.max(PAUSE, performance.now() - started)));
  }
  isUpdating = false;
  clearTimeout(clock);
  clock = window.setTimeout(update, document.body.hasAttribute("data-busy") ? BUSY_PACE : IDLE_PACE);
}

async function refresh() {
  const address = new URL(document.body.dataset.again ?? location.href, location.href);
  address.searchParams.set("live", "1");
  const fresh = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  if (!fresh.getElementById("main")) return;
  document.title = fresh.title;
  morph(document.body, fresh.body);
  watchPending();
}

/** @type {EventSource | undefined} */
let events;

/** A browser has only six connections for a server, so a hidden tab gives its own up. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(document.body.dataset.events ?? "");
  events.onmessage = () => {
    byId("link").textContent = "";
    void update();
  };
  events.onerror = () => {
    byId("link").textContent = "Not connected to st web";
  };
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submit(form, button) {
  if (form.hasAttribute("aria-busy")) return;
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form, button)) body.append(name, String(value));
  const label = button?.textContent ?? "";
  form.setAttribute("aria-busy", "true");
  if (button) button.textContent = button.dataset.working ?? label;
  const outcome = byId("outcome");
  let isDone = false;
  try {
    const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body });
    outcome.replaceChildren(await contentOf(response));
    isDone = response.ok;
  } catch {
    outcome.replaceChildren(problem("No answer came from st web. Look at st status before you try again."));
  }
  form.removeAttribute("aria-busy");
  if (button) button.textContent = label;
  if (isDone) form.reset();
  if (!isDone || !form.classList.contains("send")) outcome.focus();
  void update();
}

/** @param {number} step 1 for the next file, and -1 for the one before */
function goToFile(step) {
  const files = [...document.querySelectorAll("section.file")];
  const current = files.findIndex((file) => file.contains(document.activeElement));
  const next = files[current < 0 ? 0 : current + step];
  if (!(next instanceof HTMLElement)) return;
  next.focus({ preventScroll: true });
  next.scrollIntoView();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) void submit(event.target, event.submitter);
});

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.more) void fill(target, target.dataset.more);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target instanceof HTMLTextAreaElement) {
    const button = target.form?.querySelector("[data-default]");
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && button instanceof HTMLElement) button.click();
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (key === "j" || key === "k") {
    goToFile(key === "j" ? 1 : -1);
  } else {
    const link = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (link instanceof HTMLElement) link.click();
  }
});

document.addEventListener("visibilitychange", listen);
for (const output of document.querySelectorAll("[data-follow]")) output.scrollTop = output.scrollHeight;
watchPending();
listen();
