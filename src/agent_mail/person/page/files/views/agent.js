// One agent: its state, its work, and what it has done.
import { h } from "../dom.js";
import { outcome } from "../forms.js";
import { agentLink, calm, facts, limit, loaded, more, section, sheet, words } from "../parts.js";
import { address } from "../router.js";
import { use } from "../server.js";
import { dated } from "../times.js";
import { eventList } from "./events.js";
import { taskList } from "./tasks.js";
import { pauseButtons, stateTags, waits } from "./team.js";

/** @param {{ advice: string, tone: string }} state */
const advice = (state) => state.advice && h(`p.notice.${state.tone}`, {}, state.advice);

/** @param {string} name */
function state(name) {
  return loaded(use("status", { agent: name }), ([row]) => row && [
    h("p.tags", {}, stateTags(row)),
    advice(words().agents[row.state]),
    facts([
      ["Trouble", row.trouble],
      ["Paused since", row.paused && dated(row.paused)],
      ["Works on", row.note],
      ["Reports to", row.coordinator && agentLink(row.coordinator)],
      ["Last listened", row.last_seen && dated(row.last_seen)],
      ["Left", row.left && dated(row.left)],
      ["Mail", [`${row.unread} unread · `, h("a", { href: address("mail", "", { agent: name }) }, "All its mail")]],
    ]),
  ]);
}

/** @param {string} name */
function questions(name) {
  const answer = use("open", { agent: name, limit: limit(100, "questions") });
  return loaded(answer, ({ owes = [], awaits = [], owes_total = 0, awaits_total = 0 }) => {
    const rows = [...awaits, ...owes];
    return rows.length ? [waits("waits", rows), more(rows.length, owes_total + awaits_total, "questions")] : calm("It has no open questions.");
  });
}

/** @param {string} name */
export function agent(name) {
  const tools = [
    h("a.button", { href: address("write", "", { to: name }) }, "Write to it"),
    h("a.button", { href: address("write", "", { to: name, kind: "task" }) }, "Give it a task"),
    !name.startsWith("human:") && pauseButtons(name, name),
  ];
  return sheet(name, tools,
    state(name),
    section("Tasks", taskList({ agent: name })),
    section("Questions", questions(name)),
    section("Turns and events", eventList({ agent: name })),
    h("div.toast", { key: "toast" }, outcome("pause")));
}
