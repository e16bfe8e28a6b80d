// Small pieces that several views share. Instants are microseconds since the epoch, or ISO text.
import { h } from "./dom.js";
import { address, changed, here } from "./router.js";
import { connection, now } from "./server.js";

/** @import { Child, Children } from "./dom.js" */
/** @import { Greeting, Look } from "./server.js" */
/** @import { Result } from "./types.js" */

/** The server's tables of states. Nothing that uses them is drawn before the first pulse. */
export const words = () => /** @type {Greeting} */ (connection.pulse).words;

/** @param {string} text */
export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, {}, text);
/** @param {Look} look */
export const lookTag = ({ label, tone }) => tag(label, tone);
/** @param {string} state A task's. */
export const stateTag = (state) => lookTag(words().tasks[state]);
/** @param {Child} text */
export const calm = (text) => h("p.calm", {}, text);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} name */
export function agentLink(name) {
  if (name === "*") return "everyone";
  return name.endsWith("*") ? name : h("a.agent", { href: address("agent", name) }, name);
}

/** @param {string[]} names */
export const agentLinks = (names) => names.map((name, place) => [place > 0 && ", ", agentLink(name)]);

/**
 * @param {string} title
 * @param {Children} children
 */
export const section = (title, ...children) => h("section", { key: title, "aria-label": title }, h("h3", {}, title), children);

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  if (given.length === 0) return null;
  return h("dl.facts", {}, given.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));
}

/** @param {Result} result */
export function resultTags({ check, files, files_total, added, removed, merged }) {
  const size = files?.length ? `${counted(files_total ?? files.length, "file")}, +${added} −${removed}` : "No changes";
  return [lookTag(words().checks[check]), files && h("span.dim", {}, ` ${size} `), merged && tag(`merged into ${merged}`, "good")];
}

/** @param {{ cost?: number, tokens?: number, turns?: number }} spending */
export function spent({ cost, tokens, turns }) {
  return [cost && `$${cost.toFixed(2)}`, tokens && `${tokens.toLocaleString()} tokens`, turns && counted(turns, "turn")].filter(Boolean).join(" · ");
}

/**
 * Those of a task's facts that a row or an event holds, but for those that are drawn in their own way.
 * @param {Record<string, any>} shown
 * @returns {[string, Child][]}
 */
export function taskFacts(shown) {
  const held = Object.entries(words().facts).filter(([key]) => key in shown && !["result", "job", "cost", "tokens", "turns"].includes(key));
  return held.map(([key, label]) => [label, [shown[key]].flat().map((value) => [h("code", {}, String(value)), " "])]);
}

/**
 * Draw an answer, or say why there is none yet.
 * @template Result
 * @param {{ result?: Result, error?: string }} answer
 * @param {(result: Result) => Child} draw
 */
export function loaded({ result, error }, draw) {
  if (result !== undefined) return draw(result);
  return error ? h("p.notice.bad", {}, error) : h("p.calm.loading", {}, "Loading…");
}

/**
 * A view that fills the window.
 * @param {string} title
 * @param {Child} tools
 * @param {Children} children
 */
export function sheet(title, tools, ...children) {
  const { view, item, query } = here();
  return h("div.sheet", { key: view },
    h("div.bar", {}, h("h2", {}, title), h("div.tools", {}, tools)),
    h("div.scroll", { key: `${item} ${query.before}` }, h("div.content", {}, children)));
}

/**
 * Links that set one word of the query. The first is the default.
 * @param {string} name
 * @param {Record<string, string>} labels
 */
export function tabs(name, labels) {
  const chosen = here().query[name] ?? Object.keys(labels)[0];
  return h("div.tabs", {}, Object.entries(labels).map(([value, label]) =>
    h("a", { href: changed({ [name]: value }), "aria-current": value === chosen && "true" }, label)));
}

export const HOUR = 3600e6;

/** @param {number | string} time */
export function instant(time) {
  if (typeof time === "number") return time;
  const microseconds = /\.\d{3}(\d{3})/.exec(time)?.[1] ?? 0; // A `Date` drops them.
  return Date.parse(time) * 1000 + Number(microseconds);
}

/** @param {number} length In microseconds. */
export function span(length) {
  const seconds = Math.max(Math.floor(length / 1e6), 0);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (!minutes) return `${seconds}s`;
  if (!hours) return `${minutes}m`;
  if (hours < 24) return `${hours}h${String(minutes % 60).padStart(2, "0")}m`;
  const days = Math.floor(hours / 24);
  return hours % 24 ? `${days}d${hours % 24}h` : `${days}d`;
}

/** @param {number | string} time */
export const age = (time) => span(now() - instant(time));

const THIS_YEAR = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const ANY_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number | string} time */
export function dated(time) {
  const date = new Date(instant(time) / 1000);
  if (Number.isNaN(date.getTime())) return String(time); // Another program may have stored anything.
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR).format(date);
}

/** @param {number | string} time */
export const when = (time) => h("time.dim", {}, dated(time));
