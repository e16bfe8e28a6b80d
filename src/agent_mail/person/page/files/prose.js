// A message's body, with its code blocks, lists and paragraphs as such. No markup in it is ever interpreted as HTML.
import { h } from "./dom.js";

/** @import { Spec } from "./dom.js" */

const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
const ITEM = /^( *)([-*+•]|\d{1,9}[.)]) +(.*)$/;
const HEADING = /^#{1,6} +(.*)$/;
// A page of many thousand elements would hang the browser.
const MOST_LINES = 2000;

/** @param {string} text */
function inline(text) {
  return text.split(/(`[^`\n]+`)/).map((part, place) => (place % 2 ? h("code", {}, part.slice(1, -1)) : part));
}

/**
 * Remove lines from the start for as long as they fit.
 * @param {string[]} lines
 * @param {(line: string) => boolean} fits
 */
function take(lines, fits) {
  const end = lines.findIndex((line) => !fits(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/**
 * @param {string[]} lines
 * @param {string} fence
 */
function code(lines, fence) {
  lines.shift();
  const inside = take(lines, (line) => !(line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim())));
  lines.shift();
  return h("pre", { tabindex: 0 }, inside.join("\n"));
}

/**
 * Each item keeps its own mark, since a renumbered "3." would change what an answer refers to.
 * @param {string[]} lines
 */
function list(lines) {
  const items = [];
  for (let item = ITEM.exec(lines[0]); item; item = ITEM.exec(lines[0] ?? "")) {
    lines.shift();
    const [, indent, mark, first] = item;
    const rest = take(lines, (line) => /^\s+\S/.test(line) && !ITEM.test(line) && !FENCE.test(line));
    const text = [first, ...rest.map((line) => line.trim())].join("\n");
    const style = { marginLeft: `${Math.min(indent.length, 12) / 2}em` };
    items.push(h("li", { style }, h("span.mark", {}, mark.replace(/[-*]/, "•")), h("span", {}, inline(text))));
  }
  return h("ul", {}, items);
}

/**
 * Remove the first block from the lines.
 * @param {string[]} lines
 * @returns {Spec}
 */
function block(lines) {
  const fence = FENCE.exec(lines[0]);
  if (fence) return code(lines, fence[1]);
  if (ITEM.test(lines[0])) return list(lines);
  if (HEADING.test(lines[0])) return h("p.heading", {}, lines.shift());
  const paragraph = take(lines, (line) => line.trim() !== "" && !FENCE.test(line) && !ITEM.test(line));
  return h("p", {}, inline(paragraph.join("\n")));
}

/** @param {string} body */
export function prose(body) {
  const lines = body.split(/\r\n|\r|\n/);
  if (lines.length > MOST_LINES) return h("div.prose", {}, h("pre", { tabindex: 0 }, body));
  const blocks = [];
  while (lines.length) {
    if (lines[0].trim()) blocks.push(block(lines));
    else lines.shift();
  }
  return h("div.prose", {}, blocks);
}
