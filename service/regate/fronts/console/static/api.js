// Calls to the server. A token lasts as long as the tab, and is never put in a URL or a cookie.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

export const get = (name, parameters = {}) => call(`${name}?${new URLSearchParams(parameters)}`);

export const post = (name, body) =>
  call(name, { method: "POST", body: JSON.stringify(body) }, { "Content-Type": "application/json" });

async function call(target, options = {}, headers = {}) {
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const response = await fetch(`console/api/${target}`, { ...options, headers });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Refusal(response.status, answer?.message ?? `the server answered ${response.status}`);
}

/** Shows `load`'s answer now, and again whenever it changes, until the page is left. */
export async function follow(signal, seconds, load, render) {
  let shown = null;
  const refresh = async () => {
    const answer = await load();
    const text = JSON.stringify(answer);
    if (!signal.aborted && text !== shown) render(answer);
    shown = text;
  };
  await refresh();
  const repeat = async () => {
    if (signal.aborted) return;
    // The banner, which polls too, says when the server cannot be reached.
    if (!document.hidden) await refresh().catch(() => {});
    setTimeout(repeat, seconds * 1000);
  };
  setTimeout(repeat, seconds * 1000);
}
