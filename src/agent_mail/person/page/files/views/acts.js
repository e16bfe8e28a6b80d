// What the person can do with the thread on show. It is docked below it, and keeps its shape whatever happens there.
import { h } from "../dom.js";
import { button, draft, field, form, outcome, reached, submit } from "../forms.js";
import { counted, nameList } from "../parts.js";
import { here } from "../router.js";
import { me, redraw } from "../server.js";
import { audience } from "./write.js";

/** @import { Routes, TaskInThread, Thread } from "../types.js" */
/**
 * @typedef {object} Act
 * @property {string} tab
 * @property {string} verb The words on its button.
 * @property {string} effect What will happen, and who will hear.
 * @property {string} hint What its text is for.
 * @property {string} [refusal] Why it cannot be done now.
 * @property {boolean} [needsText]
 * @property {boolean} [isFinal] It cannot be undone.
 * @property {(text: string) => void} run
 */

/** The chosen tab. It is fixed when a thread opens, so that no change elsewhere puts another act under the pointer. */
let chosen = { place: "", tab: "" };

/** @param {Thread} found */
const formOf = (found) => found.id;

/**
 * @template {keyof Routes} Route
 * @param {Thread} found
 * @param {Route} route
 * @param {object} given
 * @param {(result: Routes[Route]) => string} done
 */
const send = (found, route, given, done) => submit({ form: formOf(found), route, given, clears: ["text", "to"], done });

/**
 * @param {Thread} found
 * @param {string} body
 * @param {number} [choice]
 */
function reply(found, body, choice) {
  return send(found, "reply", { id: found.reply.id, body, choice }, (receipt) => `Sent to ${reached(receipt)}.`);
}

/**
 * @param {Thread} found
 * @param {string} tab
 * @returns {Act}
 */
function replying(found, tab) {
  const names = found.reply.recipients.map((name) => (name === "*" ? "everyone" : name)).join(", ");
  const isLate = found.question?.closed ? " The question is closed." : "";
  return { tab, verb: "Send", effect: `To ${names}.${isLate}`, hint: "Your message", needsText: true, run: (text) => reply(found, text) };
}

/**
 * @param {Thread} found
 * @param {string} id
 * @param {string} word
 * @returns {Act["run"]}
 */
function retracting(found, id, word) {
  return (note) => send(found, "retract", { id, note: note || undefined }, ({ told, withheld }) =>
    [word, told.length && `Told: ${told.join(", ")}.`, withheld.length && `Never shown to: ${withheld.join(", ")}.`].filter(Boolean).join(" "));
}

/**
 * @param {Thread} found
 * @param {string} word
 * @returns {Act["run"]}
 */
function resolving(found, word) {
  return (note) => send(found, "resolve", { ids: [found.id], note: note || undefined }, () => word);
}

/**
 * @param {{ closed?: unknown, may: string[] }} work
 * @param {string} act
 * @param {string} owner
 */
function refusal({ closed, may }, act, owner) {
  if (closed) return "It is closed.";
  return may.includes(act) ? undefined : `That is up to ${owner}, until it has climbed to you.`;
}

/**
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act[]}
 */
function taskActs(found, task) {
  const { id, assignee, assigner = "its assigner" } = task;
  const waiting = task.followers.filter((each) => each.state === "waiting").length;
  const after = waiting ? `${counted(waiting, "task")} after it` : "";
  /** @param {import("../types.js").Receipt} receipt */
  const handed = (receipt) => `It is with ${reached(receipt)}.`;
  const to = draft(formOf(found), "to").trim();
  const heir = audience(to);
  const undone = task.state === "done" ? undefined : "Nobody has reported it done. To drop it, cancel it.";
  return [
    {
      tab: "Accept", verb: "Accept the work", hint: "A note, if you like", run: resolving(found, "Accepted."),
      effect: `Closes the task of ${assignee} as finished.${after && ` The ${after} may then start.`}`,
      refusal: refusal(task, "resolve", assigner) ?? undone,
    },
    {
      tab: "Send back", verb: "Send it back", hint: "What is still to do", needsText: true,
      effect: `To ${assignee}, who gets the task again with your remark.`, refusal: refusal(task, "hand_on", assigner),
      run: (body) => send(found, "assign", { reopen: id, body }, handed),
    },
    {
      tab: "Give to another", verb: heir.warning ? "Give it anyway" : "Give it", hint: "A remark, if you like",
      effect: heir.warning || `To ${heir.names}. ${assignee} is told to stop, if it has seen the task.`,
      refusal: refusal(task, "hand_on", assigner) ?? (heir.names ? undefined : heir.error || "Name the agent who is to have it."),
      run: (body) => send(found, "assign", { move: id, to: [to], body }, handed),
    },
    {
      tab: "Cancel", verb: "Cancel the task", hint: "Why, if you like", isFinal: true, run: retracting(found, id, "Cancelled."),
      effect: `${assignee} is told to stop, if it has seen the task.${after && ` The ${after} will not start.`}`,
      refusal: refusal(task, "retract", assigner),
    },
    replying(found, "Write"),
  ];
}

/**
 * For a task that was given to the person.
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act[]}
 */
function reportActs(found, task) {
  return [["working", "Take it"], ["done", "Report done"], ["declined", "Decline"]].map(([state, words]) => ({
    tab: words, verb: words, hint: "Your report", effect: `To ${task.assigner}.`, refusal: task.closed ? "It is closed." : undefined,
    run: (body) => send(found, "report", { id: task.id, state, body }, (receipt) => `Sent to ${reached(receipt)}.`),
  }));
}

/**
 * @param {Thread} found
 * @param {string} id
 * @returns {Act}
 */
function takingBack(found, id) {
  const message = found.messages.find((each) => each.id === id);
  return {
    tab: "Take back", verb: "Take it back", hint: "Why, if you like", isFinal: true, run: retracting(found, id, "Taken back."),
    effect: `“${(message?.body || found.subject).slice(0, 40)}” to ${message?.recipients.join(", ")}. Whoever has read it is told.`,
    refusal: message?.retracted === undefined ? undefined : "It has been taken back.",
  };
}

/**
 * @param {Thread} found
 * @returns {Act[]}
 */
function actsOf(found) {
  const { task, question } = found;
  const isOwn = found.messages.some((each) => each.id === found.opened && each.sender === me());
  const wantsBack = isOwn && (here().query.act === "retract" || !(task ?? question));
  const back = wantsBack ? [takingBack(found, found.opened)] : [];
  if (task?.assignee === me()) return [...reportActs(found, task), replying(found, "Write"), ...back];
  if (task) return [...taskActs(found, task), ...back];
  if (question) return [...questionActs(found, question), ...back];
  return [replying(found, "Reply"), ...back];
}

/**
 * @param {Thread} found
 * @param {import("../types.js").QuestionInThread} question
 * @returns {Act[]}
 */
function questionActs(found, question) {
  const isMine = question.sender === me();
  /** @type {Act} */
  const closing = {
    tab: "Close", verb: "Close the question", hint: "A note, if you like", isFinal: !isMine, run: resolving(found, "Closed."),
    effect: isMine ? "It stops coming back." : `It stops coming back. ${question.sender} is told, with your note.`,
    refusal: refusal(question, "resolve", question.sender),
  };
  if (!isMine) return [replying(found, "Answer"), closing];
  return [replying(found, "Reply"), closing, { ...takingBack(found, question.id), tab: "Withdraw", refusal: refusal(question, "retract", me()) }];
}

/** @param {Thread} found */
function firstTab({ task, question }) {
  if (here().query.act === "retract") return "Take back";
  if (task) return task.state === "done" && task.may.includes("resolve") ? "Accept" : "Write";
  return question?.sender === me() && question.replied && !question.closed ? "Close" : "";
}

/**
 * @param {Thread} found
 * @param {string} text
 */
function choices(found, text) {
  const { question } = found;
  if (!question?.choices || question.sender === me()) return null;
  return h("div.choices", { key: "choices" }, question.choices.map((choice, place) =>
    button(choice, () => reply(found, text, place + 1), { style: "choice", disabled: Boolean(question.closed) })));
}

/** @param {Thread} found */
export function acts(found) {
  const name = formOf(found);
  const place = `${found.opened} ${here().query.act}`;
  if (chosen.place !== place) chosen = { place, tab: firstTab(found) };
  const all = actsOf(found);
  const act = all.find((each) => each.tab === chosen.tab) ?? all[0];
  const text = draft(name, "text");
  const isReady = !act.refusal && (text.trim() !== "" || !act.needsText);
  const tabs = all.map((each) => h("button", {
    key: each.tab, type: "button", role: "tab", "aria-selected": String(each === act),
    onclick() {
      chosen.tab = each.tab;
      redraw();
    },
  }, each.tab));
  return form("dock", name, () => act.run(text),
    outcome(name),
    choices(found, text),
    h("div.tabs", { key: "tabs", role: "tablist" }, tabs),
    field("textarea", name, "text", { rows: 2, "aria-label": "Your text", placeholder: act.hint }),
    h("div.foot", { key: "foot" },
      h("p.effect", { key: "effect" }, act.refusal ?? act.effect),
      act.tab === "Give to another" && [field("input", name, "to", { list: "heirs", "aria-label": "New assignee", placeholder: "Agent" }), nameList("heirs")],
      h(`button.main.${act.isFinal ? "final" : ""}`, { key: "send", type: "submit", disabled: !isReady, title: "Ctrl+Enter" }, act.verb)));
}
