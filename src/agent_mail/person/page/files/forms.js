// What the browser keeps for the person, fields whose text is kept as a draft, and acts that are sent once however often they are pressed.
import { h } from "./dom.js";
import { call, me, reason, redraw, refresh, Refusal } from "./server.js";

/** @import { Receipt, Routes } from "./types.js" */

/** Values that the browser refused to store. They last until the tab closes. @type {Map<string, string>} */
const unsaved = new Map();

/** @param {string} name */
export function recall(name) {
  const key = `${me()} ${name}`;
  try {
    return unsaved.get(key) ?? localStorage.getItem(key) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {string} name
 * @param {string} value An empty one forgets it.
 */
export function remember(name, value) {
  const key = `${me()} ${name}`;
  try {
    if (value) localStorage.setItem(key, value);
    else localStorage.removeItem(key);
    unsaved.delete(key);
  } catch {
    unsaved.set(key, value);
  }
}

/** The last word on each form. @type {Map<string, { tone: string, text: string, id?: string, isUnsure?: boolean }>} */
const outcomes = new Map();
/** @type {Set<string>} */
const underWay = new Set();

/**
 * @param {string} form
 * @param {string} name
 */
export const draft = (form, name) => recall(`draft ${form} ${name}`);

/**
 * @param {string} form
 * @param {string} name
 * @param {string} value
 */
export const setDraft = (form, name, value) => remember(`draft ${form} ${name}`, value);

/**
 * An `input`, `select` or `textarea` that shows a draft and writes to it.
 * @param {string} tag
 * @param {string} form
 * @param {string} name
 * @param {Record<string, unknown>} props
 * @param {import("./dom.js").Children} children
 */
export function field(tag, form, name, props, ...children) {
  /** @param {{ target: HTMLInputElement }} event */
  const oninput = (event) => {
    setDraft(form, name, event.target.value);
    redraw();
  };
  return h(tag, { key: name, name, value: draft(form, name), autocomplete: "off", oninput, ...props }, children);
}

/**
 * Only the main button and Ctrl+Enter send a form. Enter in a one-line field is too easy to press.
 * @param {string} selector
 * @param {string} name
 * @param {() => void} send
 * @param {import("./dom.js").Children} children
 */
export function form(selector, name, send, ...children) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  /** @param {KeyboardEvent & { currentTarget: HTMLFormElement }} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const wantsToSend = event.ctrlKey || event.metaKey;
    if (wantsToSend || event.target instanceof HTMLInputElement) event.preventDefault();
    const button = event.currentTarget.querySelector("button[type=submit]");
    if (wantsToSend && button instanceof HTMLButtonElement) button.click();
  };
  // Some acts need no text, so the second half of a double click would do them again.
  /** @param {MouseEvent} event */
  const onclick = (event) => event.detail < 2 || !(event.target instanceof HTMLButtonElement);
  return h(`form.${selector}`, { key: name, onsubmit, onkeydown, onclick }, children);
}

/**
 * @param {string} label
 * @param {() => void} act
 * @param {{ style?: string, disabled?: boolean, pressed?: boolean }} [options]
 */
export function button(label, act, { style = "", disabled = false, pressed } = {}) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.detail < 2) act();
  };
  return h(`button.${style}`, { type: "button", disabled, "aria-pressed": pressed?.toString(), onclick }, label);
}

/**
 * A key that lasts until this very call succeeds, even over a reload, so that a retry after a lost answer sends once.
 * @param {string} name
 * @param {string} content
 */
function keyFor(name, content) {
  if (recall(`attempt ${name}`) !== content) {
    remember(`attempt ${name}`, content);
    remember(`key ${name}`, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  }
  return recall(`key ${name}`);
}

const KEYED = ["send", "answer", "assign", "report"];

/**
 * @template {keyof Routes} Route
 * @param {object} act
 * @param {string} act.form
 * @param {Route} act.route
 * @param {object} act.given
 * @param {string[]} [act.clears] The drafts that it uses up.
 * @param {(result: Routes[Route]) => string} act.done
 */
export async function submit({ form: name, route, given, clears = [], done }) {
  const content = JSON.stringify([route, given]);
  if (underWay.has(content)) return;
  const sent = clears.map((each) => draft(name, each));
  underWay.add(content);
  outcomes.set(name, { tone: "plain", text: "Sending…" });
  redraw();
  try {
    const result = await call(route, KEYED.includes(route) ? { ...given, key: keyFor(name, content) } : given);
    if (recall(`attempt ${name}`) === content) ["attempt", "key"].forEach((part) => remember(`${part} ${name}`, ""));
    // What was typed during the call is a new draft.
    if (clears.every((each, place) => draft(name, each) === sent[place])) clears.forEach((each) => setDraft(name, each, ""));
    const { notices = [], id } = /** @type {Partial<Receipt>} */ (result ?? {});
    const text = [done(result), ...notices.map((notice) => notice.message)].join(" ");
    outcomes.set(name, { tone: notices.length ? "warn" : "good", text, id });
  } catch (error) {
    if (error instanceof Refusal) outcomes.set(name, { tone: "bad", text: `That did not go through. ${reason(error)}` });
    else outcomes.set(name, { tone: "warn", text: "No answer came, so it may have gone through. It is safe to press again.", isUnsure: true });
  }
  underWay.delete(content);
  refresh();
}

/**
 * @param {string} name
 * @param {(id: string) => import("./dom.js").Child} [link] To what the form has made.
 */
export function outcome(name, link) {
  const last = outcomes.get(name);
  return h(`output.${last?.tone ?? ""}`, { key: "outcome", "aria-live": "polite" }, last?.text, last?.id && link?.(last.id));
}

/**
 * The mailbox shows that an act whose answer was lost has happened.
 * @param {string} name
 * @param {string} text
 */
export function confirmOutcome(name, text) {
  if (outcomes.get(name)?.isUnsure) outcomes.set(name, { tone: "good", text });
}

export const forgetOutcomes = () => outcomes.clear();

/** @param {string[]} names */
export const named = (names) => names.map((name) => (name === "*" ? "everyone" : name)).join(", ");

/** @param {Receipt} receipt */
export const reached = (receipt) => named(receipt.copies?.map((copy) => copy.recipient) ?? [receipt.recipient]);
