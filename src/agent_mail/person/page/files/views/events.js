// Events, in words.
import { h } from "../dom.js";
import { agentLink, calm, loaded, pager, stateTag, tag, taskFacts } from "../parts.js";
import { address, here } from "../router.js";
import { use } from "../server.js";
import { steady } from "../steady.js";
import { instant, span, when } from "../times.js";

/** @import { Event } from "../types.js" */

/** The words before and after what an event is about. Any other kind goes by its name. @type {Record<string, string[]>} */
const WORDS = {
  escalated: ["passed", "up"],
  resolved: ["closed"],
  retracted: ["took", "back"],
  reopened: ["sent", "back"],
  reported: ["reported on"],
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
  const figures = [seconds !== undefined && span(seconds * 1e6), outcome, ...causes, tokens && `${tokens.toLocaleString()} tokens`,
    cost && `$${cost.toFixed(2)}`, ...denied.map((tool) => `denied: ${tool}`)];
  return h("span.dim", {}, figures.filter(Boolean).join(" · "));
}

/** @param {Event} event */
export function eventLine(event) {
  const { at, kind, agent, about, subject, note, state, via } = event;
  const [verb, particle] = WORDS[kind] ?? [kind];
  const what = about && subject ? h("a", { href: address("thread", about) }, subject) : subject;
  return h("div.event", {},
    h("p", {}, h("strong", {}, agentLink(agent)), via && ` (in fact ${via})`, ` ${verb} `, what, particle && ` ${particle}`, target(event), " ",
      event.over && tag("over", "good"), kind === "turn" && turnFigures(event), kind === "reported" && state && stateTag(state),
      taskFacts(event).map(([label, value]) => h("span.dim", {}, ` ${label}: `, value)), note && h("q", {}, note)),
    when(at));
}

/** @param {{ agent?: string, project?: string }} wanted */
export function eventList(wanted) {
  const before = Number(here().query.before) || undefined;
  return loaded(use("log", { ...wanted, before, limit: 50 }), (found) => {
    if (!found.events.length) return calm("Nothing has happened.");
    const list = steady({ name: "events", scope: [wanted, before], rows: found.events, key: (event) => event.at, draw: eventLine });
    const older = found.more ? instant(found.events[found.events.length - 1].at) : undefined;
    return [list, pager(older, "This is the first event.")];
  });
}
