// What has happened: the digest of a stretch of time, and every event in words.
import { h } from "../dom.js";
import { recall, remember } from "../forms.js";
import { filters, limit, more, pager, project, steady } from "../lists.js";
import { inline } from "../markdown.js";
import { agentLink, calm, dated, HOUR, instant, loaded, resultTags, section, sheet, span, spent, stateTag, tabs, tag, taskFacts, when } from "../parts.js";
import { address, here } from "../router.js";
import { connection, now, use } from "../server.js";

/** @import { Digest, Event } from "../types.js" */

/** The words before and after what an event is about. Any other kind goes by its name. @type {Record<string, string[]>} */
const WORDS = {
  escalated: ["passed", "up"],
  resolved: ["closed"],
  retracted: ["took", "back"],
  reopened: ["sent", "back"],
  reported: ["reported on"],
  refused: ["had its work on", "refused"],
  stalled: ["stalled on"],
  reminded: ["was reminded of"],
  started: ["started a conversation"],
  ended: ["ended its conversation"],
  failed: ["had a request fail"],
  interrupted: ["was interrupted"],
  turn: ["took a turn"],
  prompted: ["stopped at a prompt"],
};

/** @param {Event} event */
function target({ kind, to }) {
  if (!to) return null;
  if (["assigned", "moved"].includes(kind)) return [" to ", agentLink(to)];
  return ["paused", "resumed"].includes(kind) && agentLink(to);
}

/** @param {Event} event */
function turnFigures({ seconds, outcome, failure, status, signal, tokens, cost, denied = [] }) {
  const causes = [failure !== "error" && failure?.replace("_", " "), status && `status ${status}`, signal && `signal ${signal}`];
  const figures = [seconds !== undefined && span(seconds * 1e6), outcome, ...causes, spent({ tokens }),
    spent({ cost }), ...denied.map((tool) => `denied: ${tool}`)];
  return h("span.dim", {}, figures.filter(Boolean).join(" · "));
}

/** @param {Event} event */
export function eventLine(event) {
  const { at, kind, agent, about, subject, note, state, via } = event;
  const [verb, particle] = WORDS[kind] ?? [kind];
  const used = kind !== "turn" && spent(event);
  const what = about && subject ? h("a", { href: address("thread", about) }, subject) : subject;
  return h("div.event", {},
    h("p", {}, h("strong", {}, agentLink(agent)), via && ` (in fact ${via})`, ` ${verb} `, what, particle && ` ${particle}`, target(event), " ",
      event.over && tag("over", "good"), kind === "turn" && turnFigures(event), kind === "reported" && state && stateTag(state),
      event.result && [" ", resultTags(event.result)], used && h("span.dim", {}, ` · ${used}`),
      taskFacts(event).map(([label, value]) => h("span.dim", {}, ` ${label}: `, value)), note && h("q", {}, inline(note, false))),
    when(at));
}

/** @param {{ agent?: string, project?: string }} wanted */
export function eventList(wanted) {
  const before = Number(here().query.before) || undefined;
  return loaded(use("event_page", { ...wanted, before }), ({ events, left }) => {
    const last = events.at(-1);
    if (!last) return calm("Nothing has happened.");
    const list = steady({ name: "events", scope: [wanted, before], rows: events, key: (event) => event.at, draw: eventLine });
    return [list, pager(left > 0 ? instant(last.at) : undefined, left, "This is the first event.")];
  });
}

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
function figures({ finished_total, decided_total, stalled_total, waited_seconds, spent: total }) {
  const pairs = [
    [String(finished_total), "finished"],
    [String(decided_total), "decided"],
    [String(stalled_total), "stalled"],
    [span(waited_seconds * 1e6), "halted"],
  ];
  const turns = total?.turns === 1 ? "turn" : "turns";
  if (total) pairs.push([String(total.turns), total.failed ? `${turns}, ${total.failed} failed` : turns]);
  if (total?.tokens) pairs.push([total.tokens.toLocaleString(undefined, { notation: "compact" }), "tokens"]);
  if (total?.cost) pairs.push([spent({ cost: total.cost }), "spent"]);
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
function digest(wanted) {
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
    h("h2", {}, "What has happened since ", h("span.dim", {}, dated(since))),
    digest({ since: new Date(since / 1000).toISOString(), project: project() }),
    h("a", { href: address("history") }, "Every event"));
}

export function history() {
  const { agent, since = "12h", before } = here().query;
  const wanted = { agent, project: project() };
  return sheet("History", [tabs("since", { "12h": "12 hours", "1d": "Day", "7d": "Week" }), filters()],
    !before && digest({ ...wanted, since }),
    section("Every event", eventList(wanted)));
}
