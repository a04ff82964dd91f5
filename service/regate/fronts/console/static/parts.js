// The pieces that several pages are made of.

import { h, withArrowKeys } from "./dom.js";
import { capital, clock, duration, moment } from "./format.js";

export const TONES = {
  allowed: "good", healthy: "good",
  denied: "bad", failing: "bad", deny: "bad",
  error: "warn", warn: "warn", waiting: "warn", expired: "warn", "failed open": "warn",
  filter: "info",
};

export const badge = (text, tone = TONES[text]) => h(`span.badge.${tone ?? ""}`, capital(text));

export const heading = (title, lead, ...actions) =>
  h("div.heading", h("div", h("h1", title), lead && h("p.lead", lead)), h("div.actions", actions));

export const card = (title, aside, ...content) =>
  h("section.card", h("header", h("h2", title), aside && h("span.quiet", aside)), content);

export const tile = (label, value, tone = "") =>
  h("div.tile", h("dt", label), h(`dd.${tone}`, value));

export const notice = (tone, title, ...content) =>
  h(`div.notice.${tone}`, title && h("strong", title), content);

export const empty = (title, advice, command) =>
  h("div.empty", h("strong", title), h("p", advice), command && h("code", command));

export const table = (name, columns, rows) =>
  h("div.scroll", h(`table.${name}`,
    h("thead", h("tr", columns.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", rows)));

export const link = (page, parameters = {}) => {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, x]) => x)));
  return `#/${page}${query && `?${query}`}`;
};

/** Each row leads to the decision on this page. `next` is the outcome that it would have instead. */
export function decisionTable(page, rows, next) {
  const row = (each) => {
    const href = link(page, { id: each.id });
    const open = (event) => event.target.closest("a") || location.assign(href);
    return h("tr", { onclick: open },
      h("td.quiet", { title: moment(each.time) }, clock(each.time)),
      h("td", badge(each.outcome),
        next ? [h("span.arrow", "→"), badge(next)] : each.failed_open && badge("failed open")),
      h("td.mono", { title: each.path }, h("a", { href, "data-key": each.id }, each.path || "data")),
      h("td.mono.subject", { title: each.subject }, each.subject),
      h("td.quiet", duration(each.seconds)));
  };
  const columns = ["Time", "Outcome", "Path", "Request", "Took"];
  return withArrowKeys(table("decisions", columns, rows.map(row)), "a");
}
