import { follow, get } from "../api.js";
import { chart } from "../charts.js";
import { h, show } from "../dom.js";
import { counted, duration, moment, number, revision } from "../format.js";
import { badge, card, empty, heading, notice, table, tile } from "../parts.js";

export function overview(page, _parameters, signal) {
  const [head, traffic, policy] = [h("div.stack"), h("div.stack"), h("div.stack")];
  let shown = null;
  return follow(signal, 2, () => get("overview"), ({ traffic: steps, ...view }) => {
    // The traffic always changes. An error must stay as it is, for whoever is copying it.
    if (JSON.stringify(view) !== shown) {
      if (!shown) show(page, head, traffic, policy);
      shown = JSON.stringify(view);
      show(head, heading("Overview", summary(view)), failure(view));
      show(policy, sources(view.sources), warnings(view.warnings));
    }
    if (!traffic.querySelector("svg:hover")) show(traffic, trafficOf(steps));
  });
}

function summary(view) {
  if (!view.revision) return "No bundle is being served.";
  const workers = view.workers > 1 ? `, on ${view.workers} workers` : "";
  return ["Serving revision ", h("code", { title: view.revision }, revision(view.revision)),
    ` since ${moment(view.loaded_at)}${workers}.`];
}

const failure = (view) => view.failure &&
  notice("bad.failure", "The latest load failed. The last good revision keeps serving.",
    h("pre", view.failure));

function trafficOf({ total, steps, step_seconds: seconds }) {
  if (!total.decisions) {
    return h("section.card", empty("No decisions in the last 15 minutes",
      "Send a request, and charts of decisions, denials and latency appear here.",
      "curl -d @input.json HOST:PORT/v0/data/PACKAGE/RULE"));
  }
  // The last step is under way, so its rate is too unsteady to draw unless it is the only news.
  const whole = steps.slice(0, -1).some((step) => step.decisions) ? steps.slice(0, -1) : steps;
  const rate = (name) => (step) => step[name] / Math.max(seconds, (step.end - step.start) / 1e3);
  const short = (value) =>
    value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
  const minutes = Math.max(1, Math.round((total.end - total.start) / 60e3));
  const share = total.denied ? h("small", `${short((100 * total.denied) / total.decisions)}%`) : null;
  return [
    h("dl.tiles",
      tile(`Decisions, last ${minutes} min`, number(total.decisions)),
      tile("Denied", [number(total.denied), share]),
      tile("Errors", number(total.errors), total.errors ? "warn" : ""),
      tile("Median latency", duration(total.p50)),
      tile("99th percentile", duration(total.p99))),
    h("div.charts",
      chart("Decisions a second", whole,
        [{ name: "All", tone: "info", of: rate("decisions") }], short, 1),
      chart("Denials a second", whole, [
        { name: "Denied", tone: "bad", of: rate("denied") },
        { name: "Errors", tone: "warn", of: rate("errors") },
      ], short, 1),
      chart("Latency", whole, [
        { name: "99th percentile", tone: "info", of: (step) => step.p99 },
        { name: "Median", tone: "good", of: (step) => step.p50 },
      ], duration, 1e-5)),
  ];
}

function sources(list) {
  const row = (each) => [
    h("tr",
      h("td.mono", each.name), h("td", badge(each.health)),
      h("td.mono", { title: each.revision }, revision(each.revision) || "–"),
      h("td.quiet", each.loaded_at ? moment(each.loaded_at) : "Never"),
      h("td.quiet", number(each.loads)), h("td.quiet", number(each.failures))),
    each.error && h("tr.under", h("td", { colspan: 6 }, h("pre.error", each.error))),
  ];
  const columns = ["Source", "Health", "Revision", "Last loaded", "Loads", "Failures"];
  return card("Sources", counted(list.length, "source"), list.length
    ? table("sources", columns, list.map(row))
    : empty("No sources", "Give regate serve a bundle: a folder, a tarball or a URL."));
}

const warnings = (list) => card("Warnings", list.length ? counted(list.length, "warning") : null,
  h("div.body", list.length
    ? list.map((text) => notice("warn", null, text))
    : h("p.quiet", "None. All that the server was given is acted on.")));
