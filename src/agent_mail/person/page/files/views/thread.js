// One thread. If it is about a question or a task, what is needed to decide comes first.
import { h } from "../dom.js";
import { agentLink, agentLinks, counted, facts, limit, loaded, stateTag, tag, taskFacts, words } from "../parts.js";
import { prose } from "../prose.js";
import { address, changed, here } from "../router.js";
import { call, me, now, refresh, use } from "../server.js";
import { age, dated, instant, span, when } from "../times.js";
import { acts } from "./acts.js";
import { eventLine } from "./events.js";

/** @import { Closing, SentMessage, Link, QuestionInThread, TaskInThread, Thread } from "../types.js" */

const USUAL_MESSAGES = 50;
// These events are no messages, so the thread would not show them otherwise.
const UNWRITTEN = ["escalated", "resolved", "retracted", "stalled", "reminded", "held", "released"];

/** Whether the person has just opened the thread. Mail that comes while it lies open may be seen by nobody. */
let isOpening = true;
/** What was unread when it was opened. @type {Set<string>} */
let news = new Set();

export function noteOpening() {
  isOpening = true;
  news = new Set();
  refresh();
}

/** @param {Thread} found */
function open(found) {
  isOpening = false;
  const ids = found.messages.flatMap((message) => message.own_unread ?? []);
  news = new Set(found.messages.filter((message) => message.own_unread).map((message) => message.id));
  // If this fails, the mail stays in "Needs you".
  if (ids.length) call("mark_read", { ids }).then(refresh, () => {});
  const first = found.messages.find((message) => message.id === found.opened);
  if (first && first !== found.messages[0] && !found.task) {
    requestAnimationFrame(() => document.getElementById(`message-${first.id}`)?.scrollIntoView({ block: "nearest" }));
  }
}

/**
 * @param {string | null} stored A JSON list, unless another program wrote it.
 * @returns {string[]}
 */
function refsOf(stored) {
  try {
    return [JSON.parse(stored ?? "[]")].flat().map(String);
  } catch {
    return [String(stored)];
  }
}

/** @param {SentMessage} message */
function marks(message) {
  return [
    message.reported && stateTag(message.reported),
    message.via && tag(`sent by ${message.via} under this name`, "warn"),
    message.meant_for && tag(`meant for ${message.meant_for}`),
    message.retracted !== undefined && tag("taken back", "warn"),
    (message.own_unread || news.has(message.id)) && tag("new", "info"),
  ];
}

/**
 * @param {SentMessage} message
 * @param {Thread} found
 */
function messageCard(message, found) {
  const refs = refsOf(message.refs);
  const hasOwnSubject = ![found.subject, `Re: ${found.subject}`].includes(message.subject);
  const showsSubject = !message.reported && (hasOwnSubject || !message.body);
  const isPlain = message.sender === me() && message.id !== (found.task ?? found.question)?.id;
  const mayTakeBack = isPlain && message.retracted === undefined;
  return h(`article.message.${message.sender === me() ? "own" : ""}`, { key: message.id, id: `message-${message.id}` },
    h("p.from", {}, h("strong", {}, agentLink(message.sender)), h("span.dim", {}, "to ", agentLinks(message.recipients)), marks(message),
      h("span.end", {}, mayTakeBack && h("a.dim", { href: address("thread", message.id, { act: "retract" }) }, "Take back…"), when(message.created))),
    showsSubject && h("p.subject", {}, message.subject),
    message.body && prose(message.body),
    refs.length > 0 && h("ul.refs", { "aria-label": "Refs" }, refs.map((ref) => h("li", {}, h("code", {}, ref)))));
}

/**
 * Messages and what happened between them, oldest first.
 * @param {Thread} found
 */
function story(found) {
  const events = found.events.filter((event) => UNWRITTEN.includes(event.kind));
  const parts = [];
  for (const message of found.messages) {
    if (message.skipped) {
      const href = changed({ limit: limit(USUAL_MESSAGES) * 4 });
      parts.push(h("a.more", { key: `before ${message.id}`, href }, `Show ${counted(message.skipped, "earlier message")}`));
    }
    while (events.length && instant(events[0].at) < instant(message.created)) parts.push(events.splice(0, 1).map(aside));
    parts.push(messageCard(message, found));
  }
  return [parts, events.map(aside)];
}

/** @param {import("../types.js").Event} event */
const aside = (event) => h("div.aside", { key: `${event.kind} ${event.at}` }, eventLine({ ...event, about: undefined, subject: "it" }));

/**
 * @param {Closing | null} closed
 * @param {string} how
 */
function closing(closed, how) {
  return closed && [`${how} by `, agentLink(closed.by), `, ${dated(closed.at)}`, closed.note && h("q", {}, closed.note)];
}

/**
 * Why it was last passed up. On a small screen the acts are in view before the history is.
 * @param {Thread} found
 */
function escalation({ events }) {
  const last = events.findLast((event) => event.note && ["escalated", "reported", "reopened", "moved"].includes(event.kind));
  return last?.kind === "escalated" && [agentLink(last.agent), h("q", {}, last.note)];
}

/**
 * @param {QuestionInThread} question
 * @param {Thread} found
 */
function questionHead(question, found) {
  const { closed, blocks } = question;
  const { label, tone } = words().askers[blocks];
  return [
    h("p.tags", {}, tag("question", "info"),
      closed ? tag("closed") : tag(`${question.sender} is ${label}, for ${age(question.created)}`, tone),
      !closed && question.replied && tag("answered", "good"),
      question.deadlock && tag(`deadlock: ${[...question.deadlock, question.deadlock[0]].join(" → ")}`, "bad")),
    facts([
      ["Now with", !closed && agentLinks(question.holders)],
      ["Passed up by", !closed && escalation(found)],
      ["Without an answer", !closed && question.default_action],
      ["Ended", closing(closed, closed?.retracted ? "Taken back" : "Closed")],
    ]),
  ];
}

/** @param {Link[]} others */
function links(others) {
  return others.map((other) =>
    h("p", {}, h("a", { href: address(other.state ? "task" : "thread", other.id) }, other.subject), " ", other.state ? stateTag(other.state) : tag("question")));
}

/** @param {TaskInThread} task */
function dueTime({ due, closed }) {
  if (!due) return null;
  const left = instant(due) - now();
  if (closed) return dated(due);
  return left < 0 ? `${dated(due)} (${span(-left)} ago)` : `${dated(due)} (in ${span(left)})`;
}

/**
 * @param {TaskInThread} task
 * @param {Thread} found
 */
function taskHead(task, found) {
  const report = found.messages.findLast((each) => each.id === task.report);
  return [
    h("p.tags", {}, tag("task", "info"), stateTag(task.state), task.trouble && tag(task.trouble, "bad")),
    report && h("section.report", { key: "report", "aria-label": "Latest report" }, h("h3", {}, "Latest report"), withoutId(messageCard(report, found))),
    facts([
      ["Passed up by", !task.closed && escalation(found)],
      ["Assignee", agentLink(task.assignee)],
      ["Assigned by", task.assigner && agentLink(task.assigner)],
      ["Due", dueTime(task)],
      ["Comes after", links(task.needs)],
      ["Blocked on", links(task.obstacles)],
      ["Then start", links(task.followers)],
      ...taskFacts(task),
      ["Ended", closing(task.closed, task.closed?.retracted ? "Cancelled" : "Accepted")],
    ]),
    h("h3", { key: "history" }, "History"),
  ];
}

/** @param {import("../dom.js").Spec} spec A second drawing of something that has an id. */
const withoutId = (spec) => ({ ...spec, props: { ...spec.props, id: undefined } });

/** @param {string} id */
export function thread(id) {
  const answer = use("thread", { id, limit: limit(USUAL_MESSAGES) });
  if (answer.result && isOpening && answer.isCurrent && !document.hidden) open(answer.result);
  const back = here().view === "inbox" && h("a.back", { href: address("inbox") }, "‹ Needs you");
  return h("div.sheet.thread", { key: `thread ${id}` }, loaded(answer, (found) => [
    h("div.scroll", { key: "scroll", tabindex: 0 }, h("div.content", {},
      back,
      h("h2", { key: "subject" }, found.subject),
      found.question && questionHead(found.question, found),
      found.task && taskHead(found.task, found),
      story(found))),
    acts(found),
  ]));
}
