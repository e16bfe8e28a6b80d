// Where the time went: a lane for each agent, which opens into the list of what it shows.
import { axis, track } from "../charts.js";
import { h } from "../dom.js";
import { agentLink, calm, filters, loaded, lookTag, project, sheet, tabs, words } from "../parts.js";
import { address, here } from "../router.js";
import { use } from "../server.js";
import { dated, span } from "../times.js";

/** @import { Period, Timeline } from "../types.js" */

const kinds = () => ({ ...words().askers, stall: { label: "stalled", tone: "stall" }, turn: { label: "turn", tone: "info" } });

/**
 * @param {Period} period
 * @param {number} now
 */
function detail(period, now) {
  // Nothing records the end of a stall, only the next event.
  const bound = period.kind === "stall" && period.end !== null ? "at most " : "";
  const length = bound + span((period.end ?? now) - period.start);
  return h("li", {},
    lookTag(kinds()[period.kind]),
    h("strong", {}, period.end === null ? `${length} so far` : length),
    h("span.dim", {}, `from ${dated(period.start)}`, period.on && [" on ", agentLink(period.on)]),
    period.id ? h("a", { href: address("thread", period.id) }, period.subject) : period.subject);
}

/** @param {Timeline} found */
function lanes({ periods, start, now, waited }) {
  if (!periods.length) return calm("Nobody waited, stalled or took a turn in this time.");
  /** @type {Map<string, Period[]>} */
  const byAgent = new Map(periods.map((period) => [period.agent, []]));
  for (const period of periods) byAgent.get(period.agent)?.push(period);
  // By name, since the totals overtake each other while the person looks.
  const rows = [...byAgent].sort(([a], [b]) => a.localeCompare(b)).map(([agent, own]) => ({ agent, own, lost: (waited[agent] ?? 0) * 1e6 }));
  const total = rows.reduce((sum, row) => sum + row.lost, 0);
  return [
    h("p.tags", {}, h("strong", {}, `${span(total)} halted on questions since ${dated(start)}`), Object.values(kinds()).map(lookTag)),
    rows.map(({ agent, own, lost }) => h("details.lane", { key: agent },
      h("summary", {}, h("span.name", {}, agent), track(own, start, now, (period) => kinds()[period.kind].tone), h("strong", {}, span(lost))),
      h("ul", {}, own.toReversed().map((period) => detail(period, now))))),
    h("div.scale", { key: "axis" }, axis(start, now)),
  ];
}

export function timeline() {
  const { since, agent } = here().query;
  return sheet("Timeline", [tabs("since", { "": "Fit", "4h": "4 hours", "1d": "Day", "7d": "Week" }), filters()],
    loaded(use("timeline", { since, agent, project: project() }), lanes));
}
