// The team under its coordinators, who waits on whom, and one agent with its state and its work.
import { h } from "../dom.js";
import { button, forgetOutcomes, named, outcome, submit } from "../forms.js";
import { limit, more, overview, project, projectFilter, steady } from "../lists.js";
import { inline } from "../markdown.js";
import { age, agentLink, calm, dated, facts, loaded, lookTag, section, sheet, tag, when, words } from "../parts.js";
import { address } from "../router.js";
import { redraw, use } from "../server.js";
import { choices } from "./acts.js";
import { eventList } from "./history.js";
import { taskList } from "./tasks.js";

/** @import { AgentRow, AgentView, Doing, Paused, Entry, Status } from "../types.js" */

/** @param {Status & { stuck?: boolean }} agent */
function stateTags(agent) {
  return [lookTag(words().agents[agent.state]), agent.until && tag(`until ${dated(agent.until)}`, "warn"),
    agent.paused && tag("paused", "warn"), agent.stuck && tag("halted", "bad"), agent.trouble && tag("stalled", "bad")];
}

/**
 * @param {string} label
 * @param {string} target An agent, a project's `name:*`, or `*`.
 * @param {{ off?: boolean, now?: boolean }} how
 */
function pauseButton(label, target, how = {}) {
  /** @param {Paused} result */
  const done = ({ ended_turns }) =>
    `${how.off ? "Resumed" : "Paused"} ${named([target])}.${ended_turns ? ` Ended the turn of ${named(ended_turns)}.` : ""}`;
  return button(label, () => submit({ form: "team", route: "pause", given: { target, ...how }, done }));
}

/**
 * All stay in place, so that a second click cannot undo the first.
 * @param {string} target
 */
const pauseButtons = (target) =>
  [pauseButton(`Pause ${target === "*" ? "all" : target}`, target), pauseButton("Stop now", target, { now: true }), pauseButton("Resume", target, { off: true })];

/** Good news fades, and then goes. */
function toast() {
  const onanimationend = () => {
    forgetOutcomes();
    redraw();
  };
  return h("div.toast", { key: "toast", onanimationend }, outcome("team"));
}

/** @param {AgentRow} agent */
function member(agent) {
  return h("a.row.wide.member", { href: address("agent", agent.agent) },
    h("span.line", { style: { paddingLeft: `${Math.min(agent.depth, 6)}rem` } }, h(`span.dot.${words().agents[agent.state].tone}`, {}), h("strong.who", {}, agent.agent)),
    h("span.subject.dim", {}, agent.doing?.step ?? agent.note),
    h("span.line.end", {}, agent.unread > 0 && h("span.dim", {}, `${agent.unread} unread`), stateTags(agent)));
}

/** @param {Entry} question */
function wait(question) {
  const { label, tone } = words().askers[question.blocks];
  const holder = question.holders.length > 1 && `now with ${question.holders.at(-1)}`;
  return h("a.row.wide", { href: address("thread", question.id) },
    h("span.line", {}, h("span.who", {}, `${question.sender} → ${question.recipient}`)),
    h("span.subject", {}, question.subject),
    h("span.line.end", {},
      holder && h("span.dim", {}, holder), question.deadlock && tag("deadlock", "bad"), question.replied && tag("answered", "good"),
      tag(`${label} ${age(question.created)}`, tone)));
}

/** @param {Entry[]} rows */
const waits = (rows) => steady({ name: "waits", scope: rows.length > 100 && limit(100, "questions"), rows, key: (each) => each.id, draw: wait });

/** @param {string | undefined} within */
function openQuestions(within) {
  // The mailbox does not filter questions by project, so then all are fetched.
  return loaded(use("open", { limit: within ? 100000 : limit(100, "questions") }), ({ open = [], total = 0 }) => {
    const here = open.filter((each) => !within || [each.sender, ...each.holders].some((name) => name.startsWith(`${within}:`)));
    return here.length ? [waits(here), more(open.length, total, "questions")] : calm("Nobody is waiting for an answer.");
  });
}

/** @param {string} target */
function pauseInForce(target) {
  const whom = named([target]);
  const newcomers = target.endsWith("*") ? " A new agent starts paused." : "";
  return h("p.notice.warn.offer", { key: `pause ${target}` }, `A pause holds for ${whom}.${newcomers}`, pauseButton(`Resume ${whom}`, target, { off: true }));
}

export function team() {
  const within = project();
  const everyone = within ? `${within}:*` : "*";
  return sheet("Team", [projectFilter(), h("a.button", { href: address("write", "", { to: everyone }) }, "Write to all"), pauseButtons(everyone)],
    overview().result?.pauses.map(pauseInForce),
    loaded(use("snapshot", { project: within }), ({ agents, warnings }) => [
      agents.length ? steady({ name: "team", scope: within, rows: agents, key: (agent) => agent.agent, draw: member }) : calm("No agents yet."),
      warnings.map((warning) => h("p.notice.warn", {}, warning)),
    ]),
    section("Who waits on whom", openQuestions(within)),
    toast());
}

/**
 * @param {string} name
 * @param {Doing | undefined} doing
 */
function runningTurn(name, doing) {
  return section("Its turn",
    h("p.offer", {}, doing?.since ? `It began ${age(doing.since)} ago, with ${doing.cause}` : "A turn is running.", pauseButton("Stop", name, { now: true })),
    doing?.steps && h("ol.steps", {}, doing.steps.map((step) => h("li", {}, step))));
}

/** @param {AgentView} found */
function state({ status: row, advice, has_turn, failure, limit: asked }) {
  return [
    h("p.tags", {}, stateTags(row)),
    advice && h(`p.notice.${words().agents[row.state].tone}`, {}, advice),
    asked && section("Limit", h("a", { href: address("thread", asked.id) }, asked.subject), choices(asked, { form: "team" })),
    facts([
      ["Trouble", row.trouble],
      ["Paused since", row.paused && dated(row.paused)],
      ["Works on", row.note],
      ["Reports to", row.coordinator && agentLink(row.coordinator)],
      ["Last listened", row.last_seen && dated(row.last_seen)],
      ["Left", row.left && dated(row.left)],
      ["Mail", [`${row.unread} unread · `, h("a", { href: address("mail", "", { agent: row.agent }) }, "All its mail")]],
    ]),
    has_turn && runningTurn(row.agent, row.doing),
    failure && section("Its last turn failed", h("p", {}, inline(failure.subject ?? ""), " ", when(failure.at), failure.note && h("q", {}, failure.note)),
      failure.log && h("p.dim", {}, "Its output is in ", h("code", {}, failure.log))),
  ];
}

/** @param {string} name */
function questions(name) {
  const answer = use("open", { agent: name, limit: limit(100, "questions") });
  return loaded(answer, ({ owes = [], awaits = [], owes_total = 0, awaits_total = 0 }) => {
    const rows = [...awaits, ...owes];
    return rows.length ? [waits(rows), more(rows.length, owes_total + awaits_total, "questions")] : calm("It has no open questions.");
  });
}

/** @param {string} name */
export function agent(name) {
  const answer = use("agent_view", { name });
  const tools = [
    h("a.button", { href: address("write", "", { to: name }) }, "Write to it"),
    h("a.button", { href: address("write", "", { to: name, kind: "task" }) }, "Give it a task"),
    !name.startsWith("human:") && pauseButtons(name),
  ];
  return sheet(name, answer.result && tools, loaded(answer, (found) => (found ? [
    state(found),
    section("Tasks", taskList({ agent: name })),
    section("Questions", questions(name)),
    section("Turns and events", eventList({ agent: name })),
    toast(),
  ] : calm("This name is not known: it has never sent or been sent mail, and has not joined."))));
}
