// The page's Markdown against markdown-it, on our own docs and on reports. scripts/check_javascript.py runs it.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { markdown } from "../../src/agent_mail/person/page/files/markdown.js";

const MarkdownIt = createRequire(`${process.argv[2]}/`)("markdown-it");
const theirs = new MarkdownIt({ linkify: true }).disable(["entity", "image"]);
theirs.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
theirs.validateLink = (target) => /^https?:/.test(target);

const read = (path) => readFileSync(path, "utf8");
const cases = (path) => read(path).split("<!-- next -->\n").map((text) => text.replace(/\n$/, ""));
const STYLES = ["strong", "em", "del", "code", "a"];
const SILENT = ["div", "span", "thead", "tbody"];

/** Each word with the blocks around it and its styles. Blocks are numbered, so that their bounds count too. */
class Words {
  found = [];
  #open = [];
  #count = 0;

  open(tag, detail = "") {
    const isBlock = ![...STYLES, ...SILENT].includes(tag);
    this.#open.push(SILENT.includes(tag) ? "" : `${tag}${isBlock ? `#${this.#count++}` : ""}${detail && `(${detail})`}`);
  }

  close() {
    this.#open.pop();
  }

  text(text) {
    const place = this.#open.filter(Boolean).sort().join(" ");
    const words = place.includes("pre#") ? text.split("\n").filter(Boolean) : text.split(/\s+/).filter(Boolean);
    this.found.push(...words.map((word) => `${word}  in ${place}`));
  }

  leaf(tag, text) {
    this.open(tag);
    this.text(text);
    this.close();
  }
}

const textOf = (node) => (typeof node === "string" ? node : node.children.map(textOf).join(""));

function addOurs(words, node) {
  if (typeof node === "string") return words.text(node);
  if (node.props.class === "leads") return;
  if (node.tag === "input") return words.text(node.props.checked ? "[x]" : "[ ]");
  const level = /^h(\d)/.exec(node.tag)?.[1];
  words.open(node.tag, node.props.href ?? (node.props.style?.textAlign || node.props.value || level || ""));
  // A task's box is text of its first paragraph for markdown-it, and what we leave as text is one piece.
  const [first, second, ...rest] = node.children;
  const children = node.props.class === "task" ? [{ ...second, children: [first, ...second.children] }, ...rest] : node.children;
  const joined = children.reduce((all, child) =>
    (typeof child === "string" && typeof all.at(-1) === "string" ? [...all.slice(0, -1), all.at(-1) + child] : [...all, child]), []);
  for (const child of joined) addOurs(words, child);
  words.close();
}

function addTheirs(words, tokens) {
  for (const token of tokens) {
    const level = /^h\d/.test(token.tag) && Math.min(Number(token.tag[1]) + 2, 6);
    const tag = level ? `h${level}` : token.tag.replace(/^s$/, "del");
    const side = ["th", "td"].includes(tag) && (token.attrGet("style")?.split(":")[1] ?? "left");
    const href = token.attrGet("href") && new URL(token.attrGet("href")).href;
    if (token.children) addTheirs(words, token.children);
    else if (token.nesting > 0) words.open(tag, href || side || level || (tag === "li" && token.info) || "");
    else if (token.nesting < 0) words.close();
    else if (token.block) words.leaf(tag === "hr" ? tag : "pre", token.content);
    else if (tag === "code") words.leaf(tag, token.content);
    else words.text(token.content);
  }
}

function assertSame(text) {
  const [own, other] = [new Words(), new Words()];
  addOurs(own, markdown(text));
  addTheirs(other, theirs.parse(text, {}));
  const place = other.found.findIndex((word, at) => word !== own.found[at]);
  const from = place < 0 ? other.found.length : Math.max(place - 3, 0);
  assert.deepEqual(own.found.slice(from, from + 7), other.found.slice(from, from + 7));
}

const docs = ["README.md", "SECURITY.md", ...["docs", "specs"].flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`))];
for (const path of docs.filter((name) => name.endsWith(".md"))) test(path, () => assertSame(read(path)));

for (const report of cases("tests/markdown/reports.md")) test(`the report ${report.slice(0, 20)}`, () => assertSame(report));

for (const pasted of cases("tests/markdown/pasted.txt")) {
  test(`the pasted ${pasted.slice(0, 20)}`, () => {
    const lines = (text) => text.split("\n").filter(Boolean);
    assert.deepEqual(lines(markdown(pasted).children.map(textOf).join("\n")), lines(pasted));
  });
}

test("text that nests or repeats without end loses no word", () => {
  for (const piece of ["> ", "- ", "*a ", "**a ", "[a](", "` ``", "|", "_a ", "http://a(", "1. \n"]) {
    assert.match(textOf(markdown(`${piece.repeat(2500)} end`)), /end$/);
  }
});
