// Charts of the traffic's steps. The lines are SVG that stretches, and the labels are HTML.

import { h, show, svg } from "./dom.js";
import { clock } from "./format.js";

const WIDTH = 600, HEIGHT = 100, LEAST_SPAN = 60e3;

/** Each of `series` has a `name`, a `tone`, and `of`, which gives a step's value or null. */
export function chart(title, steps, series, format, least) {
  const end = steps.at(-1).end;
  const start = Math.min(steps[0].end, end - LEAST_SPAN);
  const top = roundUp(Math.max(least, ...series.flatMap((each) => steps.map(each.of))));
  const x = (step) => ((step.end - start) / (end - start)) * WIDTH;
  const y = (value) => HEIGHT - (value / top) * HEIGHT;

  const shapes = series.map(({ of, tone }, index) => svg(`g.${tone}`, runs(steps, of).map((run) => {
    const line = `M${run.map((step) => `${x(step)} ${y(of(step))}`).join("L")}h0.01`;
    const area = `${line}V${HEIGHT}H${x(run[0])}Z`;
    return [index === 0 && svg("path.area", { d: area }), svg(`path.curve.${run.length > 1 ? "" : "dot"}`, { d: line })];
  })));
  const cursor = svg("line.cursor", { y2: HEIGHT, visibility: "hidden" });
  const legend = h("div.legend");
  const read = (step, isPointed) => {
    show(legend, series.map(({ name, tone, of }) =>
      h(`span.${tone}`, name, h("b", of(step) === null ? "–" : format(of(step))))),
    isPointed && h("time", clock(step.end)));
    cursor.setAttribute("visibility", isPointed ? "visible" : "hidden");
    cursor.setAttribute("transform", `translate(${x(step)})`);
  };
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const at = ((event.clientX - box.left) / box.width) * WIDTH;
    read(steps.reduce((a, b) => (Math.abs(x(a) - at) < Math.abs(x(b) - at) ? a : b)), true);
  };
  read(steps.at(-1), false);

  return h("section.card.chart", h("header", h("h2", title)), legend,
    h("div.plot",
      h("div.scale", [top, top / 2, 0].map((value) => h("span", value ? format(value) : "0"))),
      svg("svg", {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img",
        "aria-label": `${title}, from ${clock(start)} to ${clock(end)}`,
        onpointermove: point, onpointerleave: () => read(steps.at(-1), false),
      }, [0, 0.5, 1].map((at) => svg("line.grid", { x2: WIDTH, y1: at * HEIGHT, y2: at * HEIGHT })),
      shapes, cursor),
      h("div.times", h("span", clock(start)), h("span", clock(end)))));
}

/** A line breaks where there is no value. */
function runs(steps, of) {
  const found = [[]];
  for (const step of steps) {
    if (of(step) === null) found.push([]);
    else found.at(-1).push(step);
  }
  return found.filter((run) => run.length);
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * unit >= value * 0.9999);
}
