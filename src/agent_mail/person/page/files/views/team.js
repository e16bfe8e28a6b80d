// The team under its coordinators, and who waits on whom.
import { h } from "../dom.js";
import { button, outcome, submit } from "../forms.js";
import { calm, limit, loaded, lookTag, more, project, projectFilter, section, sheet, tag, words } from "../parts.js";
import { address } from "../router.js";
import { use } from "../server.js";
import { steady } from "../steady.js";
import { age } from "../times.js";

/** @import { Agent, Question, Status } from "../types.js" */

/** @param {Status & { stuck?: boolean }} agent */
export function stateTags(agent) {
  return [lookTag(words().agents[agent.state]), agent.until && tag(`until ${new Date(agent.until).toLocaleString()}`, "warn"),
    agent.paused && tag("paused", "warn"), agent.stuck && tag("halted", "bad"), agent.trouble && tag("stalled", "bad")];
}

/**
 * Both stay in place, so that a second click cannot undo the first.
 * @param {string | undefined} target An agent or a project's `name:*`. With none, everyone.
 * @param {string} whom
 */
export function pauseButtons(target, whom) {
  /** @param {boolean} off */
  const set = (off) => submit({ form: "pause", route: "pause", given: { target, off }, done: () => `${off ? "Resumed" : "Paused"} ${whom}.` });
  return [button(`Pause ${whom}`, () => set(false)), button("Resume", () => set(true))];
}

/** @param {Agent} agent */
function member(agent) {
  return h("a.row.wide.member", { href: address("agent", agent.agent) },
    h("span.line", { style: { paddingLeft: `${Math.min(agent.depth, 6)}rem` } }, h(`span.dot.${words().agents[agent.state].tone}`, {}), h("strong.who", {}, agent.agent)),
    h("span.subject.dim", {}, agent.note),
    h("span.line.end", {}, agent.unread > 0 && h("span.dim", {}, `${agent.unread} unread`), stateTags(agent)));
}

/** @param {Question} question */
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

/**
 * @param {string} name
 * @param {Question[]} questions
 */
export const waits = (name, questions) => steady({ name, scope: questions.length > 100 && limit(100, "questions"), rows: questions, key: (each) => each.id, draw: wait });

/** @param {string | undefined} within */
function openQuestions(within) {
  // The mailbox does not filter questions by project, so then all are fetched.
  return loaded(use("open", { limit: within ? 100000 : limit(100, "questions") }), ({ open = [], total = 0 }) => {
    const here = open.filter((each) => !within || [each.sender, ...each.holders].some((name) => name.startsWith(`${within}:`)));
    return here.length ? [waits("waits", here), more(open.length, total, "questions")] : calm("Nobody is waiting for an answer.");
  });
}

export function team() {
  const within = project();
  const everyone = within && `${within}:*`;
  return sheet("Team", [projectFilter(), h("a.button", { href: address("write", "", { to: everyone ?? "*" }) }, "Write to all"), pauseButtons(everyone, everyone ?? "all")],
    loaded(use("snapshot", { project: within }), ({ agents, warnings }) => [
      agents.length ? steady({ name: "team", scope: within, rows: agents, key: (agent) => agent.agent, draw: member }) : calm("No agents yet."),
      warnings.map((warning) => h("p.notice.warn", {}, warning)),
    ]),
    section("Who waits on whom", openQuestions(within)),
    h("div.toast", { key: "toast" }, outcome("pause")));
}
