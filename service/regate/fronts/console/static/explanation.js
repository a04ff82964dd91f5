// An explanation: its reasons as a tree, beside the source with the chosen line marked.

import { h, show, withArrowKeys } from "./dom.js";
import { capital } from "./format.js";
import { highlight, json } from "./highlight.js";
import { notice, TONES } from "./parts.js";

/** `view` has `caveats` and, if there are reasons, an `explanation` and its `sources`. */
export function explanationOf(view, title = "Why") {
  const { explanation, caveats } = view;
  const notes = caveats.map((text) => notice("warn", null, text));
  if (!explanation) return h("section.card", h("header", h("h2", title)), h("div.body", notes));

  const sources = new Map(Object.entries(view.sources));
  const pane = h("div.source");
  const buttons = new Map();
  const choose = (reason) => {
    for (const [each, button] of buttons) button.setAttribute("aria-pressed", each === reason);
    showSource(pane, reason, sources.get(reason.file) ?? [], toneOf);
  };
  const hasSource = (reason) => sources.get(reason.file)?.some(([row]) => row === reason.row);
  const cause = explanation.causes[0];
  const first = findCause(explanation.reasons, cause, hasSource);
  // A line that holds can be the one that denies, so a colour says what the line brought about.
  const toneOf = (reason) => (reason.held === (first ?? reason).held && TONES[view.outcome]) || "calm";
  const tree = reasonList(explanation.reasons, (reason, ...rest) => {
    const mark = h(`span.mark.${toneOf(reason)}`,
      { role: "img", "aria-label": reason.held ? "holds" : "fails" }, reason.held ? "✓" : "✕");
    const content = [mark, rest];
    if (!hasSource(reason)) return h("div.reason", content);
    buttons.set(reason, h("button.reason", { onclick: () => choose(reason) }, content));
    return buttons.get(reason);
  }, first);
  if (first) choose(first);

  return h("section.card.explanation",
    h("header", h("h2", title), h("span.summary", { title: explanation.summary }, explanation.summary)),
    (notes.length > 0 || cause || explanation.remarks.length > 0) && h("div.body",
      notes,
      explanation.causes.map((each) => notice(`${view.outcome === "denied" ? "bad" : "info"}.cause`, each.suspect ? "Likely cause" : "Cause",
        h("span.mono", each.text))),
      explanation.remarks.map((text) => notice("info", null, text))),
    explanation.reasons.length > 0
      ? h("div.beside", withArrowKeys(h("div.reasons", tree), "button"), first && pane)
      : view.result && json(view.result));
}

function* walk(reasons = []) {
  for (const reason of reasons) {
    yield reason;
    yield* walk(reason.reasons);
  }
}

/** The line to mark first: the cause, or else the last test of the first definition. */
function findCause(reasons, cause, hasSource) {
  const all = [...walk(reasons)].filter(hasSource);
  const there = all.filter((each) => each.file === cause?.file && each.row === cause?.row);
  const tests = all[0]?.held ? (all[0].reasons ?? []).filter(hasSource) : [];
  return there.findLast((each) => !each.held) ?? there[0] ?? tests.at(-1) ?? all[0];
}

/** Deep reasons start folded, unless they lead to the marked one. */
function reasonList(reasons, wrap, marked, depth = 0) {
  return h("ul", reasons.map((reason) => {
    const line = wrap(reason, [
      h("span.statement", statement(reason), facts(reason)),
      reason.row > 0 && h("span.row", { title: `${reason.file}:${reason.row}` }, `:${reason.row}`),
    ]);
    if (!reason.reasons) return h("li", line);
    const below = reasonList(reason.reasons, wrap, marked, depth + 1);
    const leads = [...walk(reason.reasons)];
    const isOpen = leads.includes(marked) || reason === marked || (depth === 0 && leads.length <= 3);
    const label = `${leads.length} ${leads.length === 1 ? "reason" : "reasons"}`;
    return h("li", line, isOpen ? below : h("details", h("summary", label), below));
  }));
}

function statement({ rule, held, expression, detail }) {
  const code = expression && h("code", highlight(expression));
  if (held) return code ?? [h("b", rule), " ", /^(is|contains) /.test(detail) ? h("code", highlight(detail)) : detail];
  return [rule && [h("b", rule), " "], "fails at ", code, detail && [" ", h("span.aside", `(${detail})`)]];
}

function facts({ values = {}, notes = [] }) {
  return [
    Object.entries(values).map(([term, value]) =>
      h("span.fact", h("code", term), " is ", h("code", highlight(value)))),
    notes.map((note) => h("span.fact", note.kind === "masked" ? capital(note.text) : note.text)),
  ];
}

function showSource(pane, chosen, lines, toneOf) {
  const tone = toneOf(chosen);
  const stated = facts(chosen).flat();
  const code = h("div.lines", { tabindex: 0, role: "region", "aria-label": "Source" },
    lines.map(([row, text]) => {
      const isChosen = row === chosen.row;
      const line = h(`div.line.${isChosen ? tone : ""}`,
        { "aria-current": isChosen && "true" }, h("span.number", row), h("code", highlight(text)));
      return [line, isChosen && stated.length > 0 && h(`div.values.${tone}`, stated)];
    }));
  show(pane, h("div.file", { title: chosen.file }, h("bdi", `${chosen.file}:${chosen.row}`)), code);
  requestAnimationFrame(() => {
    code.scrollTop = code.querySelector("[aria-current]").offsetTop - code.clientHeight / 2 + 30;
  });
}
