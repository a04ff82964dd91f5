// Numbers and times, for a reader.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds === null) return "–";
  const [factor, unit] = seconds < 0.9995e-3 ? [1e6, "µs"] : seconds < 1 ? [1e3, "ms"] : [1, "s"];
  return `${Number((seconds * factor).toPrecision(seconds < 1e-4 ? 2 : 3))} ${unit}`;
}

export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

export const moment = (ms) =>
  new Date(ms).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** A bundle with no revision in its manifest goes by its digest, which is long. */
export const revision = (text) =>
  text.replace(/(?:sha256:)?([0-9a-f]{12})[0-9a-f]{28,}/g, "$1").replace(/,(?! )/g, ", ");
