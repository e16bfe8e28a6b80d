// Periods of time, drawn to scale.
import { h } from "./dom.js";
import { dated } from "./times.js";

/** @import { Period } from "./types.js" */

/**
 * @param {Period[]} periods
 * @param {number} start
 * @param {number} now
 * @param {(period: Period) => string} tone
 */
export function track(periods, start, now, tone) {
  /** @param {number} length */
  const share = (length) => `${(100 * length) / (now - start)}%`;
  return h("span.track", { "aria-hidden": "true" }, periods.map((period) => {
    const end = period.end ?? now;
    return h(`span.period.${tone(period)}`, { style: { right: share(now - end), width: share(end - Math.max(period.start, start)) } });
  }));
}

/**
 * @param {number} start
 * @param {number} now
 */
export function axis(start, now) {
  return h("span.axis", {}, h("span", {}, dated(start)), h("span", {}, dated((start + now) / 2)), h("span", {}, "now"));
}
