// Where the time went: a lane for each agent, which opens into the list of what it shows.
import { h } from "../dom.js";
import { named } from "../forms.js";
import { filters, project } from "../lists.js";
import { agentLink, calm, dated, loaded, sheet, span, tabs, words } from "../parts.js";
import { address, here } from "../router.js";
import { use } from "../server.js";

/** @import { Period, Timeline } from "../types.js" */

/** The agents whose lanes are open. Back finds them so. @type {Set<string>} */
const opened = new Set();

/** @param {string} kind */
const legend = (kind) => h("span.legend", {}, h(`span.period.is-${kind}`, {}), words().periods[kind]);

/**
 * @param {Period} period
 * @param {number} now
 */
function detail(period, now) {
  const lasted = (period.end ?? now) - period.start;
  const bound = period.is_rough ? "at most " : "";
  const length = lasted < 1e6 ? "under a second" : bound + span(lasted);
  return h("li", {},
    legend(period.kind),
    h("strong", {}, period.end === null ? `${length} so far` : length),
    h("span.dim", {}, `from ${dated(period.start)}`, period.on && [" on ", agentLink(period.on)]),
    period.id ? h("a", { href: address("thread", period.id) }, period.subject) : period.subject);
}

/**
 * @param {string} agent
 * @param {Timeline} found
 */
function lane(agent, { periods, start, now, waited }) {
  const own = periods.filter((period) => period.agent === agent);
  /** @param {Period} period */
  const length = (period) => (period.end ?? now) - Math.max(period.start, start);
  /** @param {number} time */
  const share = (time) => `${(100 * time) / (now - start)}%`;
  // The shortest are drawn last, so that none is hidden.
  const bars = own.toSorted((a, b) => length(b) - length(a)).map((period) =>
    h(`span.period.is-${period.kind}`, { style: { right: `min(${share(now - (period.end ?? now))}, 100% - 4px)`, width: share(length(period)) } }));
  /** @param {{ target: HTMLDetailsElement }} event */
  const ontoggle = ({ target }) => (target.open ? opened.add(agent) : opened.delete(agent));
  return h("details.lane", { key: agent, open: opened.has(agent), ontoggle },
    h("summary", {}, h("span.name", {}, named([agent])), h("span.track", { "aria-hidden": "true" }, bars), h("strong", {}, waited[agent] > 0 && span(waited[agent] * 1e6))),
    h("ul", {}, own.toReversed().map((period) => detail(period, now))));
}

/** @param {Timeline} found */
function lanes(found) {
  const { periods, start, now, waited } = found;
  if (!periods.length) return calm("Nobody waited, stalled or took a turn in this time.");
  // By name, since the totals overtake each other while the person looks.
  const agents = [...new Set(periods.map((period) => period.agent))].sort();
  const total = Object.values(waited).reduce((sum, seconds) => sum + seconds, 0);
  return [
    h("strong", {}, `${span(total * 1e6)} halted on questions since ${dated(start)}`),
    h("p.legends", {}, Object.keys(words().periods).map(legend)),
    agents.map((agent) => lane(agent, found)),
    h("div.scale", { key: "axis" }, h("span.axis", {}, [dated(start), dated((start + now) / 2), "now"].map((time) => h("span", {}, time)))),
  ];
}

export function timeline() {
  const { since, agent } = here().query;
  return sheet("Timeline", [tabs("since", { "": "Fit", "4h": "4 hours", "1d": "Day", "7d": "Week" }), filters()],
    loaded(use("timeline", { since, agent, project: project() }), lanes));
}
