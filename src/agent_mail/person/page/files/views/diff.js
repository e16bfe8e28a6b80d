// The changes that a report brought, by file, and the person's remarks on their lines.
import { h } from "../dom.js";
import { draft, field, setDraft } from "../forms.js";
import { diffTone } from "../markdown.js";
import { calm, counted, loaded } from "../parts.js";
import { redraw, use } from "../server.js";

/** @import { Spec } from "../dom.js" */
/** @import { TaskInThread } from "../types.js" */
/** @typedef {{ text: string, number: number, place: number, spec?: Spec }} DiffLine `number` is the old one for a removed line, and 0 for no line of the file. */
/** @typedef {{ path: string, notes: string[], lines: DiffLine[], added: number, removed: number, isOpen: boolean }} File */
/** @typedef {Record<string, { where: string, code: string }>} Places By a line's place in the patch. */

// Files are open at first while they have no more lines than this together.
const OPEN_LINES = 800;

/** The patch on show. @type {{ text: string, report: string | null, files: File[] } | undefined} */
let shown;

/**
 * Git puts a name with unusual characters in quotes, and writes its bytes in octal.
 * @param {string} written
 */
function pathOf(written) {
  if (!written.startsWith('"')) return written.replace(/\t$/, "");
  return written.slice(1, -1).replace(/(\\\d{3})+|\\(["\\])/g, (bytes, _, plain) =>
    plain ?? new TextDecoder().decode(Uint8Array.from(bytes.split("\\").slice(1), (octal) => parseInt(octal, 8))));
}

/**
 * @param {string[]} texts From one `diff --git` to the next.
 * @param {number} start Their place in the patch.
 * @returns {File}
 */
function fileOf(texts, start) {
  const firstHunk = texts.findIndex((text) => text.startsWith("@@"));
  const head = firstHunk < 0 ? texts : texts.slice(0, firstHunk);
  // Unless the file was renamed, the first line names it twice.
  const twice = head[0].slice("diff --git ".length);
  const renamed = head.find((text) => text.startsWith("rename to "))?.slice("rename to ".length);
  const path = renamed ? pathOf(renamed) : pathOf(twice.slice((twice.length + 1) / 2)).slice("b/".length);
  let [old, fresh] = [0, 0];
  const lines = texts.slice(head.length).map((text, at) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [old, fresh] = [Number(hunk[1]) - 1, Number(hunk[2]) - 1];
    if (/^[- ]/.test(text)) old += 1;
    if (/^[+ ]/.test(text)) fresh += 1;
    return { text: text.replace(/\r$/, ""), number: { "-": old, "+": fresh, " ": fresh }[text[0]] ?? 0, place: start + head.length + at };
  });
  /** @param {string} mark */
  const count = (mark) => lines.filter((line) => line.text[0] === mark).length;
  const notes = head.flatMap((text) => /^(new file|deleted file|rename from .*|new mode .*|Binary)/.exec(text)?.[0] ?? []);
  return { path, notes, lines, added: count("+"), removed: count("-"), isOpen: false };
}

/** @param {string} patch */
function filesOf(patch) {
  const texts = patch.replace(/\n$/, "").split("\n");
  const starts = texts.flatMap((text, place) => (text.startsWith("diff --git ") ? place : []));
  const files = starts.map((start, at) => fileOf(texts.slice(start, starts[at + 1]), start));
  let room = OPEN_LINES;
  for (const file of files) {
    file.isOpen = file.lines.length <= room;
    if (file.isOpen) room -= file.lines.length;
  }
  return files;
}

/**
 * Remarks belong to one report, since the next has other lines.
 * @param {TaskInThread} task
 * @returns {Places}
 */
const placesOf = (task) => JSON.parse(draft(task.id, `lines ${task.report}`) || "{}");

/**
 * All that the person has written on lines, as one text.
 * @param {TaskInThread} task
 */
export function remarksOn(task) {
  const all = Object.entries(placesOf(task)).map(([place, line]) => ({ ...line, name: `remark ${task.report} ${place}` }));
  const written = all.filter(({ name }) => draft(task.id, name).trim());
  return {
    count: written.length,
    text: written.map(({ where, code, name }) => `${where}\n\n    ${code}\n\n${draft(task.id, name).trim()}`).join("\n\n"),
    drafts: [`lines ${task.report}`, ...all.map(({ name }) => name)],
  };
}

/**
 * Open a field below the line, or close one that is empty.
 * @param {TaskInThread} task
 * @param {File} file
 * @param {DiffLine} line
 */
function toggleRemark(task, file, { text, number, place }) {
  const places = placesOf(task);
  if (places[place] && !draft(task.id, `remark ${task.report} ${place}`)) delete places[place];
  else places[place] = { where: `${file.path}:${number}${text[0] === "-" ? " (removed)" : ""}`, code: text.slice(0, 300) };
  setDraft(task.id, `lines ${task.report}`, JSON.stringify(places));
  redraw();
  document.getElementById(`remark-${place}`)?.focus();
}

/**
 * Tab stops once in each hunk, and the arrows go from line to line.
 * @param {KeyboardEvent & { target: HTMLElement, currentTarget: HTMLElement }} event
 */
function moveByArrow(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}

/** @type {(file: File, at: number) => Spec} */
function lineNumber({ lines }, at) {
  const { text, number } = lines[at];
  const startsHunk = !lines[at - 1].number;
  const label = `Remark on ${text[0] === "-" ? "old " : ""}line ${number}`;
  return h("button", { "data-at": String(at), tabindex: startsHunk ? "0" : "-1", "aria-label": label }, String(number));
}

/**
 * @param {TaskInThread} task
 * @param {File} file
 * @param {() => void} onRemark
 */
function lineList(task, file, onRemark) {
  const places = placesOf(task);
  /** @param {{ target: HTMLElement }} event */
  const onclick = ({ target }) => {
    const line = target instanceof HTMLButtonElement && file.lines[Number(target.dataset.at)];
    if (!line || task.closed) return;
    onRemark();
    toggleRemark(task, file, line);
  };
  return h("div.lines", { onclick, onkeydown: moveByArrow }, file.lines.map((line, at) => {
    const { text, number, place } = line;
    line.spec ??= h(`div.code.${diffTone(text)}`, { key: place }, number > 0 ? lineNumber(file, at) : h("span", {}), h("span", {}, text));
    const name = `remark ${task.report} ${place}`;
    return [line.spec, places[place] && field("textarea", task.id, name, { id: `remark-${place}`, rows: 2, "aria-label": `Remark on ${places[place].where}` })];
  }));
}

/**
 * @param {TaskInThread} task
 * @param {() => void} onRemark
 */
export function diff(task, onRemark) {
  return loaded(use("patch", { id: task.report }), (patch) => {
    if (!patch?.text) return calm("No diff is stored for this report.");
    if (shown?.text !== patch.text || shown.report !== task.report) shown = { text: patch.text, report: task.report, files: filesOf(patch.text) };
    const total = task.result?.files_total ?? task.result?.files?.length ?? 0;
    const files = shown.files.map((file) => {
      /** @param {{ target: HTMLDetailsElement }} event */
      const ontoggle = ({ target }) => {
        if (file.isOpen === target.open) return;
        file.isOpen = target.open;
        redraw();
      };
      return h("details.file", { key: file.path, open: file.isOpen, ontoggle },
        h("summary", {}, h("span.path", {}, file.path), h("span.dim", {}, file.notes.join(", ")), h("span.dim.end", {}, `+${file.added} −${file.removed}`)),
        file.isOpen && lineList(task, file, onRemark));
    });
    const left = counted(Math.max(total - files.length, 0), "more file");
    return [files, patch.is_cut && h("p.notice.warn", {}, `The stored diff ends here, with ${left} left. The branch has all of it.`)];
  });
}
