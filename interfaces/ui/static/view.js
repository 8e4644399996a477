// Keys, moving between requests without losing the place, and following a running agent.
// Every page works without this file. The server renders all markup; nothing is built from text here.
"use strict";

const POLL_MILLISECONDS = 1000;
const main = document.querySelector("main");
const body = document.body;
let rendered = [...main.children].map((child) => child.outerHTML);
let latestLoad = 0;
let loading = false;
let move = Promise.resolve();
let pressed = Promise.resolve();

// Fetches a page and replaces the parts that differ, so that the rest keeps its selection and scroll.
async function load(address) {
  const thisLoad = ++latestLoad;
  loading = true;
  try {
    const html = await (await fetch(address)).text();
    if (thisLoad === latestLoad) show(new DOMParser().parseFromString(html, "text/html"));
  } finally {
    if (thisLoad === latestLoad) loading = false;
  }
}

function show(page) {
  const fresh = [...page.querySelector("main").children];
  const markup = fresh.map((child) => child.outerHTML);
  const open = new Map([...main.querySelectorAll("details[id]")].map((each) => [each.id, each.open]));
  const focused = document.activeElement;
  const old = [...main.children];
  main.style.minHeight = `${Math.max(0, innerHeight - main.getBoundingClientRect().top)}px`;
  fresh.forEach((child, n) => {
    if (markup[n] === rendered[n]) return;
    for (const each of child.querySelectorAll("details[id]")) each.open = open.get(each.id) ?? each.open;
    if (old[n]) old[n].replaceWith(child);
    else main.append(child);
  });
  old.slice(fresh.length).forEach((child) => child.remove());
  const successor = !focused.isConnected && document.getElementById(focused.id);
  if (successor) {
    if (focused.matches("input") && focused.value !== focused.defaultValue) successor.value = focused.value;
    successor.focus({ preventScroll: true });
  }
  rendered = markup;
  document.title = page.title;
  Object.assign(body.dataset, page.body.dataset);
}

async function go(address) {
  history.pushState(null, "", address);
  try {
    await load(address);
  } catch {
    location.reload();
  }
  document.getElementById(location.hash.slice(1))?.scrollIntoView({ block: "nearest" });
}

async function follow() {
  try {
    if (!document.hidden && !loading) {
      const response = await fetch(body.dataset.watch);
      document.getElementById("offline").hidden = response.status !== 403;
      const version = response.ok ? await response.text() : body.dataset.version;
      if (body.dataset.version && version !== body.dataset.version && !loading) await load(location.href);
    }
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(follow, POLL_MILLISECONDS);
}

function expandOrCollapse(button) {
  const parts = [...main.querySelectorAll("details.same, details.part")];
  const open = parts.some((part) => !part.open);
  for (const part of parts) part.open = open;
  button.textContent = open ? "Collapse all" : "Expand all";
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    move = go(link.getAttribute("href"));
  } else if (event.target.id === "expand") {
    expandOrCollapse(event.target);
  }
});

addEventListener("submit", (event) => {
  if (!event.target.matches("[data-swap]")) return;
  event.preventDefault();
  move = go(`${event.target.getAttribute("action")}?${new URLSearchParams(new FormData(event.target))}`);
});

addEventListener("change", (event) => event.target.matches("select") && event.target.form.requestSubmit());

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.metaKey || (event.ctrlKey !== event.altKey)) return; // Both together are AltGr, which types [ and ].
  const target = () => document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target()) return;
  event.preventDefault();
  if (target().matches("input")) target().focus();
  // Each press waits for the last one's page, so none is lost. A held key does not pile up.
  else if (!(event.repeat && loading)) pressed = pressed.then(() => move).then(() => target()?.click());
});

addEventListener("popstate", () => load(location.href));
setTimeout(follow, POLL_MILLISECONDS);
