// A new message, question, task or job. One draft serves them all, and each has one button.
import { h } from "../dom.js";
import { draft, field, form, named, outcome, reached, setDraft, submit } from "../forms.js";
import { projectsOf, team } from "../lists.js";
import { sheet, tabs } from "../parts.js";
import { address, here } from "../router.js";
import { connection, me, redraw, use } from "../server.js";

/** @import { Child } from "../dom.js" */
/** @import { Receipt } from "../types.js" */

const KINDS = { message: "Message", question: "Question", task: "Task", job: "Job" };
/** @type {Record<string, string>} */
const VERBS = { question: "Ask", task: "Assign", job: "Start the job" };

/** An address that names a recipient has a draft of its own, so that no other draft is changed. */
const formName = () => `write ${here().query.to ?? ""}`.trim();
/** @param {string} name */
const typed = (name) => draft(formName(), name);
/** @param {string} text */
const namesIn = (text) => text.split(/[\s,;]+/).filter(Boolean);
const typedChoices = () => typed("choices").split("\n").map((line) => line.trim()).filter(Boolean);

/**
 * Who would get mail of this kind that is addressed like this, as the mailbox sees it.
 * @param {string} text
 */
export function audience(text, kind = "message") {
  const to = namesIn(text);
  const { result, error = "" } = to.length ? use("audience", { to, kind }) : { result: undefined };
  return { to, error: connection.lost ? "" : error, names: named(result?.recipients ?? []), warning: result?.notices.map((notice) => notice.message).join(" ") ?? "" };
}

/**
 * The names that a field suggests.
 * @param {string} id
 * @param {string[]} but
 */
export function nameList(id, but = [], withTeams = true) {
  const agents = team().filter((each) => ![me(), ...but].includes(each.agent));
  const names = [...(withTeams ? projectsOf(agents) : []).map((name) => `${name}:*`), ...agents.map((each) => each.agent).sort()];
  return h("datalist", { id, key: id }, names.map((name) => h("option", { key: name }, name)));
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [help]
 */
const labelled = (label, control, help) => h("div.field", { key: label }, h("label", {}, h("span", {}, label), control), help && h("p.dim", {}, help));

function questionFields() {
  return [
    labelled("Choices", field("textarea", formName(), "choices", { rows: 2 }), "Two to six, one on each line. You may leave it empty."),
    labelled("Until it is answered, you are", field("select", formName(), "blocks", {},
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
    setDraft(formName(), name, (words.includes(word) ? words.filter((each) => each !== word) : [...words, word]).join(" "));
    redraw();
  };
  return h("label.switch", { key: word }, h("input", { type: "checkbox", checked: words.includes(word), onchange }), label);
}

function taskFields() {
  const open = use("tasks", { project: connection.pulse?.project, limit: 100000 }).result?.tasks ?? [];
  // By subject, since the most pressing change places.
  const others = open.filter((task) => !task.job).sort((a, b) => a.subject.localeCompare(b.subject));
  const closed = namesIn(typed("after")).filter((id) => !others.some((task) => task.id === id));
  return [
    labelled("Due in", field("input", formName(), "due", {}), "Such as 45m, 2h or 1d. You may leave it empty."),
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
  const act = { form: formName(), clears: ["to", "subject", "body", "choices", "blocks", "due", "after", "accepted"] };
  if (kind === "task" || kind === "job") {
    const after = namesIn(typed("after"));
    const order = after.length ? { [typed("accepted") ? "after_resolved" : "after"]: after } : {};
    /** @param {Receipt} receipt */
    const done = (receipt) => `Assigned to ${reached(receipt)}.${receipt.state === "waiting" ? " It waits for the tasks before it." : ""}`;
    return submit({ ...act, route: "assign", given: { ...message, ...order, due: typed("due").trim() || undefined }, done });
  }
  const choices = typedChoices();
  const terms = kind === "question" ? { blocks: typed("blocks") || "none", choices: choices.length ? choices : undefined } : {};
  return submit({ ...act, route: "send", given: { ...message, ...terms }, done: (receipt) => `Sent to ${reached(receipt)}.` });
}

/** The agent that the others report to, if there is just one. */
function onlyLead() {
  const leads = new Set(team().flatMap(({ coordinator }) => (coordinator && !coordinator.startsWith("human:") ? coordinator : [])));
  return leads.size === 1 ? [...leads][0] : undefined;
}

/** The visit for which the recipient has been filled in. What is typed after that stays. */
let suggestedAt = 0;

/** @param {string} kind */
function suggestRecipient(kind) {
  const to = here().query.to ?? (kind === "job" && !typed("to") && onlyLead());
  if (!to || suggestedAt === history.state) return;
  suggestedAt = history.state;
  if (!typed("to") || !(typed("subject") || typed("body"))) setDraft(formName(), "to", to);
}

/**
 * Why the mailbox would refuse the rest of the form.
 * @param {string} kind
 */
function flaw(kind) {
  const { length } = typedChoices();
  if (kind === "question" && (length === 1 || length > 6)) return "Give two to six choices, or none.";
  return typed("subject") && !typed("subject").trim() ? "The subject is blank." : "";
}

export function write() {
  const { kind = "message" } = here().query;
  const isWork = kind === "task" || kind === "job";
  suggestRecipient(kind);
  const { to, names, warning, error } = audience(typed("to"), kind);
  const verb = VERBS[kind] ?? "Send";
  const whom = isWork && to[0]?.endsWith(":*") ? `The first to take it, of ${names}` : `To ${names}`;
  const name = formName();
  return sheet("Write", tabs("kind", KINDS),
    form("compose", name, () => send(kind, to),
      labelled("To", field("input", name, "to", { list: "names", required: true, autocapitalize: "off", placeholder: kind === "message" ? "web:api, or web:* for a whole team" : "web:lead" })),
      nameList("names", [], kind !== "question"),
      h(`p.audience.${warning || error ? "warn" : ""}`, { key: "audience", "aria-live": "polite" }, names ? `${whom}. ${warning}` : error),
      labelled("Subject", field("input", name, "subject", { required: true, maxlength: 1000 })),
      labelled("Text", field("textarea", name, "body", { rows: 6 })),
      kind === "question" && questionFields(),
      isWork && taskFields(),
      h("div.tags", { key: "send" },
        h("button.main", { type: "submit", title: "Ctrl+Enter", disabled: Boolean(error || flaw(kind)) }, warning ? `${verb} anyway` : verb), flaw(kind)),
      outcome(name, (id) => [" ", h("a", { href: address(isWork ? "task" : "thread", id) }, "Open it")])));
}
