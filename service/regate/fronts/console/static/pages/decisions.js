import { follow, get } from "../api.js";
import { h, show } from "../dom.js";
import { explanationOf } from "../explanation.js";
import { capital, counted, duration, moment, number, revision } from "../format.js";
import { json } from "../highlight.js";
import { badge, card, decisionTable, empty, heading, link, notice } from "../parts.js";

const OUTCOMES = ["denied", "allowed", "error", "undefined", "value", "filter", "failed open"];
const STEP = 100, MOST = 1000;

let lastFilters = {}; // for the way back from a decision

export const decisions = (page, parameters, signal) =>
  parameters.id ? one(page, parameters.id) : list(page, parameters, signal);

async function list(page, { path = "", outcome = "", text = "" }, signal) {
  const filters = (lastFilters = { path, outcome, text });
  const results = h("section.card");
  let [limit, isPaused, isPointedAt, latest, asking] = [STEP, false, false, null, null];

  const draw = () => {
    const { rows, too_large: tooLarge, unsearched } = latest;
    const more = () => {
      limit += STEP;
      search();
    };
    show(results,
      tooLarge + unsearched > 0 && h("div.body",
        tooLarge > 0 && notice("warn", null,
          `${counted(tooLarge, "decision")} did not fit in --console-buffer-size.`),
        unsearched > 0 && notice("warn", null,
          `Decisions come faster than this page searches them, so it has left out ${number(unsearched)}. `,
          h("button", { onclick: search, "data-key": "all" }, "Search them all"))),
      rows.length ? decisionTable("decisions", rows) : nothing(filters),
      rows.length === limit && limit < MOST &&
        h("footer", h("button", { onclick: more, "data-key": "more" }, "Show older")));
  };
  const ask = async () => {
    asking?.abort();
    asking = new AbortController();
    let isFirst = true;
    const load = () =>
      isPaused && !isFirst ? latest : get("decisions", { ...filters, limit, poll: isFirst ? "" : 1 });
    await follow(AbortSignal.any([signal, asking.signal]), 1, load, (answer) => {
      const isSame = answer === latest;
      latest = answer;
      if (isFirst || !(isPointedAt || isSame)) draw();
      isFirst = false;
    });
  };
  const search = () =>
    ask().catch((error) => show(results, empty("The search failed", `${capital(error.message)}.`)));
  const change = (event) => {
    filters[event.target.name] = event.target.value;
    history.replaceState(null, "", link("decisions", filters));
    limit = STEP;
    search();
  };
  const pause = ({ currentTarget: button }) => {
    isPaused = !isPaused;
    button.classList.toggle("paused", isPaused);
    button.textContent = isPaused ? "Resume" : "Pause";
  };
  // A row must not move away from under the pointer.
  results.addEventListener("pointermove", (event) => (isPointedAt = !!event.target.closest("tbody")));
  results.addEventListener("pointerleave", () => {
    isPointedAt = false;
    draw();
  });

  await ask();
  const field = (name, label, extra) => h("input", {
    type: "search", name, value: filters[name], placeholder: label, "aria-label": label, ...extra,
  });
  show(page,
    heading("Decisions", "The latest first, as the decision log's masks leave them.",
      h("button.live", { onclick: pause }, "Pause")),
    h("div.filters", { role: "search", oninput: change },
      field("text", "Search inputs, results and IDs", { "aria-keyshortcuts": "/" }),
      field("path", "Path"),
      h("select", { name: "outcome", "aria-label": "Outcome" },
        h("option", { value: "" }, "Any outcome"),
        OUTCOMES.map((value) => h("option", { value, selected: value === outcome }, capital(value))))),
    results);
}

const nothing = (filters) => Object.values(filters).some(Boolean)
  ? empty("No recent decision matches", "Change the filters, or wait: new decisions appear here.")
  : empty("No decisions yet", "Send this server a request, and it appears here within a second.",
    "curl -d @input.json HOST:PORT/v0/data/PACKAGE/RULE");

async function one(page, id) {
  const { decision, live } = await get("decision", { id });
  show(page,
    decisionHeading(decision, "Decisions", link("decisions", lastFilters)),
    explanationOf(live),
    h("div.pair", inputOf(decision), card("Result", null, documentOf(decision.result, "Undefined"))));
}

export function decisionHeading(decision, origin, href) {
  const fact = (name, value) => value && h("div", h("dt", name), h("dd", value));
  const revisions = decision.revisions.join();
  return h("div",
    h("a.back", { href, "aria-keyshortcuts": "Escape" }, `← ${origin}`),
    heading([badge(decision.outcome), decision.failed_open && badge("failed open"),
      h("span.mono.title", { title: decision.subject }, decision.subject)], null,
    decision.can_try && h("a.button", { href: link("try", { from: decision.id }) }, "Edit in Try")),
    h("dl.facts",
      fact("Path", h("code", decision.path || "data")),
      fact("Time", moment(decision.time)),
      fact("Took", duration(decision.seconds)),
      fact("Revision", revisions && h("code", { title: revisions }, revision(revisions))),
      fact("Client", decision.client),
      fact("ID", h("code", decision.id))));
}

export const inputOf = (decision) => card("Input",
  decision.masked.length > 0 && h("span", { title: decision.masked.join("\n") },
    `${counted(decision.masked.length, "value")} masked`),
  documentOf(decision.input, "No input"));

export const documentOf = (text, otherwise) => (text ? json(text) : h("p.body.quiet", otherwise));
