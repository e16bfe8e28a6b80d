// The tasks, open and closed.
import { h } from "../dom.js";
import { calm, filters, limit, loaded, more, project, sheet, stateTag, tabs, tag } from "../parts.js";
import { address, here } from "../router.js";
import { use } from "../server.js";
import { steady } from "../steady.js";
import { dated, span } from "../times.js";

/** @import { Task } from "../types.js" */

/** @param {Task} task */
function row(task) {
  const isClosed = ["resolved", "retracted"].includes(task.state);
  return h("a.row.wide", { href: address("task", task.id) },
    h("span.line", {}, stateTag(task.state), h("span.who", {}, task.assignee)),
    h("span.subject", {}, task.subject),
    h("span.line.end", {},
      task.trouble && tag(task.trouble, "bad"),
      !isClosed && h("span.dim", {}, task.due ? `due ${dated(task.due)}` : `for ${span((task.age_seconds ?? 0) * 1e6)}`)));
}

/** @param {{ agent?: string, project?: string, state?: string }} wanted */
export function taskList(wanted) {
  return loaded(use("tasks", { ...wanted, limit: limit(100) }), (found) => [
    found.total === 0 && calm("There are no such tasks."),
    steady({ name: "tasks", scope: [wanted, found.tasks.length > 100 && limit(100)], rows: found.tasks, key: (task) => task.id, draw: row }),
    more(found.tasks.length, found.total),
  ]);
}

export function tasks() {
  const { agent, state } = here().query;
  return sheet("Tasks",
    [tabs("state", { "": "Open", resolved: "Accepted", retracted: "Cancelled" }), filters(), h("a.button", { href: address("write", "", { kind: "task" }) }, "New task")],
    taskList({ agent, state, project: project() }));
}
