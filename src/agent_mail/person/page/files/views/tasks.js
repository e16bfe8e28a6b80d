// The tasks, open and closed: each job with its parts below it, in the order of the queue.
import { h } from "../dom.js";
import { filters, limit, more, project, steady } from "../lists.js";
import { calm, counted, dated, loaded, lookTag, resultTags, sheet, span, spent, tabs, tag, words } from "../parts.js";
import { address, here } from "../router.js";
import { use } from "../server.js";

/** @import { TaskRow } from "../types.js" */

/** @param {TaskRow} task */
export function taskRow(task, isBelowJob = false) {
  const time = task.due ? `due ${dated(task.due)}` : `for ${span((task.age_seconds ?? 0) * 1e6)}`;
  return h(`a.row.wide.${isBelowJob ? "part" : ""}`, { href: address("task", task.id) },
    h("span.line", {}, lookTag(task), h("span.who", {}, task.assignee)),
    h("span.subject", {}, task.subject),
    h("span.line.end", {},
      task.paused && tag("paused", "warn"),
      task.trouble && tag(task.trouble, "bad"),
      task.refusals ? tag(counted(task.refusals, "refusal"), "warn") : null,
      task.result && resultTags(task.result),
      h("span.dim", {}, [spent({ cost: task.cost }), !task.result && words().tasks[task.state].is_open && time].filter(Boolean).join(" · "))));
}

/** @param {{ agent?: string, project?: string, state?: string }} wanted */
export function taskList(wanted) {
  return loaded(use("board", { ...wanted, limit: limit(100) }), ({ tasks: rows, left }) => [
    rows.length === 0 && calm("There are no such tasks."),
    steady({ name: "tasks", scope: [wanted, rows.length > 100 && limit(100)], rows, key: (task) => task.id,
      draw: (task) => taskRow(task, rows.some((other) => other.id === task.job)) }),
    more(limit(100), limit(100) + left),
  ]);
}

export function tasks() {
  const { agent, state } = here().query;
  const makers = ["job", "task"].map((kind) => h("a.button", { href: address("write", "", { kind }) }, `New ${kind}`));
  return sheet("Tasks", [tabs("state", { "": "Open", resolved: "Accepted", retracted: "Cancelled" }), filters(), makers],
    taskList({ agent, state, project: project() }));
}
