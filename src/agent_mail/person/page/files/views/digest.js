// "Since you last looked": what was finished, decided, stuck and spent.
import { h } from "../dom.js";
import { recall, remember } from "../memory.js";
import { limit, loaded, more, project, section } from "../parts.js";
import { address } from "../router.js";
import { connection, now, use } from "../server.js";
import { dated, HOUR, span } from "../times.js";
import { eventLine } from "./events.js";

/** @import { Digest, Event } from "../types.js" */

// After this long without a click or a key, the person has been away. A tab that lay open all night was not looked at.
const AWAY = HOUR / 2;

/** Note that the person is here. If they have been away, the digest now starts from when they left. */
export function noteLook() {
  if (!connection.pulse) return;
  remember("left", String(lastLook()));
  remember("seen", String(Math.floor(now())));
}

function lastLook() {
  const seen = Number(recall("seen"));
  if (seen && now() - seen >= AWAY) return seen;
  return Number(recall("left")) || Math.floor(now() / HOUR - 12) * HOUR;
}

/** @param {Digest} found */
function figures({ finished_total, decided_total, stalled_total, waited_seconds, spent }) {
  const pairs = [
    [String(finished_total), "finished"],
    [String(decided_total), "decided"],
    [String(stalled_total), "stalled"],
    [span(waited_seconds * 1e6), "halted"],
  ];
  const turns = spent?.turns === 1 ? "turn" : "turns";
  if (spent) pairs.push([String(spent.turns), spent.failed ? `${turns}, ${spent.failed} failed` : turns]);
  if (spent?.tokens) pairs.push([spent.tokens.toLocaleString(), "tokens"]);
  if (spent?.cost) pairs.push([`$${spent.cost.toFixed(2)}`, "spent"]);
  return h("div.figures", {}, pairs.map(([figure, words]) => h("div", {}, h("strong", {}, figure), h("span.dim", {}, words))));
}

/**
 * @param {string} title
 * @param {Event[]} events
 * @param {number} total
 */
function part(title, events, total) {
  return total > 0 && section(title, h("ul.rows", {}, events.map((event) => h("li", { key: event.at }, eventLine(event)))), more(events.length, total, "rows"));
}

/** @param {{ since: string, agent?: string, project?: string }} wanted */
export function digest(wanted) {
  return loaded(use("log", { ...wanted, digest: true, limit: limit(5, "rows") }), ({ digest: found }) => found && [
    figures(found),
    part("Finished", found.finished, found.finished_total),
    part("Decided", found.decided, found.decided_total),
    part("Stalled", found.stalled, found.stalled_total),
    part("Restarted or moved", found.restarted, found.restarted_total),
    part("Each agent's last failed turn", found.spent?.last_failures ?? [], found.spent?.last_failures_total ?? found.spent?.last_failures?.length ?? 0),
    found.spent?.denied && section("Denied to turns", h("ul.rows", {}, found.spent.denied.map((tool) => h("li", { key: tool }, tool))),
      more(found.spent.denied.length, found.spent.denied_total ?? 0, "rows")),
  ]);
}

export function sinceLastLook() {
  const since = lastLook();
  return h("div.content", {},
    h("h2", {}, "Since you last looked ", h("span.dim", {}, dated(since))),
    digest({ since: new Date(since / 1000).toISOString(), project: project() }),
    h("a", { href: address("history") }, "Every event"));
}
