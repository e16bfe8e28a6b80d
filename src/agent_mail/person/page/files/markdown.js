// Markdown as agents write it, built as nodes. Where a mark could as well be part of a pasted diff, log or path, it stays
// text: so do underlined headings, `+` bullets, most backslashes, `__names__` and all HTML.
import { h } from "./dom.js";

/** @import { Child, Spec } from "./dom.js" */

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,}(?=\w*$))\s*(\S*)/;
const HEADING = /^(#{1,6}) +(\S.*)$/;
const RULE = /^(---|\*\*\*|___) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*•]|\d{1,9}[.)]) {1,3}(?=\S)/;
const DIVIDER = /^ *\|? *:?-+:? *(\| *:?-+:? *)*\|? *$/;
const INDENTED = /^( {4}|\t)/;
const DIFF_START = /^(diff --git |@@ |--- \S.*\n\+\+\+ )/;
const DIFF_LINE = /^([-+ @\\]|diff |index |(new|old|deleted) (file )?mode |similarity |rename |Binary )/;
const LOG = /^(Traceback \(| +File "|\$ |[E>] {3}|[=_-]{4,}( .* [=_-]{4,})?$|\[?(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d|\[?(ERROR|WARN(ING)?|INFO|DEBUG|FAIL(ED)?)\b)/;

// Each length is bounded, so that no text takes quadratic time.
const INLINE = new RegExp([
  /(?<![`\\])(?<ticks>`{1,5})(?<code>[^`]|[^`][^]{0,2000}?[^`])\k<ticks>(?!`)/,
  /\[(?<label>[^[\]]{1,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
  /<(?<angled>https?:\/\/[^\s<>]{1,2000})>/,
  /\b(?<bare>https?:\/\/(?:[^\s<>()`*]|\([^\s()]{0,200}\)){1,2000}(?<![.,;:!?'"\]_]))/,
  /(?<![\w*/\\])\*\*(?![\s/,)])(?<strong>(?:`[^`]{1,200}`|[^`]){1,1000}?)(?<![\s/\\])\*\*(?![\w*])/,
  /(?<![\w*/\\.])\*(?![\s*/.,)'"])(?<em>(?:`[^`]{1,200}`|\*\*|[^`*]){1,1000}?)(?<![\s/\\.:(]|[^*]\*)(?<stop>[.:]?)\*(?![\w*])/,
  /(?<![\w/\\.])_(?![\s_])(?<under>[^_`]{1,1000})(?<!\s)_(?!\w|\.\w)/,
  /\\(?<!\\\w\S{0,200})(?<escaped>[*_`<])(?!\.\w)/,
  /~~(?![\s~])(?<del>[^~]{1,1000})(?<!\s)~~/,
].map((each) => each.source).join("|"), "g");

// More than this would hang the browser, and is shown as it is.
const MOST_LINES = 3000;
const MOST_CHARACTERS = 200000;
const DEEPEST = 12;

/** @type {Map<string, Spec>} */
const parsed = new Map();

/**
 * @param {string} target
 * @param {string} [label]
 */
function link(target, label) {
  if (!/^https?:\/\//i.test(target) || !URL.canParse(target)) return null;
  const { href } = new URL(target);
  const anchor = h("a", { href, target: "_blank", rel: "noreferrer" }, label ? inline(label, false) : target);
  const saysWhere = [href, href.replace(/\/$/, "")].includes(label ?? target);
  return [anchor, !saysWhere && h("span.leads", {}, ` (${href})`)];
}

/**
 * @param {Record<string, string>} found
 * @param {boolean} mayLink
 * @returns {Child} Nothing, if it is to stay as it was written.
 */
function span({ code, label, target, angled, bare, strong, em, stop, under, del, escaped }, mayLink) {
  if (escaped) return escaped;
  if (code) return h("code", {}, code.replace(/\n/g, " ").replace(/^ (.+) $/, "$1"));
  if (strong) return h("strong", {}, inline(strong, mayLink));
  if (em) return h("em", {}, inline(em + stop, mayLink));
  if (under) return h("em", {}, inline(under, mayLink));
  if (del) return h("del", {}, inline(del, mayLink));
  return (mayLink && link(target ?? angled ?? bare, label)) || (label && ["[", inline(label, false), `](${target})`]);
}

/**
 * @param {string} text
 * @returns {Child}
 */
export function inline(text, mayLink = true) {
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(INLINE)) {
    parts.push(text.slice(end, found.index), span(found.groups ?? {}, mayLink) || found[0]);
    end = found.index + found[0].length;
  }
  return [parts, text.slice(end)];
}

/**
 * Remove lines from the start for as long as they fit. The first always does.
 * @param {string[]} lines
 * @param {(line: string, place: number) => boolean} fits
 */
function take(lines, fits) {
  const end = lines.findIndex((line, place) => place > 0 && !fits(line, place));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/**
 * The first line with text, from this place on.
 * @param {string[]} lines
 * @param {number} place
 */
const nextText = (lines, place) => lines.find((line, at) => at >= place && line.trim()) ?? "";

/** @param {string} line */
export const diffTone = (line) => ({ "+": "added", "-": "removed", "@": "hunk" })[line[0]] ?? "";

/** @param {string[]} lines */
function code(lines, isDiff = false) {
  const coloured = isDiff && lines.map((line, place) => [place > 0 && "\n", h(`span.${diffTone(line)}`, {}, line)]);
  return h("pre", { tabindex: 0 }, coloured || lines.join("\n"));
}

/** @param {string[]} lines */
function fenced(lines) {
  const [, indent, fence, language] = FENCE.exec(lines[0]) ?? [];
  const inside = take(lines, (line) => !(line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim()))).slice(1);
  lines.shift();
  const isDiff = ["diff", "patch"].includes(language) || DIFF_START.test(inside.slice(0, 2).join("\n"));
  return code(inside.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line)), isDiff);
}

/**
 * With no header, it is a diff if each line up to the next gap has a diff's mark, and both marks occur.
 * @param {string[]} lines
 * @param {number} place
 */
function startsDiff(lines, place) {
  if (DIFF_START.test(`${lines[place]}\n${lines[place + 1]}`)) return true;
  const marks = lines.slice(place, place + 50).map((line) => line[0] ?? "\n").join("").split("\n")[0];
  return /^[-+ ]+$/.test(marks) && marks.includes("+") && marks.includes("-");
}

/** @param {string} line */
function cells(line) {
  const inside = line.trim().replace(/^\|/, "").replace(/(?<!\\)\|$/, "");
  return [...`${inside}|`.matchAll(/((?:\\\||`[^`]{0,200}`|[^|])*)\|/gy)].map(([, cell]) => cell.trim().replaceAll("\\|", "|"));
}

/** @param {string[]} lines */
function table(lines) {
  const [head, divider, ...rows] = take(lines, (line) => line.includes("|")).map(cells);
  const sides = divider.map((cell) => cell.endsWith(":") && (cell.startsWith(":") ? "center" : "right"));
  /** @type {(tag: string, row: string[]) => Spec} */
  const line = (tag, row) => h("tr", {}, row.map((cell, place) => h(tag, { style: { textAlign: sides[place] || "left" } }, inline(cell))));
  return h("div.table", { tabindex: 0 }, h("table", {}, line("th", head), rows.map((row) => line("td", row))));
}

/**
 * Each item keeps its own number, since a renumbered "3." would change what an answer refers to.
 * @param {string[]} lines
 * @param {number} depth
 */
function list(lines, depth) {
  const kindOf = (line = "") => ITEM.exec(line)?.[2].replace(/\d+/, "1");
  const kind = kindOf(lines[0]);
  const items = [];
  while (kindOf(nextText(lines, 0)) === kind && !startsDiff(lines, 0)) {
    while (!lines[0].trim()) lines.shift();
    const [{ length: width }, indent, mark] = ITEM.exec(lines[0]) ?? [""];
    const [first, ...rest] = take(lines, (line, place) => {
      const isIndented = nextText(lines, place).replace(/^\t/, "    ").startsWith(`${indent}  `);
      return isIndented || (line.trim() !== "" && lines[place - 1].trim() !== "" && !startOf(lines, place));
    });
    const [box, tick] = /^\[([ xX])\] /.exec(first.slice(width)) ?? [""];
    const inside = [first.slice(width + box.length), ...rest.map((line) => line.replace(new RegExp(`^(\t| {0,${width}})`), ""))];
    items.push(h(`li.${box && "task"}`, { value: kind?.startsWith("1") ? parseInt(mark) : 0 },
      box && h("input", { type: "checkbox", checked: tick !== " ", disabled: true }), blocks(inside, depth + 1)));
  }
  return h(kind?.startsWith("1") ? "ol" : "ul", {}, items);
}

/** Each removes its block from the start of the lines. @type {Record<string, (lines: string[], depth: number) => Spec>} */
const BLOCKS = {
  fenced,
  table,
  list,
  diff: (lines) => code(take(lines, (line, place) => DIFF_LINE.test(line || nextText(lines, place))), true),
  log: (lines) => code(take(lines, (line, place) => (line.trim() ? !FENCE.test(line) : INDENTED.test(nextText(lines, place))))),
  quote: (lines, depth) => h("blockquote", {}, blocks(take(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, "")), depth + 1)),
  paragraph: (lines) => h("p", {}, inline(take(lines, (line, place) => line.trim() !== "" && !startOf(lines, place)).join("\n"))),
  rule(lines) {
    lines.shift();
    return h("hr", {});
  },
  heading(lines) {
    const [, marks, text] = HEADING.exec(lines.shift() ?? "") ?? [];
    return h(`h${Math.min(marks.length + 2, 6)}`, {}, inline(text));
  },
};

/**
 * The kind of block that begins at this line, unless it is a paragraph's.
 * @param {string[]} lines
 * @param {number} place
 */
function startOf(lines, place) {
  const [line, next = ""] = lines.slice(place, place + 2);
  if (FENCE.test(line)) return "fenced";
  if (startsDiff(lines, place)) return "diff";
  if (LOG.test(line) || INDENTED.test(line)) return "log";
  if (HEADING.test(line)) return "heading";
  if (RULE.test(line)) return "rule";
  if (QUOTE.test(line)) return "quote";
  if (ITEM.test(line)) return "list";
  const isTable = line.includes("|") && next.includes("|") && next.length < 1000 && DIVIDER.test(next.replace(/ +/g, " "));
  return isTable && cells(line).length === cells(next).length ? "table" : undefined;
}

/**
 * @param {string[]} lines
 * @param {number} depth
 */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [code(lines)];
  const found = [];
  while (lines.length) {
    if (lines[0].trim()) found.push(BLOCKS[startOf(lines, 0) ?? "paragraph"](lines, depth));
    else lines.shift();
  }
  return found;
}

/**
 * The same text gives the same nodes, which an update then leaves alone.
 * @param {string} text
 */
export function markdown(text) {
  let nodes = parsed.get(text);
  if (!nodes) {
    const lines = text.split(/\r\n|\r|\n/);
    nodes = h("div.prose", {}, lines.length > MOST_LINES || text.length > MOST_CHARACTERS ? code(lines) : blocks(lines, 0));
    if (parsed.size > 1000) parsed.clear();
    parsed.set(text, nodes);
  }
  return nodes;
}
