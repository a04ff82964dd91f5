import { get, post } from "../api.js";
import { h, show } from "../dom.js";
import { explanationOf } from "../explanation.js";
import { capital, moment } from "../format.js";
import { badge, card, empty, heading, link, notice } from "../parts.js";
import { documentOf } from "./decisions.js";

const draft = { path: null, input: "{\n  \n}" }; // kept while other pages are visited

export async function trial(page, { from }) {
  const [{ paths }, base] = await Promise.all([get("paths"), from && get("decision", { id: from })]);
  const start = base ? base.decision : draft;
  const usual = paths.find((each) => each.endsWith("/allow")) ?? paths[0] ?? "";
  const path = h("input.mono", { id: "path", list: "paths", value: start.path ?? usual, spellcheck: "false" });
  const input = h("textarea", { id: "input", spellcheck: "false", wrap: "off" }, start.input);
  const [result, why] = [h("div.result", { "aria-live": "polite" }), h("div.stack")];
  let latest = null;

  const decide = async (event) => {
    event?.preventDefault();
    const asked = (latest = { path: path.value, input: input.value, decision: from ?? "" });
    const view = await post("try", asked).catch((error) => ({ error }));
    if (asked !== latest) return;
    result.classList.remove("stale");
    show(result, card("Result", view.outcome && badge(view.outcome), resultOf(view)));
    show(why, view.explanation && explanationOf(view));
  };
  const edit = () => {
    if (!base) Object.assign(draft, { path: path.value, input: input.value });
    result.classList.toggle("stale", latest !== null);
  };
  const shortcut = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && decide(event);

  show(page,
    heading("Try", "Ask the policy that is being served. Nothing is logged or changed, and no network call is made."),
    base && notice("info", null, "The clock, and calls such as a token's check, answer as they did for ",
      h("a", { href: link("decisions", { id: from }) }, `the decision at ${moment(base.decision.time)}`),
      ". ", h("a", { href: link("try") }, "Start afresh"), "."),
    h("div.pair",
      h("form.card.editor", { onsubmit: decide, oninput: edit, onkeydown: shortcut },
        h("label", { for: "path" }, "Path"), path,
        h("datalist", { id: "paths" }, paths.map((value) => h("option", { value }))),
        h("label", { for: "input" }, "Input, as JSON"), input,
        h("div.actions", h("button.primary", "Decide"),
          h("span.quiet", h("kbd", "Ctrl"), " + ", h("kbd", "Enter")))),
      result),
    why);
  show(result, card("Result", null, empty("Nothing decided yet",
    "Write an input and choose Decide, or open a recent decision and choose Edit in Try.")));
  if (base) await decide();
}

function resultOf(view) {
  if (view.error) return h("div.body", notice("bad", null, capital(view.error.message)));
  if (view.explanation) return documentOf(view.result, "Undefined");
  return h("div.body", view.caveats.map((text) => notice("warn", null, text)));
}
