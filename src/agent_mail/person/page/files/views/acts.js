// What the person can do with the thread on show. It is docked below it, and keeps its shape whatever happens there.
import { h } from "../dom.js";
import { button, confirmOutcome, draft, field, form, named, outcome, reached, setDraft, submit } from "../forms.js";
import { counted, words } from "../parts.js";
import { here } from "../router.js";
import { me, redraw } from "../server.js";
import { remarksOn } from "./diff.js";
import { audience, nameList } from "./write.js";

/** @import { Child } from "../dom.js" */
/** @import { QuestionInThread, Receipt, Routes, TaskInThread, Thread } from "../types.js" */
/**
 * @typedef {object} Act
 * @property {string} tab
 * @property {string} verb The words on its button.
 * @property {Child} effect What will happen, and who will hear.
 * @property {string} hint What its text is for.
 * @property {Child} [fields] Beside its text.
 * @property {string} [refusal] Why it cannot be done now.
 * @property {boolean} [needsText]
 * @property {boolean} [isFinal] It cannot be undone.
 * @property {boolean} [isReply]
 * @property {(text: string) => void} run
 */

/** The tab, and the state of the task for which it was chosen. @type {{ tab: string, state?: string } | undefined} */
let chosen;

export function forgetTab() {
  chosen = undefined;
}

/**
 * Each act on each message has its own drafts, so that none is sent as something else.
 * @param {Thread} found
 * @param {string} part
 */
const nameOf = (found, part, tab = chosen?.tab) => `${part} ${found.opened} ${tab}`;

/**
 * @template {keyof Routes} Route
 * @param {Thread} found
 * @param {Route} route
 * @param {object} given
 * @param {(result: Routes[Route]) => string} done
 * @param {string[]} alsoClears
 */
function send(found, route, given, done, alsoClears = []) {
  submit({ form: found.id, route, given, clears: [nameOf(found, "text"), nameOf(found, "to"), ...alsoClears], done });
}

/** @param {Receipt | null} receipt */
const sentTo = (receipt) => (receipt ? `Sent to ${reached(receipt)}.` : "That is your answer already.");

/** @param {{ subject: string }[]} tasks */
const subjects = (tasks) => tasks.map((each) => `“${each.subject}”`).join(", ");

/**
 * @param {Thread} found
 * @param {string} id
 */
function excerpt(found, id) {
  const message = found.messages.find((each) => each.id === id);
  const text = message?.body.trim() || message?.subject || found.subject;
  return `“${text.slice(0, 60).replace(/\s+/g, " ")}${text.length > 60 ? "…" : ""}”`;
}

/**
 * @param {QuestionInThread} question
 * @param {{ form: string, textName?: string, isOff?: boolean }} where `textName` is the draft that goes with a choice.
 */
export function choices(question, { form: name, textName, isOff = false }) {
  if (!question.choices || question.sender === me()) return null;
  return h("div.choices", { key: "choices" }, question.choices.map((label, place) => {
    const given = { id: question.id, choice: place + 1, body: textName && draft(name, textName) };
    const choose = () => submit({ form: name, route: "answer", given, clears: textName ? [textName] : [], done: sentTo });
    return button(label, choose, { style: "choice", disabled: Boolean(question.closed) || isOff, pressed: question.chosen === given.choice });
  }));
}

/**
 * @param {Thread} found
 * @param {string} tab
 * @returns {Act}
 */
function replying(found, tab) {
  const { id, to, copied, everyone } = found.reply;
  const toName = nameOf(found, "to", tab);
  const typed = draft(found.id, toName);
  const other = audience(typed);
  /** @param {string[]} names */
  const address = (names) => () => {
    setDraft(found.id, toName, `${names.join(", ")} `);
    redraw();
  };
  const othersHadIt = everyone.length > to.length || everyone[0] !== to[0];
  const notes = [copied.length > 0 && `A copy goes to ${named(copied)}.`, other.warning, found.question?.closed && "The question is closed."];
  return {
    tab, verb: "Send", hint: `Your reply to ${excerpt(found, found.opened)}`, needsText: true, isReply: true, refusal: other.error || undefined,
    effect: ["To ", h("strong.to", {}, other.to.length ? other.names : named(to)), ". ", notes.filter(Boolean).join(" ")],
    fields: [
      typed ? [field("input", found.id, toName, { list: "others", "aria-label": "To" }), nameList("others")] : button("Change", address(to), { style: "quiet" }),
      othersHadIt && button("Reply to all", address(everyone), { style: "quiet" }),
    ],
    run: (body) => send(found, "answer", { id, body, to: other.to.length ? other.to : undefined }, sentTo),
  };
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
function refusal({ closed, may }, act, owner = "its assigner") {
  if (closed) return "It is closed.";
  return may.includes(act) ? undefined : `That is up to ${owner}, until it has climbed to you.`;
}

/** @param {Receipt} receipt */
const handed = (receipt) => `It is with ${reached(receipt)}.`;

/** @param {TaskInThread} task */
const waitingAfter = (task) => task.followers.filter((each) => each.state === "waiting");

/**
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act}
 */
function accepting(found, task) {
  const after = waitingAfter(task).length;
  const { count } = remarksOn(task);
  return {
    tab: "Accept", verb: "Accept the work", hint: "A note, if you like", run: resolving(found, "Accepted."),
    effect: [`Closes the task of ${task.assignee} as finished.`, task.merge && " It merges nothing.",
      after > 0 && ` The ${counted(after, "task")} after it may then start.`, count > 0 && ` Your ${counted(count, "remark")} will not be sent.`],
    refusal: refusal(task, "resolve", task.assigner) ?? (task.state === "done" ? undefined : "Nobody has reported it done. To drop it, cancel it."),
  };
}

/**
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act}
 */
function sendingBack(found, task) {
  const remarks = remarksOn(task);
  const lost = task.state === "waiting" ? task.needs.filter((each) => each.state === "retracted") : [];
  const act = {
    refusal: refusal(task, "hand_on", task.assigner),
    /** @param {string} text */
    run: (text) => send(found, "assign", { reopen: task.id, body: [text, remarks.text].filter(Boolean).join("\n\n") }, handed, remarks.drafts),
  };
  if (lost.length) return { ...act, tab: "Start anyway", verb: "Start anyway", hint: "A remark, if you like", effect: `It no longer waits for ${subjects(lost)}.` };
  const which = remarks.count ? `${counted(remarks.count, "remark")} on lines` : "remark";
  return {
    ...act, tab: "Send back", verb: "Send it back", hint: "What is still to do", needsText: !remarks.count,
    effect: ["To ", h("strong.to", {}, task.assignee), `, who gets the task again with your ${which}.`],
  };
}

/**
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act}
 */
function giving(found, task) {
  const tab = "Give to another";
  const toName = nameOf(found, "to", tab);
  const heir = audience(draft(found.id, toName), "task");
  const unfit = [task.assignee, task.assigner ?? "", task.author ?? ""];
  const problem = unfit.includes(heir.to[0]) ? `${heir.to[0]} has it, or has assigned it. Name another.` : heir.error;
  return {
    tab, verb: heir.warning ? "Give it anyway" : "Give it", hint: "A remark, if you like",
    effect: heir.warning || ["To ", h("strong.to", {}, heir.names), `. ${task.assignee} is told to stop, if it has seen the task.`],
    fields: [field("input", found.id, toName, { list: "heirs", "aria-label": "New assignee", placeholder: "Agent" }), nameList("heirs", unfit)],
    refusal: refusal(task, "hand_on", task.assigner) || problem || (heir.names ? undefined : "Name the agent who is to have it."),
    run: (body) => send(found, "assign", { move: task.id, to: heir.to, body }, handed),
  };
}

/**
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act}
 */
function cancelling(found, task) {
  const after = waitingAfter(task);
  const parts = task.parts.filter((part) => words().tasks[part.state].is_open);
  return {
    tab: "Cancel", verb: "Cancel the task", hint: "Why, if you like", isFinal: true, run: retracting(found, task.id, "Cancelled."),
    effect: [`Cancel it for good? ${task.assignee} is told to stop, if it has seen the task.`,
      parts.length > 0 && ` ${counted(parts.length, "part")} will be cancelled with it: ${subjects(parts)}.`,
      after.length > 0 && ` The ${counted(after.length, "task")} after it will not start: ${subjects(after)}.`],
    refusal: task.has_landed ? "It has landed in its job, so it can only be sent back." : refusal(task, "retract", task.assigner),
  };
}

/**
 * For a task that was given to the person.
 * @param {Thread} found
 * @param {TaskInThread} task
 * @returns {Act[]}
 */
function reportActs(found, task) {
  return [["working", "Take it"], ["done", "Report done"], ["declined", "Decline"]].map(([state, label]) => {
    const tooEarly = task.state === "waiting" && state !== "declined" ? "It still waits for other tasks." : undefined;
    return {
      tab: label, verb: label, hint: "Your report", effect: `To ${task.assigner}.`, refusal: task.closed ? "It is closed." : tooEarly,
      run: (body) => send(found, "report", { id: task.id, state, body }, sentTo),
    };
  });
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
    effect: `Only ${excerpt(found, id)} to ${named(message?.recipients ?? [])}. Whoever has read it is told.`,
    refusal: message?.retracted === undefined ? undefined : "It has been taken back.",
  };
}

/**
 * @param {Thread} found
 * @param {QuestionInThread} question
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
  if (!isMine) return [replying(found, found.opened === question.id ? "Answer" : "Reply"), closing];
  return [replying(found, "Reply"), closing, { ...takingBack(found, question.id), tab: "Withdraw", refusal: refusal(question, "retract", me()) }];
}

/**
 * @param {Thread} found
 * @returns {Act[]}
 */
function actsOf(found) {
  const { task, question } = found;
  const opened = found.messages.find((each) => each.id === found.opened);
  const isTakenBack = opened?.retracted !== undefined && chosen?.tab === "Take back";
  const back = opened?.may_retract || isTakenBack ? [takingBack(found, found.opened)] : [];
  if (task?.assignee === me()) return [...reportActs(found, task), replying(found, "Write"), ...back];
  if (task) return [...[accepting, sendingBack, giving, cancelling].map((make) => make(found, task)), replying(found, "Write"), ...back];
  if (question) return [...questionActs(found, question), ...back];
  return [replying(found, "Reply"), ...back];
}

/**
 * @param {Thread} found
 * @param {Act[]} all
 */
function firstTab({ id, opened, task, question }, all) {
  const { act } = here().query;
  /** @param {string} tab */
  const isOffered = (tab) => all.some((each) => each.tab === tab && !each.refusal);
  if (act === "retract" && isOffered("Take back")) return "Take back";
  if (act || ![id, task?.report].includes(opened)) return "";
  if (task && remarksOn(task).count > 0 && isOffered("Send back")) return "Send back";
  if (question?.sender === me() && question.replied && isOffered("Close")) return "Close";
  return ["Accept", "Start anyway"].find(isOffered) ?? "";
}

/**
 * The text goes along to a tab that has none, since the person sees it there.
 * @param {Thread} found
 * @param {string} tab
 */
export function chooseTab(found, tab) {
  const [from, to] = [nameOf(found, "text"), nameOf(found, "text", tab)];
  if (!draft(found.id, to)) {
    setDraft(found.id, to, draft(found.id, from));
    setDraft(found.id, from, "");
  }
  chosen = { tab, state: found.task?.state };
  redraw();
}

/**
 * When the task changes, its tab gives way to the one that changes nothing, unless the person is writing in it.
 * @param {Thread} found
 * @param {Act[]} all
 */
function chosenAct(found, all) {
  const state = found.task?.state;
  let tab = chosen?.tab ?? firstTab(found, all);
  const isWriting = ["text", "to"].some((part) => draft(found.id, nameOf(found, part)));
  if (chosen && chosen.state !== state && !isWriting) tab = "";
  const act = all.find((each) => each.tab === tab) ?? all.find((each) => each.isReply) ?? all[0];
  chosen = { tab: act.tab, state };
  return act;
}

/** @param {Thread} found */
function noteLostAnswer({ id, task, question }) {
  const closed = (task ?? question)?.closed;
  if (closed?.by !== me()) return;
  if (task) confirmOutcome(id, closed.retracted ? "Cancelled." : "Accepted.");
  else confirmOutcome(id, closed.retracted ? "Taken back." : "Closed.");
}

/**
 * @param {Thread} found
 * @param {Child} above
 */
export function acts(found, above) {
  const all = actsOf(found);
  const act = chosenAct(found, all);
  const textName = nameOf(found, "text");
  const text = draft(found.id, textName);
  const isReady = !act.refusal && (text.trim() !== "" || !act.needsText);
  const tabs = all.map((each) => h(`button.${each !== act && draft(found.id, nameOf(found, "text", each.tab)) ? "drafted" : ""}`, {
    key: each.tab, type: "button", role: "tab", "aria-selected": String(each === act), onclick: () => chooseTab(found, each.tab),
  }, each.tab));
  // A choice goes to the asker, whoever else the form names.
  const isOff = !act.isReply || draft(found.id, nameOf(found, "to")) !== "";
  noteLostAnswer(found);
  return form("dock", found.id, () => act.run(text),
    above,
    outcome(found.id),
    found.question?.id === found.opened && choices(found.question, { form: found.id, textName, isOff }),
    h("div.tabs", { key: "tabs", role: "tablist" }, tabs),
    field("textarea", found.id, textName, { key: "text", rows: 2, "aria-label": "Your text", placeholder: act.hint }),
    h("div.foot", { key: "foot" },
      h("p.effect", { key: "effect" }, h("span", {}, act.refusal ?? act.effect)),
      act.fields,
      h(`button.main.${act.isFinal ? "final" : ""}`, { key: "send", type: "submit", disabled: !isReady, title: "Ctrl+Enter" }, act.verb)));
}
