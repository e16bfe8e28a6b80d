// Times and lengths as a person reads them. Instants are microseconds since the epoch, or ISO text.
import { h } from "./dom.js";
import { now } from "./server.js";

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
