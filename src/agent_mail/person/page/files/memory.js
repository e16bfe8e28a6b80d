// What this browser keeps for the person: drafts, settings, and when they last looked.
import { me } from "./server.js";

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
