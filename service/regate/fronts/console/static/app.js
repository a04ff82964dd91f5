// The frame: the pages that apply, the theme, the token, and whether the server can be reached.

import { get, hasToken, setToken } from "./api.js";
import { h, show } from "./dom.js";
import { capital } from "./format.js";
import { cluster } from "./pages/cluster.js";
import { decisions } from "./pages/decisions.js";
import { overview } from "./pages/overview.js";
import { shadow } from "./pages/shadow.js";
import { trial } from "./pages/try.js";
import { empty, link, notice } from "./parts.js";

const PAGES = new Map(Object.entries({ overview, decisions, try: trial, cluster, shadow }));
const ABOUT_SECONDS = 3;

const main = document.getElementById("page");
const offline = document.getElementById("offline");
let about = null, leaving = new AbortController(), isSigningIn = false;

const applies = (name) => PAGES.has(name) && about[`has_${name}`] !== false;

function place() {
  const [, name, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  return applies(name) ? [name, parameters] : ["overview", {}];
}

function showNavigation() {
  const [current] = place();
  show(document.getElementById("pages"), [...PAGES.keys()].filter(applies).map((name) =>
    h("a", { href: link(name), "data-key": name, "aria-current": name === current && "page" },
      capital(name),
      name === "overview" && about.is_failing &&
        h("span.alarm", { role: "img", "aria-label": "A load has failed" }))));
  document.getElementById("version").textContent = `v${about.version}`;
}

async function open() {
  if (!about) return;
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [name, parameters] = place();
  const page = h("div.page", h("p.loading", "Loading…"));
  document.title = `${capital(name)} · Regate`;
  showNavigation();
  show(main, page);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  try {
    await PAGES.get(name)(page, parameters, signal);
  } catch (error) {
    show(page, h("section.card", empty("This page cannot be shown", `${capital(error.message)}.`)));
  }
}

function signIn(refusal) {
  const field = h("input", { type: "password", id: "token", required: true, pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => {
    event.preventDefault();
    setToken(field.value.trim());
    isSigningIn = false;
    refresh();
  };
  leaving.abort();
  [about, isSigningIn] = [null, true];
  show(document.getElementById("pages"));
  show(main, h("form.card.sign-in", { onsubmit: submit },
    h("h1", "Sign in"),
    h("p.lead", "This server asks who you are. The token is kept until you close this tab."),
    hasToken() && notice("bad", null, `${capital(refusal.message)}.`),
    h("label", { for: "token" }, "Bearer token"), field, h("button.primary", "Sign in")));
  field.focus();
}

async function refresh() {
  if (isSigningIn) return;
  try {
    const [before, answer] = [about, await get("about")];
    about = answer;
    offline.hidden = true;
    if (!before) open();
    else if (JSON.stringify(before) !== JSON.stringify(about)) showNavigation();
  } catch (error) {
    // A system.authz with no default is undefined for a stranger, which is answered with a 500.
    const isRefused = error.status === 401 || error.message.startsWith("authorization policy missing");
    offline.hidden = isRefused;
    const cause = error.status ? capital(error.message) : "The server cannot be reached";
    offline.textContent = `${cause}. What is shown may be out of date.`;
    if (isRefused && !isSigningIn) signIn(error);
  }
}

function setUpTheme() {
  const [button, root] = [document.getElementById("theme"), document.documentElement];
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    button.textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
  };
  button.addEventListener("click", () => {
    const wantsDark = root.dataset.theme !== "dark";
    if (wantsDark === system.matches) localStorage.removeItem("theme");
    else localStorage.setItem("theme", wantsDark ? "dark" : "light");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

setUpTheme();
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", open);
addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey) return;
  const target = main.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("a")) target.click();
  else target.focus();
});
refresh();
setInterval(() => document.hidden || refresh(), ABOUT_SECONDS * 1000);
