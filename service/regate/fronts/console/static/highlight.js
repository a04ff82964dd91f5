// Colours a line of Rego or of JSON. It only splits the text, so all of it stays text.

import { h } from "./dom.js";

const KEYWORDS = "package|import|as|default|else|if|contains|some|every|in|not|with";
const TOKEN = new RegExp([
  /(?<comment>#.*)/.source,
  /(?<masked>"[^"\\]{0,40}\[masked(?::\d+)?\][^"\\]{0,400}")/.source,
  /(?<key>"(?:[^"\\]|\\.)*"(?=:))/.source,
  /(?<string>"(?:[^"\\]|\\.)*"?|`[^`]*`?)/.source,
  `(?<![.\\w])(?<keyword>${KEYWORDS})(?![\\w(])`,
  /(?<![.\w])(?<literal>true|false|null|\d[\d.]*)\b/.source,
].join("|"), "g");
const LONGEST = 2000;

export function highlight(line) {
  if (line.length > LONGEST) return [line];
  const pieces = [];
  let end = 0;
  for (const found of line.matchAll(TOKEN)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name] !== undefined);
    pieces.push(line.slice(end, found.index), h(`span.${kind}`, found[0]));
    end = found.index + found[0].length;
  }
  return [...pieces, line.slice(end)];
}

/** A whole document. A very long one is left plain. */
export function json(text) {
  const lines = text.split("\n");
  const content = lines.length > LONGEST ? text : lines.map((line) => [highlight(line), "\n"]);
  return h("pre.document", { tabindex: 0 }, content);
}
