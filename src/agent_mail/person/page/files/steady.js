// Lists that hold still under the pointer. Their rows keep their places until it leaves, and new ones wait.
import { h } from "./dom.js";
import { redraw } from "./server.js";

/** @import { Child } from "./dom.js" */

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
