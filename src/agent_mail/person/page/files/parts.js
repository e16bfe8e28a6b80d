// Small pieces that several views share.
import { h } from "./dom.js";
import { address, changed, go, here } from "./router.js";
import { connection, use } from "./server.js";

/** @import { Child, Children } from "./dom.js" */
/** @import { Agent, Look, Pulse } from "./types.js" */

/** The server's tables of states. Nothing that uses them is drawn before the first pulse. */
export const words = () => /** @type {Pulse} */ (connection.pulse).words;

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
  return h("dl.facts", {}, given.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * Those of a task's facts that a row or an event holds.
 * @param {Record<string, any>} shown
 * @returns {[string, Child][]}
 */
export function taskFacts(shown) {
  const held = Object.entries(words().facts).filter(([key]) => key in shown);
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
  return error ? h("p.notice.bad", {}, error) : calm("Loading…");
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

/** The project that the address or `--project` asks for. */
export const project = () => here().query.project ?? connection.pulse?.project ?? undefined;

/** @returns {Agent[]} */
export const team = () => use("snapshot", { project: connection.pulse?.project }).result?.agents ?? [];

/** @param {Agent[]} agents */
export function projectsOf(agents) {
  return [...new Set(agents.map((each) => each.agent.split(":")[0]))].filter((name) => name !== "human").sort();
}

/**
 * @param {string} name
 * @param {string} all
 * @param {string[]} values
 */
function filter(name, all, values) {
  const value = here().query[name] ?? "";
  /** @param {{ target: HTMLSelectElement }} event */
  const onchange = (event) => go(changed({ [name]: event.target.value }));
  const options = [...new Set(["", ...values, value])].map((each) => h("option", { key: each }, each || all));
  options[0].props.value = "";
  return h("select", { key: name, "aria-label": `Filter by ${name}`, value, onchange }, options);
}

export const projectFilter = () => !connection.pulse?.project && filter("project", "All projects", projectsOf(team()));

export function filters() {
  const names = team().map((each) => each.agent).sort();
  return [projectFilter(), filter("agent", "All agents", names.filter((name) => !project() || name.startsWith(`${project()}:`)))];
}

/**
 * How many rows the address asks for.
 * @param {number} usual
 */
export const limit = (usual, name = "limit") => Math.max(Math.floor(Number(here().query[name])) || 0, usual);

/**
 * The way to the rest of a list that grows.
 * @param {number} shown
 * @param {number} total
 */
export function more(shown, total, name = "limit") {
  return total > shown && h("a.more", { key: "more", href: changed({ [name]: shown * 2 }) }, `Show more (${total - shown} left)`);
}

/**
 * The way to the rest of a list that pages.
 * @param {number | undefined} before
 * @param {string} end What to say on the last page.
 */
export function pager(before, end) {
  return h("p.pager", { key: "pager" },
    here().query.before && h("a", { href: changed({}) }, "Newest"),
    before ? h("a", { href: changed({ before }) }, "Older") : h("span.dim", {}, end));
}

/** @param {string} id */
export function nameList(id) {
  const agents = team();
  const names = [...projectsOf(agents).map((name) => `${name}:*`), ...agents.map((each) => each.agent).sort()];
  return h("datalist", { id, key: id }, names.map((name) => h("option", { key: name }, name)));
}
