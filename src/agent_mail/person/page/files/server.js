// Calls to the server, and the answers that the views are drawn from.

/** @import { Routes, Pulse } from "./types.js" */
/** @typedef {{ label: string, tone: string, is_open?: boolean }} Look */
/** @typedef {Record<"agents" | "tasks" | "checks" | "askers", Record<string, Look>> & Record<"periods" | "facts", Record<string, string>>} Words */
/** @typedef {Pulse & { person: string, project: string | null, start: string, words: Words }} Greeting What the server adds to a pulse. */
/** @typedef {{ route: keyof Routes, given: object, result?: any, error?: string, isLoading: boolean, isStale: boolean, loadedAt: number, cost: number }} Entry */

const PULSE_EVERY = 1500;
const LOST_AFTER = 4000;
// Time alone changes things too: a question climbs, and a task falls due.
const SOONEST_REFRESH = 5000;
const LATEST_REFRESH = 20000;
// Between those, a call rests this many times as long as it takes, so that an idle tab costs little.
const REST = 200;
const CALL_LIMIT = 60000;
const REPLACED = "Its server has stopped, and another program has its port. Close this tab, and start the page again.";

/** The server answered, and said no. After any other failure, the call may have gone through. */
export class Refusal extends Error {}

export const connection = {
  /** @type {Greeting | undefined} */
  pulse: undefined,
  /** Why the server is lost, if it is. */
  lost: "",
  /** The mailbox's clock minus this machine's, in microseconds. */
  skew: 0,
};

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Set<string>} */
let used = new Set();
/** @type {() => void} */
let render = () => {};

/** The mailbox's time, in microseconds. */
export const now = () => Date.now() * 1000 + connection.skew;
export const me = () => connection.pulse?.person ?? "";

/** The mailbox names an argument as a command or a program would give it. The page has fields. @type {Record<string, string>} */
const FIELDS = { to: "“To”", subject: "The subject", body: "The text", note: "The note", due: "“Due in”", choice: "choice", choices: "The choices" };

/** @param {unknown} error */
export function reason(error) {
  if (!(error instanceof Refusal)) return "The server does not answer.";
  return error.message.replace(/^(\w+)|--(\w+)/g, (written, name, flag) => FIELDS[name ?? flag] ?? written).replace(/ Put the content .*--ref\./, "");
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {object} given
 * @returns {Promise<Routes[Route]>}
 */
export async function call(route, given, limit = CALL_LIMIT) {
  // Another program may have the port by now, and must not be sent what the person writes.
  if (connection.lost && route !== "pulse") throw new Refusal(connection.lost);
  const response = await fetch(route, { method: "POST", body: JSON.stringify(given), signal: AbortSignal.timeout(limit) });
  if (response.status === 403) throw new Refusal(await response.text());
  const answer = await response.json();
  if (answer.error) throw new Refusal(answer.problems?.join(" ") ?? answer.error);
  return answer.result;
}

/** Draw the page, and forget the answers that it no longer uses. */
export function redraw() {
  used = new Set();
  render();
  for (const key of entries.keys()) {
    if (!used.has(key)) entries.delete(key);
  }
}

/** @param {Entry} entry */
async function load(entry) {
  entry.isLoading = true;
  entry.isStale = false;
  entry.loadedAt = performance.now();
  try {
    entry.result = await call(entry.route, entry.given);
    entry.error = undefined;
    entry.cost = Math.min(entry.cost, performance.now() - entry.loadedAt);
  } catch (error) {
    entry.error = reason(error);
  }
  entry.isLoading = false;
  redraw();
}

/**
 * The latest answer to a call, which is made if need be. With another `limit`, the old answer stays until the new one comes.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Record<string, unknown>} given
 * @returns {{ result?: Routes[Route], error?: string, isCurrent: boolean }}
 */
export function use(route, given) {
  const key = JSON.stringify([route, { ...given, limit: undefined }]);
  const entry = entries.get(key) ?? { route, given, isLoading: false, isStale: true, loadedAt: 0, cost: Infinity };
  entries.set(key, entry);
  used.add(key);
  if (JSON.stringify(entry.given) !== JSON.stringify(given)) Object.assign(entry, { given, isStale: true });
  if (entry.isStale && !entry.isLoading && !connection.lost) load(entry);
  return { result: entry.result, error: entry.error, isCurrent: !entry.isStale && !entry.isLoading };
}

/** @param {Entry} entry */
function isOld(entry) {
  const rest = entry.error ? 0 : Math.min(entry.cost * REST, LATEST_REFRESH);
  return performance.now() - entry.loadedAt >= Math.max(rest, SOONEST_REFRESH);
}

/**
 * Fetch again what is on show. A search reads all mail and a patch never changes, so they are repeated only if they failed.
 * @param {(entry: Entry) => boolean} isDue
 */
function renew(isDue) {
  const due = [...entries.values()].filter((entry) => {
    const isCostly = entry.route === "patch" || ("words" in entry.given && entry.given.words);
    return isDue(entry) && (!isCostly || entry.error);
  });
  for (const entry of due) entry.isStale = true;
  return due.length > 0;
}

/** @param {keyof Routes} route */
export function lookAgain(route) {
  for (const entry of entries.values()) entry.isStale ||= entry.route === route;
  redraw();
}

export function refresh() {
  renew(() => true);
  redraw();
}

/**
 * Keep the page current for as long as it is open.
 * @param {() => void} drawPage
 */
export async function follow(drawPage) {
  render = drawPage;
  for (;;) {
    try {
      const pulse = /** @type {Greeting} */ (await call("pulse", {}, LOST_AFTER));
      if (connection.pulse && pulse.start !== connection.pulse.start) throw new Refusal(REPLACED);
      const hasNews = connection.lost !== "" || pulse.version !== connection.pulse?.version;
      Object.assign(connection, { pulse, lost: "", skew: pulse.now - Date.now() * 1000 });
      if (hasNews) refresh();
      else if (renew(isOld)) redraw();
    } catch (error) {
      connection.lost = reason(error);
      // What was known before says nothing of the time since.
      for (const entry of entries.values()) entry.error = connection.lost;
      redraw();
    }
    await new Promise((wake) => setTimeout(wake, PULSE_EVERY));
  }
}
