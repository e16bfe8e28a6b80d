// Lists: their filters, the way to their rest, and rows that keep their places under the pointer.
import { h } from "./dom.js";
import { changed, go, here } from "./router.js";
import { connection, redraw, use } from "./server.js";

/** @import { Child } from "./dom.js" */
/** @import { AgentRow } from "./types.js" */

/** The list that the pointer is in, with the rows that it last drew. */
let held = "";
/** @type {Map<string, { scope: string, rows: Map<string, any> }>} */
const lastDrawn = new Map();

/** @param {EventTarget | null} target */
function pointAt(target) {
  const list = target instanceof Element ? target.closest("[data-steady]") : null;
  const name = list?.getAttribute("data-steady") ?? "";
  if (name === held) return;
  held = name;
  // A finger leaves just before its tap arrives, so the rows wait a moment longer.
  if (!name) setTimeout(redraw, 300);
}

document.addEventListener("pointerover", (event) => pointAt(event.target));
document.addEventListener("pointerout", (event) => pointAt(event.relatedTarget));

/**
 * @template Row
 * @param {object} list
 * @param {string} list.name
 * @param {unknown} [list.scope] What the person asked to see. When that changes, so may the rows.
 * @param {Row[]} list.rows
 * @param {(row: Row) => string} list.key
 * @param {(row: Row) => boolean} [list.counts] Whether a new row is worth a mention.
 * @param {(row: Row, isGone: boolean) => Child} list.draw
 */
export function steady({ name, scope, rows, key, counts = () => true, draw }) {
  const fresh = new Map(rows.map((row) => [key(row), row]));
  const before = lastDrawn.get(name);
  const asked = JSON.stringify(scope ?? "");
  const isHeld = held === name && before?.scope === asked && before.rows.size > 0;
  const shown = isHeld ? new Map([...before.rows].map(([id, row]) => [id, fresh.get(id) ?? row])) : fresh;
  lastDrawn.set(name, { scope: asked, rows: shown });
  const waiting = rows.filter((row) => !shown.has(key(row)) && counts(row)).length;
  const release = () => {
    lastDrawn.delete(name);
    redraw();
  };
  const items = [...shown].map(([id, row]) => h(`li.${fresh.has(id) ? "" : "gone"}`, { key: id }, draw(row, !fresh.has(id))));
  return h("div.steady", { key: name, "data-steady": name },
    h("ul.rows", { key: "rows" }, items),
    waiting > 0 && h("button.waiting.main", { key: "waiting", onclick: release }, `Show ${waiting} new`));
}

/** The project that the address or `--project` asks for. */
export const project = () => here().query.project ?? connection.pulse?.project ?? undefined;

/** What needs the person, and what else is wrong. */
export const overview = () => use("inbox", { project: connection.pulse?.project, limit: limit(100, "needs") });

export const team = () => use("snapshot", { project: connection.pulse?.project }).result?.agents ?? [];

/** @param {AgentRow[]} agents */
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
 * @param {number} left
 * @param {string} end What to say on the last page.
 */
export function pager(before, left, end) {
  return h("p.pager", { key: "pager" },
    here().query.before && h("a", { href: changed({}) }, "Newest"),
    before ? h("a", { href: changed({ before }) }, `Older (${left.toLocaleString()} left)`) : h("span.dim", {}, end));
}
