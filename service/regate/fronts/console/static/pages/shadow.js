import { follow, get } from "../api.js";
import { h, show } from "../dom.js";
import { explanationOf } from "../explanation.js";
import { capital, counted, number, revision } from "../format.js";
import { badge, card, decisionTable, empty, heading, link, notice, tile } from "../parts.js";
import { decisionHeading, inputOf } from "./decisions.js";

const TONES = { newly_allowed: "bad", newly_failing: "warn", newly_denied: "warn" };
const OUTCOMES = {
  newly_allowed: "allowed", newly_failing: "error", newly_denied: "denied", changed: "changed",
};
const AT_FIRST = 6;

export const shadow = (page, { id }, signal) => (id ? one(page, id) : list(page, signal));

function list(page, signal) {
  const [head, results] = [h("div.stack"), h("div.stack")];
  let shown = null;
  return follow(signal, 2, () => get("shadow"), ({ candidate, counts, groups }) => {
    const count = (name) => counts[name] ?? 0;
    const found = groups.filter((group) => group.rows.length);
    if (!shown) show(page, head, results);
    show(head,
      heading("Shadow", candidate.revision
        ? ["What the candidate ", h("code", { title: candidate.revision }, revision(candidate.revision)),
          " would change. The totals count every candidate since the server started."]
        : "No candidate has loaded yet."),
      candidate.failure && notice("bad.failure", "The latest candidate failed to load.", h("pre", candidate.failure)),
      h("dl.tiles",
        groups.map(({ title, direction }) =>
          tile(capital(title), number(count(direction)), count(direction) ? TONES[direction] : "")),
        tile("Unchanged", number(count("unchanged"))),
        tile("Not compared", number(count("unreliable") + count("skipped")))));
    // A row must not move away from under the pointer.
    if (JSON.stringify(found) === shown || results.querySelector("tbody:hover")) return;
    shown = JSON.stringify(found);
    show(results, found.length
      ? found.map(groupOf)
      : h("section.card", empty("No differences so far",
        "Send this server its usual requests. Those that the candidate decides otherwise appear here.")));
  });
}

function groupOf({ title, direction, rows }) {
  const part = (...range) => decisionTable("shadow", rows.slice(...range), OUTCOMES[direction]);
  return card(capital(title), counted(rows.length, "recent decision"), part(0, AT_FIRST),
    rows.length > AT_FIRST && h("details.more",
      h("summary", { "data-key": direction }, `${rows.length - AT_FIRST} more`), part(AT_FIRST)));
}

async function one(page, id) {
  const { decision, live, candidate } = await get("difference", { id });
  const side = (title, view) => explanationOf(view, [title, view.outcome && badge(view.outcome)]);
  show(page, decisionHeading(decision, "Shadow", link("shadow")),
    side("Serving", live), side("Candidate", candidate), inputOf(decision));
}
