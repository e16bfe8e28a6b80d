// "Needs you": the list, worst first, beside what is open, and its desktop notifications. A row only opens; every act is in the pane.
import { h, visible } from "../dom.js";
import { recall, remember } from "../forms.js";
import { limit, more, overview, steady } from "../lists.js";
import { age, calm, loaded, lookTag, tag } from "../parts.js";
import { address, go, here } from "../router.js";
import { redraw } from "../server.js";
import { sinceLastLook } from "./history.js";
import { agent } from "./team.js";
import { noteOpening, thread } from "./thread.js";

/** @import { Overview, NeedRow } from "../types.js" */
/** @typedef {{ key: string, need?: NeedRow, heading?: string, note?: import("../dom.js").Child }} ListItem */

/**
 * @param {NeedRow} need
 * @param {boolean} isGone
 */
function row(need, isGone) {
  const { item, query } = here();
  const isOpen = need.id === item;
  const href = address("inbox", need.id, { needs: query.needs });
  return h(`a.row.need.${need.unread ? "unread" : ""}`, { href, "aria-current": isOpen && "true", onclick: isOpen ? noteOpening : null },
    h("span.line", {}, isGone ? tag("dealt with") : lookTag(need), h("span.who", {}, need.agent), h("span.dim.end", {}, age(need.since))),
    h("span.subject", {}, need.subject));
}

/**
 * @param {string} name
 * @param {string} heading
 * @param {NeedRow[]} needs
 * @param {number} total
 * @returns {ListItem[]}
 */
function group(name, heading, needs, total) {
  if (!total) return [];
  /** @type {ListItem[]} */
  const lines = needs.map((need) => ({ key: `${name} ${need.key}`, need }));
  if (heading) lines.unshift({ key: name, heading });
  if (total > needs.length) lines.push({ key: `${name} more`, note: more(needs.length, total, "needs") });
  return lines;
}

/** @param {Overview} found */
function list(found) {
  /** @type {ListItem[]} */
  const lines = [
    ...group("needs", "", found.needs, found.needs_total),
    ...group("troubles", "In trouble, but not yet yours", found.troubles, found.troubles_total),
    ...group("answered", "Answered, and now with the agent", found.answered, found.answered_total),
    ...found.warnings.map((warning) => ({ key: warning, note: h("p.notice.warn", {}, warning) })),
  ];
  if (!found.needs_total) lines.unshift({ key: "nothing", note: calm("Nothing needs you.") });
  return steady({
    name: "inbox",
    scope: found.needs.length > 100 && limit(100, "needs"),
    rows: lines,
    key: (line) => line.key,
    counts: (line) => line.key.startsWith("needs "),
    draw(line, isGone) {
      if (line.need) return row(line.need, isGone);
      return line.heading ? h("h3", {}, line.heading) : line.note;
    },
  });
}

function welcome() {
  return h("div.content", {},
    h("h2", {}, "No mail yet"),
    h("p", {}, "Run ", h("code", {}, "agent-mail setup"), " in your repository, and start your agents. Each gets a name and appears here."),
    h("p", {}, "Or try it by hand: ", h("code", {}, "agent-mail send --from web:api --to human:operator --subject 'Ship it?' --blocks halted")));
}

/** @param {string} item */
function pane(item) {
  const found = overview().result;
  if (item) return item.includes(":") ? agent(item) : thread(item);
  return h("div.scroll", { key: "home" }, found?.is_empty ? welcome() : found && sinceLastLook());
}

/** @param {string} item */
export function inbox(item) {
  return h(`div.split.${item ? "opened" : ""}`, { key: "inbox" },
    h("section.list", { "aria-label": "Needs you" }, h("div.bar", {}, h("h2", {}, "Needs you")), h("div.scroll", {}, loaded(overview(), list))),
    h("div.pane", {}, pane(item)));
}

/**
 * How much unread mail each row had at the last look. What is there when the page loads is no news.
 * @type {Map<string, number> | undefined}
 */
let known;

const isPossible = () => "Notification" in window && isSecureContext;
const isOn = () => isPossible() && Notification.permission === "granted" && recall("notify") === "on";

/** @param {NeedRow} need */
const identity = (need) => `${need.kind} ${need.key}`;

/** @param {NeedRow[]} needs */
export function announce(needs) {
  const news = needs.filter((need) => known && need.unread > (known.get(identity(need)) ?? -1));
  known = new Map(needs.map((need) => [identity(need), need.unread]));
  if (!news.length || !isOn()) return;
  const [worst] = news;
  const others = news.length > 1 ? `\nAnd ${news.length - 1} more.` : "";
  try {
    const shown = new Notification(`${worst.agent}: ${worst.label}`, { body: visible(worst.subject) + others, tag: identity(worst) });
    shown.onclick = () => {
      focus();
      go(address("inbox", worst.id));
    };
  } catch {
    remember("notify", ""); // Browsers on Android grant the permission, and then refuse.
  }
}

export function notifySwitch() {
  if (!isPossible()) return null;
  const onchange = async () => {
    const turnsOn = !isOn() && (await Notification.requestPermission()) === "granted";
    remember("notify", turnsOn ? "on" : "");
    redraw();
  };
  const isBlocked = Notification.permission === "denied";
  return h("label.switch", {}, h("input", { type: "checkbox", checked: isOn(), disabled: isBlocked, onchange }),
    isBlocked ? "The browser blocks notifications" : "Desktop notifications");
}
