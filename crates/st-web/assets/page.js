// Keeps the page up to date, loads diffs as they come into view, and sends forms. All HTML comes from the
// server, which escapes it; nothing here builds markup from text.

/** The least time between two updates, in milliseconds. */
const PAUSE = 250;
/** How often the page polls while a worker runs, whose output and files raise no event. */
const BUSY_INTERVAL = 1000;
/** The same otherwise, for edits that people make in a worktree, a branch or a config. */
const IDLE_INTERVAL = 5000;
/** How long a button that has appeared under the pointer takes no click. */
const SETTLE = 800;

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
 * Makes `old` like `fresh`, and keeps what the reader has typed, opened, focused, selected and scrolled.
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
  if (old.hasAttribute("data-steady")) return morphInPlace(old, fresh);
  const follows = old.hasAttribute("data-follow") && !isSelected(old) && old.scrollHeight - old.scrollTop - old.clientHeight < 24;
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
    while (place && place !== match) place = removeAndNext(place);
    place = match.nextSibling;
    if (match instanceof Element && node instanceof Element) morph(match, node);
    else if (match instanceof Text) setText(match, node.nodeValue ?? "");
  }
  while (place) place = removeAndNext(place);
  if (follows) old.scrollTop = old.scrollHeight;
}

/**
 * No child changes its place: a new one comes last, and one that is gone stays, closed.
 * @param {Element} old
 * @param {Element} fresh
 */
function morphInPlace(old, fresh) {
  const open = new Map([...fresh.children].map((child) => [idOf(child), child]));
  for (const child of old.children) {
    const match = open.get(idOf(child));
    open.delete(idOf(child));
    if (match) morph(child, match);
    else close(child);
  }
  old.append(...open.values());
}

/** @param {Element} item one that can no longer be answered */
function close(item) {
  item.classList.add("closed");
  for (const button of item.querySelectorAll("form button")) button.setAttribute("disabled", "");
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return selection?.type === "Range" && selection.containsNode(node, true);
}

/**
 * Adding to a text keeps a selection in it. Any other change waits until that is gone.
 * @param {Text} node
 * @param {string} text
 */
function setText(node, text) {
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else if (!isSelected(node)) node.data = text;
}

/** @type {{x: number, y: number} | undefined} */
let pointer;
/** The time until which nothing that a click would press is to be trusted. */
let unsettledUntil = 0;

/** @param {string} selector */
function underPointer(selector) {
  return (pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector)) ?? null;
}

/** @type {Map<string, string>} What has been typed and not sent, for a field that an update replaces. */
const drafts = new Map();
/** @type {WeakSet<Element>} */
const prepared = new WeakSet();

/**
 * Changes the page so that what the pointer rests on stays there.
 * @param {() => void} change
 */
function steadily(change) {
  const [button, anchor] = [underPointer("button"), underPointer("form, .item") ?? document.querySelector("section.file:focus")];
  const top = anchor?.getBoundingClientRect().top ?? -1;
  change();
  if (anchor?.isConnected && top >= 0 && top < innerHeight) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (![null, button].includes(underPointer("button"))) {
    unsettledUntil = performance.now() + SETTLE;
    setTimeout(holdButtons, SETTLE + 1);
  }
  prepare();
}

/** Sets up what is new on the page. */
function prepare() {
  for (const element of document.querySelectorAll("[data-src]:not([aria-busy])")) nearby.observe(element);
  for (const element of document.querySelectorAll("[data-follow], [data-draft]")) {
    // An output that is folded away has no end to scroll to yet.
    if (prepared.has(element) || !element.checkVisibility()) continue;
    prepared.add(element);
    if (element instanceof HTMLTextAreaElement) element.value ||= drafts.get(element.dataset.draft ?? "") ?? "";
    else element.scrollTop = element.scrollHeight;
  }
  holdButtons();
  document.dispatchEvent(new Event("st-updated"));
}

let isActing = false;

/** Keeps buttons from acting while an action is under way, while the page is out of date, and until one has settled. */
function holdButtons() {
  const isCutOff = byId("link").hasChildNodes();
  const unsettled = performance.now() < unsettledUntil ? underPointer("button") : null;
  for (const button of document.querySelectorAll("form button:not([type=reset])")) {
    if (isActing || isCutOff || button === unsettled) button.setAttribute("aria-disabled", "true");
    else button.removeAttribute("aria-disabled");
  }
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
function removeAndNext(node) {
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
  steadily(() => place.replaceWith(content));
  if (hadFocus) parent?.querySelector("button")?.focus({ preventScroll: true });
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
  clock = window.setTimeout(update, document.body.hasAttribute("data-busy") ? BUSY_INTERVAL : IDLE_INTERVAL);
}

/** @param {Node | null} cause why the page is out of date, or null once it no longer is */
function showCutOff(cause) {
  const link = byId("link");
  if (link.textContent === (cause?.textContent ?? "")) return;
  link.replaceChildren(...(cause ? [cause] : []));
  holdButtons();
}

let refreshes = 0;

async function refresh() {
  const number = ++refreshes;
  const address = new URL(document.body.dataset.again ?? location.href, location.href);
  address.searchParams.set("live", "1");
  const response = await fetch(address).catch(() => undefined);
  if (!response) return showCutOff(problem("st web does not answer, so this page is out of date. If you have started it again, open the new address."));
  if (response.status === 403) return showCutOff(problem("st web was started again, so this page is out of date. Open the address that it printed."));
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // An answer that was overtaken would bring back what an action has just changed.
  if (number !== refreshes) return;
  // What is on the page stays, with all that has been typed there.
  if (!response.ok && !document.body.hasAttribute("data-failed")) {
    const cause = fresh.querySelector("main .notice") ?? problem(`st web answers with the status ${response.status}.`);
    cause.prepend(Object.assign(document.createElement("b"), { textContent: "This page is out of date." }));
    return showCutOff(cause);
  }
  if (!fresh.getElementById("main")) return;
  showCutOff(null);
  document.title = fresh.title;
  steadily(() => morph(document.body, fresh.body));
}

/** @type {EventSource | undefined} */
let events;

/** A browser has only six connections for a server, so a hidden tab gives its own up. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(document.body.dataset.events ?? "");
  events.onmessage = events.onerror = () => void update();
}

/**
 * The one before stays, so that a refusal does not hide the success that it follows.
 * @param {Node} notice
 */
function report(notice) {
  const outcome = byId("outcome");
  const before = outcome.lastElementChild;
  outcome.replaceChildren(...(before?.classList.contains("good") ? [before] : []), notice);
  prepare();
}

/**
 * A form with `data-quiet` only notes something. It holds up no other, and only its failure is reported.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submit(form, button) {
  const isQuiet = form.hasAttribute("data-quiet");
  const field = form.querySelector("textarea");
  if (form.hasAttribute("aria-busy") || button?.hasAttribute("aria-disabled")) return;
  if (button?.hasAttribute("data-needs-text") && !field?.value.trim()) {
    field?.focus();
    return report(problem("Say what is wrong. A rejection goes back to the worker with your reason, for another attempt."));
  }
  const body = new URLSearchParams(form.dataset.fields);
  for (const [name, value] of new FormData(form, button)) body.append(name, String(value));
  const label = button?.textContent ?? "";
  form.setAttribute("aria-busy", "true");
  if (button) button.textContent = form.dataset.working ?? label;
  isActing ||= !isQuiet;
  holdButtons();

  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body }).catch(() => undefined);
  const answer = response ? await contentOf(response) : problem("No answer came from st web. Look at st status before you try again.");
  form.removeAttribute("aria-busy");
  if (button) button.textContent = label;
  if (response?.ok && field) {
    drafts.delete(field.dataset.draft ?? "");
    field.value = "";
  }
  if (response?.ok && isQuiet) {
    form.dispatchEvent(new CustomEvent("st-noted", { bubbles: true, detail: answer }));
    return void update();
  }
  // The buttons come back only once they show what the action has left.
  await refresh().catch(() => undefined);
  isActing &&= isQuiet;
  report(answer);
  if (!response?.ok || !form.classList.contains("send")) byId("outcome").focus({ preventScroll: true });
  void update();
}

function dismiss() {
  if (byId("notices").contains(document.activeElement)) byId("main").focus({ preventScroll: true });
  byId("outcome").replaceChildren();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) void submit(event.target, event.submitter);
});

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!(target instanceof HTMLElement)) return;
  // The second click of two is never an answer of its own.
  if (event.detail > 1 && target.closest("form button")) event.preventDefault();
  if (target === byId("dismiss")) dismiss();
  if (target.matches("button[data-more]")) void fill(target.closest("[data-replaced]") ?? target, target.dataset.more ?? "");
});

document.addEventListener("pointermove", ({ clientX, clientY }) => {
  pointer = { x: clientX, y: clientY };
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement && target.dataset.draft) drafts.set(target.dataset.draft, target.value);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target instanceof HTMLTextAreaElement) {
    const button = target.form?.querySelector(".default");
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && button instanceof HTMLElement) button.click();
  } else if (key === "Escape") {
    document.querySelector(".switcher")?.removeAttribute("open");
    dismiss();
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey) {
    const link = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (link instanceof HTMLElement) link.click();
  }
});

document.addEventListener("toggle", prepare, true);
document.addEventListener("visibilitychange", listen);
addEventListener("focus", () => void update());
prepare();
listen();
