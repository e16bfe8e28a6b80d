// A new message, question or task. One draft serves all three, and each has one button.
import { h } from "../dom.js";
import { draft, field, form, outcome, reached, setDraft, submit } from "../forms.js";
import { nameList, sheet, tabs } from "../parts.js";
import { address, here } from "../router.js";
import { connection, redraw, use } from "../server.js";

/** @import { Child } from "../dom.js" */
/** @import { Receipt } from "../types.js" */

const FORM = "write";
const KINDS = { message: "Message", question: "Question", task: "Task" };

/** @param {string} name */
const typed = (name) => draft(FORM, name);
/** @param {string} text */
const namesIn = (text) => text.split(/[\s,;]+/).filter(Boolean);

/**
 * Who would get mail that is addressed like this, as the mailbox sees it.
 * @param {string} text
 */
export function audience(text) {
  const to = namesIn(text);
  const { result, error = "" } = to.length ? use("audience", { to }) : { result: undefined };
  return {
    to,
    error,
    names: result?.recipients.map((name) => (name === "*" ? "everyone" : name)).join(", ") ?? "",
    warning: result?.notices.map((notice) => notice.message).join(" ") ?? "",
  };
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [help]
 */
const labelled = (label, control, help) => h("div.field", { key: label }, h("label", {}, h("span", {}, label), control), help && h("p.dim", {}, help));

function questionFields() {
  return [
    labelled("Choices", field("textarea", FORM, "choices", { rows: 2 }), "Up to six, one on each line. You may leave it empty."),
    labelled("Until it is answered, you are", field("select", FORM, "blocks", {},
      h("option", { value: "" }, "not held up"), h("option", { value: "degraded" }, "slowed down"), h("option", { value: "halted" }, "unable to go on")),
    "The more it holds you up, the sooner it comes back to them."),
  ];
}

/**
 * @param {string} name
 * @param {string} word
 * @param {Child} label
 */
function tick(name, word, label) {
  const words = namesIn(typed(name));
  const onchange = () => {
    setDraft(FORM, name, (words.includes(word) ? words.filter((each) => each !== word) : [...words, word]).join(" "));
    redraw();
  };
  return h("label.switch", { key: word }, h("input", { type: "checkbox", checked: words.includes(word), onchange }), label);
}

function taskFields() {
  const open = use("tasks", { project: connection.pulse?.project, limit: 100000 }).result?.tasks ?? [];
  // By subject, since the most pressing change places.
  const others = open.toSorted((a, b) => a.subject.localeCompare(b.subject));
  const closed = namesIn(typed("after")).filter((id) => !others.some((task) => task.id === id));
  return [
    labelled("Due in", field("input", FORM, "due", {}), "Such as 45m, 2h or 1d. You may leave it empty."),
    others.length + closed.length > 0 && h("fieldset", { key: "after" }, h("legend", {}, "Starts after"),
      h("div.options", {},
        others.map((task) => tick("after", task.id, h("span", {}, task.subject, " ", h("span.dim", {}, task.assignee)))),
        closed.map((id) => tick("after", id, `The task ${id.slice(0, 8)}`))),
      tick("accepted", "yes", "Wait until these are accepted, not only reported done")),
  ];
}

/**
 * @param {string} kind
 * @param {string[]} to
 */
function send(kind, to) {
  const message = { to, subject: typed("subject"), body: typed("body") };
  const clears = ["to", "subject", "body", "choices", "blocks", "due", "after", "accepted"];
  if (kind === "task") {
    const after = namesIn(typed("after"));
    const order = after.length ? { [typed("accepted") ? "after_resolved" : "after"]: after } : {};
    /** @param {Receipt} receipt */
    const done = (receipt) => `Assigned to ${reached(receipt)}.${receipt.state === "waiting" ? " It waits for the tasks before it." : ""}`;
    return submit({ form: FORM, route: "assign", given: { ...message, ...order, due: typed("due").trim() || undefined }, clears, done });
  }
  const choices = typed("choices").split("\n").map((line) => line.trim()).filter(Boolean);
  const terms = kind === "question" ? { blocks: typed("blocks") || "none", choices: choices.length ? choices : undefined } : {};
  return submit({ form: FORM, route: "send", given: { ...message, ...terms }, clears, done: (receipt) => `Sent to ${reached(receipt)}.` });
}

/** An address may name the recipient. It then leaves the address, so that a reload keeps what was typed since. */
function takeRecipient() {
  const { to, kind } = here().query;
  if (!to) return;
  setDraft(FORM, "to", to);
  history.replaceState(null, "", address("write", "", { kind }));
}

export function write() {
  takeRecipient();
  const { kind = "message" } = here().query;
  const { to, names, warning, error } = audience(typed("to"));
  const verb = { question: "Ask", task: "Assign" }[kind] ?? "Send";
  const whom = kind === "task" && to[0]?.endsWith(":*") ? `The first to take it, of ${names}` : `To ${names}`;
  return sheet("Write", tabs("kind", KINDS),
    form("compose", FORM, () => send(kind, to),
      labelled("To", field("input", FORM, "to", { list: "names", autocapitalize: "off", placeholder: "web:api, or web:* for a whole team" })),
      nameList("names"),
      h(`p.audience.${warning || error ? "warn" : ""}`, { key: "audience", "aria-live": "polite" }, names ? `${whom}. ${warning}` : error),
      labelled("Subject", field("input", FORM, "subject", { required: true })),
      labelled("Text", field("textarea", FORM, "body", { rows: 6 })),
      kind === "question" && questionFields(),
      kind === "task" && taskFields(),
      h("div", { key: "send" }, h("button.main", { type: "submit", title: "Ctrl+Enter" }, warning ? `${verb} anyway` : verb)),
      outcome(FORM, (id) => [" ", h("a", { href: address(kind === "task" ? "task" : "thread", id) }, "Open it")])));
}
