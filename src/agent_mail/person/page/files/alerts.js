// Desktop notifications for what newly needs the person.
import { h, visible } from "./dom.js";
import { recall, remember } from "./memory.js";
import { address, go } from "./router.js";
import { redraw } from "./server.js";

/** @import { Need } from "./types.js" */

/**
 * How much unread mail each row had at the last look. What is there when the page loads is no news.
 * @type {Map<string, number> | undefined}
 */
let known;

const isPossible = () => "Notification" in window && isSecureContext;
const isOn = () => isPossible() && Notification.permission === "granted" && recall("notify") === "on";

/** @param {Need} need */
const identity = (need) => `${need.kind} ${need.id}`;

/** @param {Need[]} needs */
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
