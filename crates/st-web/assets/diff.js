// Reading a diff: moving between files and lines, commenting on a line, and ticking a file as seen.

/** @param {number} step 1 for the next file, and -1 for the one before */
function goToFile(step) {
  const files = [...document.querySelectorAll("section.file")];
  const current = files.findIndex((file) => file.contains(document.activeElement));
  const next = files[current < 0 ? 0 : current + step];
  if (!(next instanceof HTMLElement)) return;
  next.focus({ preventScroll: true });
  next.scrollIntoView();
}

/** @param {Element | null | undefined} line */
function goToLine(line) {
  if (!(line instanceof HTMLElement)) return;
  line.tabIndex = -1;
  line.focus();
}

/**
 * @param {Element} patch
 * @param {number} step
 */
function moveInPatch(patch, step) {
  const lines = [...patch.querySelectorAll("[data-at]")];
  const current = lines.findIndex((line) => line === document.activeElement);
  goToLine(lines[current < 0 ? 0 : current + step]);
}

/** @param {HTMLElement} line */
function openComment(line) {
  const [template, patch] = [document.getElementById("comment-form"), line.closest("[data-file]")];
  if (!(template instanceof HTMLTemplateElement && patch instanceof HTMLElement)) return;
  const isOpen = line.nextElementSibling instanceof HTMLFormElement;
  const form = isOpen ? line.nextElementSibling : document.importNode(template.content, true).firstElementChild;
  if (!(form instanceof HTMLFormElement)) return;
  form.dataset.fields = `${patch.dataset.file}&at=${line.dataset.at}`;
  line.after(form);
  form.querySelector("textarea")?.focus();
}

/**
 * @param {Element} form
 * @param {Node[]} note what takes its place
 */
function closeComment(form, ...note) {
  const line = form.previousElementSibling;
  form.replaceWith(...note);
  goToLine(line);
}

/** @type {WeakSet<Element>} The comments below lines that the review has listed. */
const listed = new WeakSet();

// A comment goes from below its line once it has been sent or removed.
document.addEventListener("st-updated", () => {
  for (const note of document.querySelectorAll("[data-comment]")) {
    if (document.getElementById(note.getAttribute("data-comment") ?? "")) listed.add(note);
    else if (listed.has(note)) note.remove();
  }
});

document.addEventListener("st-noted", (event) => {
  if (event instanceof CustomEvent && event.target instanceof Element && event.target.matches("form.note")) closeComment(event.target, event.detail);
});

document.addEventListener("reset", ({ target }) => {
  if (target instanceof Element && target.matches("form.note")) closeComment(target);
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.name === "seen") target.form?.requestSubmit();
});

// A line's number is drawn by the line itself, and its code by a child.
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.at) openComment(target);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
  const [file, patch] = [target.closest("section.file"), target.closest("[data-file]")];
  if (target instanceof HTMLTextAreaElement) {
    if (key === "Escape" && target.form?.matches(".note") && !target.value) closeComment(target.form);
    return;
  } else if (key === "j" || key === "k") {
    goToFile(key === "j" ? 1 : -1);
  } else if (patch && (key === "ArrowDown" || key === "ArrowUp")) {
    moveInPatch(patch, key === "ArrowDown" ? 1 : -1);
  } else if (target.dataset.at && (key === "c" || key === "Enter")) {
    openComment(target);
  } else if (key === "c") {
    goToLine((patch ?? file)?.querySelector(".added, .removed"));
  } else if (key === "s" && file instanceof HTMLElement) {
    file.querySelector("input[name=seen]")?.dispatchEvent(new MouseEvent("click"));
    file.focus({ preventScroll: true });
  } else {
    return;
  }
  event.preventDefault();
});
