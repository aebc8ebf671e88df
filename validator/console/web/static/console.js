// Adds live numbers, search as you type, keys and the choice of theme. Every page also works without it.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

function warn(text) {
  byId("offline").textContent = text;
  byId("offline").hidden = !text;
}

// Asks for this page again, and replaces the parts that are marked data-live. Only the newest request counts.
let newest = 0;
async function update() {
  const number = ++newest;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (number !== newest) return;
    if (response.status === 401) return warn("Your session has ended. Reload the page to sign in again.");
    if (!response.ok) return warn("This page could not be updated, so it may be out of date. Reload it to see why.");
    warn("");
    document.body.dataset.refresh = page.body.dataset.refresh ?? "";
    for (const part of document.querySelectorAll("[data-live]")) replace(part, page.getElementById(part.id));
  } catch {
    if (number === newest) warn("The console does not answer, so this page may be out of date. It keeps trying.");
  }
}

// Keeps the user's selection, and moves the focus to the same link or button in the new part.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  if (!selection.isCollapsed && part.contains(selection.anchorNode) && part.id !== "task") return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  part.replaceChildren(...fresh.childNodes);
  const isSame = (it) => it.id === focused.id && it.getAttribute("href") === focused.getAttribute("href");
  if (focused) [...part.querySelectorAll("a, button")].find(isSame)?.focus({ preventScroll: true });
  markStalePreview();
}

async function keepUpdating() {
  while (document.body.dataset.refresh) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * document.body.dataset.refresh));
    if (!document.hidden) await update();
  }
}

// A replay acts on the preview and not on the form, so its button goes away once the two differ.
let previewed;
const editorText = () => new URLSearchParams(new FormData(byId("editor"))).toString();
function markStalePreview() {
  if (!byId("confirm")) return;
  byId("confirm").hidden = editorText() !== previewed;
  byId("changed").hidden = !byId("confirm").hidden;
}

function moveAmongRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

let typing;
addEventListener("input", ({ target }) => {
  if (target.form?.id === "editor") markStalePreview();
  if (target.matches("[data-submit]")) target.form.requestSubmit();
  if (!target.form?.matches("[data-instant]")) return;
  const query = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  clearTimeout(typing);
  typing = setTimeout(update, 120);
});

addEventListener("click", async ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (target.dataset.insert) {
    const field = target.form.elements[target.dataset.insert];
    field.value = `${field.value.trim()}\n${target.textContent}`.trim();
    target.parentElement.remove();
    field.focus();
    markStalePreview();
  }
  if (target.dataset.copy) {
    // A page without https has no clipboard, and then the text is only selected.
    getSelection().selectAllChildren(byId(target.dataset.copy));
    await navigator.clipboard?.writeText(byId(target.dataset.copy).textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "Enter" && target.matches("textarea")) target.form.requestSubmit();
  } else if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
  } else if (key === "/") {
    event.preventDefault();
    const search = document.querySelector("[type=search]");
    if (search) search.focus();
    else location.assign("/#search");
  } else if (key === "j" || key === "k") {
    moveAmongRows(key === "j" ? 1 : -1);
  }
});

addEventListener("submit", ({ target }) => target.setAttribute("aria-busy", "true"));
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((it) => it.removeAttribute("aria-busy")));
addEventListener("DOMContentLoaded", () => {
  if (byId("editor")) previewed = editorText();
  if (location.hash === "#search") document.querySelector("[type=search]")?.focus();
  keepUpdating();
});
