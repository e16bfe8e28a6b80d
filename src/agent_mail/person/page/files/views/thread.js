// One thread. If it is about a question, a task or a job, what is needed to decide comes first.
import { h } from "../dom.js";
import { button } from "../forms.js";
import { limit } from "../lists.js";
import { markdown } from "../markdown.js";
import { age, agentLink, agentLinks, counted, dated, facts, instant, loaded, lookTag, resultTags, section, span, spent, stateTag, tag, taskFacts, when, words } from "../parts.js";
import { address, changed, here } from "../router.js";
import { call, me, now, redraw, refresh, use } from "../server.js";
import { acts, choices, chooseTab, forgetTab } from "./acts.js";
import { diff } from "./diff.js";
import { eventLine } from "./history.js";
import { taskRow } from "./tasks.js";

/** @import { Closing, SentMessage, Related, QuestionInThread, TaskInThread, Thread } from "../types.js" */

const USUAL_MESSAGES = 50;
const SHORT_GOAL = 400;
// These events are no messages, so the thread would not show them otherwise.
const UNWRITTEN = ["escalated", "resolved", "retracted", "stalled", "reminded", "held", "released", "refused"];

/** A thread is `opening` until its answer has come, and then `drawn` until it has been scrolled to its place. */
let stage = "opening";
/** The ids of the unread messages that have been on the screen since it was opened. @type {Set<string>} */
let seen = new Set();

export function noteOpening() {
  stage = "opening";
  seen = new Set();
  forgetTab();
  refresh();
}

/** @param {Element} card */
function endsInView(card) {
  const { bottom } = card.getBoundingClientRect();
  const frames = [...document.querySelectorAll(".thread, .thread > .scroll")].map((frame) => frame.getBoundingClientRect());
  return frames.every((frame) => frame.top < bottom && bottom <= frame.bottom + 1);
}

const newsCards = () => [...document.querySelectorAll(".news[data-unread]")];

/** A message has been seen once its end has been on the screen. */
export function markSeen() {
  if (stage !== "open" || document.hidden) return;
  const ids = [...document.querySelectorAll("[data-unread]")].filter(endsInView).map((card) => card.getAttribute("data-unread") ?? "");
  if (!ids.length) return;
  for (const id of ids) seen.add(id);
  call("mark_read", { ids }).then(refresh, () => {}); // If this fails, the mail stays in "Needs you".
  redraw();
}

/** @param {Element} card Whether it is the first message, and begins in the upper half of the pane. */
function followsTheHead(card) {
  const pane = document.querySelector(".thread > .scroll")?.getBoundingClientRect();
  if (!pane || card !== document.querySelector(".message")) return false;
  return Math.abs(card.getBoundingClientRect().top - pane.top) < Math.min(pane.height, innerHeight) / 2;
}

/** Go to the first unread message, or else to the one that was asked for. The head stays in view if it can. */
function goToNews() {
  const cards = newsCards();
  if (!cards.length) cards.push(...document.querySelectorAll(".message.target"));
  if (!cards.every(endsInView) && !followsTheHead(cards[0])) cards[0].scrollIntoView({ block: "start" });
  stage = "open";
  markSeen();
  redraw();
}

/** @param {SentMessage} message */
const isUnseen = (message) => message.own_unread && !seen.has(message.id);

/**
 * It lies over the edge of the acts, so that nobody decides without knowing of it.
 * @param {Thread} found
 */
function wayToUnread(found) {
  const unread = found.messages.filter((message) => message.is_news && isUnseen(message));
  const last = unread.at(-1);
  if (!last || stage !== "open") return null;
  const go = () => {
    const [card] = newsCards();
    card?.scrollIntoView({ block: card.clientHeight > innerHeight / 2 ? "end" : "center" });
    markSeen();
  };
  return button(`${unread.length} unread · ${last.sender}: ${last.body.slice(0, 200) || last.subject}`, go, { style: "unseen" });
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
    (message.own_unread || seen.has(message.id)) && tag("new", "info"),
  ];
}

/**
 * @param {SentMessage} message
 * @param {Thread} found
 */
function messageLinks(message, found) {
  const { view, query } = here();
  /** @type {(act: string, label: string) => import("../dom.js").Child} */
  const link = (act, label) => h("a.dim", { href: address(view, message.id, { ...query, act }) }, label);
  return [message.may_retract && link("retract", "Take back…"), message.id !== found.opened && link("reply", "Reply")];
}

/**
 * @param {SentMessage} message
 * @param {Thread} found
 */
function messageCard(message, found) {
  const { id, question } = message;
  const refs = refsOf(message.refs);
  const hasOwnSubject = ![found.subject, `Re: ${found.subject}`].includes(message.subject);
  const showsSubject = !message.reported && (hasOwnSubject || !message.body);
  const sender = agentLink(message.sender);
  const author = message.is_notice ? [h("strong", {}, "agent-mail"), h("span.dim", {}, "for ", sender)] : h("strong", {}, sender);
  const looks = { own: message.sender === me() && !message.is_notice, news: message.is_news, target: id === found.opened && id !== found.id };
  return h(`article.message.${Object.entries(looks).map(([name, applies]) => (applies ? name : "")).join(".")}`, { key: id, "data-unread": isUnseen(message) && id },
    h("p.from", {}, author, h("span.dim", {}, "to ", agentLinks(message.recipients)), marks(message),
      h("span.end", {}, messageLinks(message, found), when(message.created))),
    question && id !== found.id && questionTags(question),
    showsSubject && h("p.subject", {}, message.subject),
    message.body && markdown(message.body),
    refs.length > 0 && h("ul.refs", { "aria-label": "Refs" }, refs.map((ref) => h("li", {}, h("code", {}, ref)))),
    question && id !== found.opened && choices(question, { form: found.id }));
}

/**
 * Messages and what happened between them, oldest first. A task's latest report stands above them.
 * @param {Thread} found
 */
function story(found) {
  const events = found.events.filter((event) => UNWRITTEN.includes(event.kind));
  const reports = found.messages.filter((message) => message.reported);
  const parts = [];
  for (const message of found.messages) {
    if (message.skipped) {
      const href = changed({ limit: limit(USUAL_MESSAGES) * 4 });
      parts.push(h("a.more", { key: `before ${message.id}`, href }, `Show ${counted(message.skipped, "earlier message")}`));
    }
    while (events.length && instant(events[0].at) < instant(message.created)) parts.push(events.splice(0, 1).map(aside));
    // A claim that was checked comes again as the report.
    const next = reports[reports.indexOf(message) + 1];
    const comesAgain = next?.body === message.body && !message.is_news;
    const isElsewhere = message.reported && (message.id === found.task?.report || comesAgain);
    parts.push(isElsewhere ? aside({ at: message.created, kind: "reported", agent: message.sender, state: message.reported }) : messageCard(message, found));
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

/** @param {QuestionInThread} question */
function questionTags(question) {
  const { label, tone } = words().askers[question.blocks];
  return h("p.tags", {}, tag("question", "info"),
    question.closed ? tag("closed") : tag(`${question.sender} is ${label}, for ${age(question.created)}`, tone),
    !question.closed && question.replied && tag("answered", "good"),
    question.deadlock && tag(`deadlock: ${[...question.deadlock, question.deadlock[0]].join(" → ")}`, "bad"));
}

/**
 * @param {QuestionInThread} question
 * @param {Thread} found
 */
function questionHead(question, found) {
  const { closed } = question;
  return [
    questionTags(question),
    facts([
      ["Asked in", links(question.whole)],
    ["Now with", !closed && agentLinks(question.holders)],
      ["Passed up by", !closed && escalation(found)],
      ["Without an answer", !closed && question.default_action],
      ["Ended", closing(closed, closed?.retracted ? "Taken back" : "Closed")],
    ]),
  ];
}

/** @param {Related[]} others */
function links(others) {
  return others.map((other) =>
    h("p", {}, h("a", { href: address(other.state ? "task" : "thread", other.id) }, other.subject), " ", lookTag(other)));
}

/** @param {TaskInThread} task */
function dueTime({ due, closed }) {
  if (!due) return null;
  const left = instant(due) - now();
  if (closed) return dated(due);
  return left < 0 ? `${dated(due)} (${span(-left)} ago)` : `${dated(due)} (in ${span(left)})`;
}

/** @param {string} command */
function copyable(command) {
  /** @param {{ target: HTMLElement }} event */
  const onclick = async ({ target }) => {
    // Selected, it can be copied by hand where the browser offers no clipboard, as over plain HTTP.
    getSelection()?.selectAllChildren(target.previousElementSibling ?? target);
    await navigator.clipboard?.writeText(command).then(() => target.classList.add("copied"), () => {});
  };
  return h("span.command", { key: command }, h("code", {}, command), h("button.quiet", { type: "button", onclick }, "Copy"));
}

/**
 * @param {TaskInThread} task
 * @param {Thread} found
 */
function taskFactList(task, found) {
  const resolved = task.closed_as ? "Closed" : "Accepted";
  return facts([
    ["Passed up by", !task.closed && escalation(found)],
    ["Assignee", agentLink(task.assignee)],
    ["Assigned by", task.assigner !== me() && task.assigner && agentLink(task.assigner)],
    ["Part of", links(task.whole)],
    ["Due", dueTime(task)],
    ["Queued behind", links(task.behind)],
    ["Comes after", links(task.needs)],
    ["Blocked on", links(task.obstacles)],
    ["Then start", links(task.followers)],
    ...taskFacts(task),
    ["Spent", spent(task)],
    ["Ended", closing(task.closed, task.closed?.retracted ? "Cancelled" : resolved)],
  ]);
}

/**
 * @param {TaskInThread} task
 * @param {string} noun
 */
function taskTags(task, noun) {
  const { result } = task;
  return h("p.tags", {}, tag(noun, "info"), lookTag(task), task.paused && tag("paused", "warn"), task.trouble && tag(task.trouble, "bad"),
    result && resultTags(result), result?.commit && h("span.dim", {}, "at ", h("code", { title: result.commit }, result.commit.slice(0, 7))));
}

/**
 * What to know before merging. It stands above the report, which may be long.
 * @param {TaskInThread} task
 */
function beforeMerging({ result, merge, needs }) {
  const undone = needs.filter((each) => merge && each.state !== "done" && each.state !== "resolved");
  const cautions = undone.map(({ subject, state }) => `It came after “${subject}”, which ${state === "retracted" ? "is cancelled" : "is no longer done"}.`);
  if (result?.caution) cautions.unshift(result.caution);
  return [
    cautions.length > 0 && h("p.notice.warn", { key: "caution" }, cautions.join(" ")),
    facts([["Result", result?.note], ["To merge it", merge && copyable(merge)]]),
  ];
}

/**
 * @param {TaskInThread} task
 * @param {Thread} found
 */
function taskHead(task, found) {
  const { result, parts } = task;
  const isJob = parts.length > 0 || (result?.commit && !task.job);
  const report = found.messages.findLast((each) => each.id === task.report);
  const goal = isJob && found.messages.find((each) => each.id === task.id)?.body;
  return [
    taskTags(task, isJob ? "job" : "task"),
    beforeMerging(task),
    goal && h("details.goal", { key: "goal", open: goal.length < SHORT_GOAL }, h("summary", {}, h("h3", {}, "Goal")), markdown(goal)),
    report && section("Latest report", messageCard(report, found)),
    taskFactList(task, found),
    parts.length > 0 && section("Parts", h("ul.rows", {}, parts.map((part) => h("li", { key: part.id }, taskRow(part))))),
    result?.files?.length ? section("Changes", diff(task, () => chooseTab(found, "Send back"))) : null,
    h("h3", { key: "history" }, "History"),
  ];
}

/** @param {string} id */
export function thread(id) {
  const answer = use("thread", { id, limit: limit(USUAL_MESSAGES) });
  const { result, isCurrent } = answer;
  if (result && stage === "opening" && isCurrent && !document.hidden) {
    stage = "drawn";
    queueMicrotask(goToNews);
  }
  const back = here().view === "inbox" && h("a.back", { href: address("inbox") }, "‹ Needs you");
  return h(`div.sheet.thread.${result?.task?.result?.files ? "review" : ""}`, { key: `thread ${id}` }, loaded(answer, (found) => [
    h("div.scroll", { key: "scroll", tabindex: 0 }, h("div.content", {},
      back,
      h("h2", { key: "subject" }, found.subject),
      found.question && questionHead(found.question, found),
      found.task && taskHead(found.task, found),
      story(found))),
    acts(found, wayToUnread(found)),
  ]));
}
