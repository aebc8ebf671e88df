// The theme switch and the search box. Pages are complete without either.
"use strict";

const page = document.documentElement;
const MOST_SHOWN = 30;
const KINDS = ["contract", "owner", "field", "consumer", "rule", "check"];

// Storage may be forbidden, and then the choice lasts for one page.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// Before the first paint, so that the other theme never flashes.
page.dataset.theme = withStorage((storage) => storage.getItem("catalogue-theme")) ?? "";

function setUpTheme(button) {
  const isDark = () =>
    page.dataset.theme ? page.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  button.hidden = false;
  button.setAttribute("aria-pressed", isDark());
  button.addEventListener("click", () => {
    page.dataset.theme = isDark() ? "light" : "dark";
    button.setAttribute("aria-pressed", isDark());
    withStorage((storage) => storage.setItem("catalogue-theme", page.dataset.theme));
  });
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function searchable([kind, name, within, summary, words, target]) {
  const key = folded(name);
  return { kind, name, within, summary, target, key, all: folded([name, within, summary, words].join(" ")) };
}

// Every word must occur. A match in the name counts for most.
function matches(items, query) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  const worth = (key, word) => (key === word ? 8 : key.startsWith(word) ? 4 : key.includes(word) ? 2 : 0);
  return items
    .filter((item) => words.every((word) => item.all.includes(word)))
    .map((item) => ({ item, score: words.reduce((sum, word) => sum + worth(item.key, word), 0) }))
    .sort((a, b) => b.score - a.score || KINDS.indexOf(a.item.kind) - KINDS.indexOf(b.item.kind))
    .map(({ item }) => item);
}

// Contracts' text only ever goes in as textContent.
function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function option(item, index) {
  const link = Object.assign(element("a", ""), { id: `result-${index}`, href: page.dataset.root + item.target });
  link.tabIndex = -1;
  link.setAttribute("role", "option");
  link.append(element("b", "", item.name), element("span", "quiet", item.within && `in ${item.within}`));
  link.append(element("span", "tag", item.kind), element("small", "", item.summary));
  return link;
}

function setUpSearch(input) {
  const [found, results, total] = ["found", "results", "total"].map((id) => document.getElementById(id));
  let items = null;
  let chosen = 0;

  function open(isOpen) {
    found.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    input.removeAttribute("aria-activedescendant");
  }

  function choose(index) {
    const options = [...results.children];
    if (found.hidden || !options.length) return;
    chosen = (index + options.length) % options.length;
    options.forEach((it, at) => it.setAttribute("aria-selected", at === chosen));
    input.setAttribute("aria-activedescendant", options[chosen].id);
    options[chosen].scrollIntoView({ block: "nearest" });
  }

  function search() {
    items ??= window.catalogueItems.map(searchable);
    const query = input.value.trim();
    const hits = query ? matches(items, query) : [];
    results.replaceChildren(...hits.slice(0, MOST_SHOWN).map(option));
    const count = hits.length > MOST_SHOWN ? `The first ${MOST_SHOWN} of ${hits.length}` : hits.length;
    total.textContent = hits.length ? `${count} ${hits.length > 1 ? "results" : "result"}` : "Nothing matches.";
    open(Boolean(query));
    choose(0);
  }

  const actions = {
    ArrowDown: () => (found.hidden ? search() : choose(chosen + 1)),
    ArrowUp: () => choose(chosen - 1),
    Enter: () => found.hidden || results.children[chosen]?.click(),
    Escape: () => (found.hidden ? (input.value = "") : open(false)),
  };
  input.parentElement.hidden = false;
  input.addEventListener("input", search);
  input.addEventListener("focus", search);
  input.addEventListener("blur", () => open(false));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing || !(event.key in actions)) return;
    event.preventDefault();
    actions[event.key]();
  });
  // The box keeps the focus during a click, or its results would close under the pointer.
  found.addEventListener("mousedown", (event) => event.preventDefault());
  results.addEventListener("click", () => input.blur());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
}

document.addEventListener("DOMContentLoaded", () => {
  setUpTheme(document.getElementById("theme"));
  setUpSearch(document.getElementById("search"));
  // Where the picture is wider than the screen, it starts at the page's own contract.
  const own = document.querySelector(".box.focus");
  const frame = own?.closest("div");
  frame?.scrollBy(own.getBoundingClientRect().left - frame.getBoundingClientRect().left - 20, 0);
});
