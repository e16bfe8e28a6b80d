// The frame around the views: where things stand, and the way to each view.
import { h, show } from "./dom.js";
import { forgetOutcomes } from "./forms.js";
import { overview } from "./lists.js";
import { calm, counted, sheet } from "./parts.js";
import { address, here, keepingPlace, noteArrival } from "./router.js";
import { connection, follow, me, redraw } from "./server.js";
import { history, noteLook } from "./views/history.js";
import { announce, inbox, notifySwitch } from "./views/inbox.js";
import { mail } from "./views/mail.js";
import { tasks } from "./views/tasks.js";
import { agent, team } from "./views/team.js";
import { markSeen, noteOpening, thread } from "./views/thread.js";
import { timeline } from "./views/timeline.js";
import { write } from "./views/write.js";

/** @import { Child } from "./dom.js" */
/** @import { Overview } from "./types.js" */
/** @typedef {{ result?: Overview, error?: string }} Answer */

const MENU = { inbox: "Needs you", tasks: "Tasks", team: "Team", mail: "Mail", history: "History", timeline: "Timeline" };
/** @type {Map<string, (item: string) => Child>} */
const VIEWS = new Map(Object.entries({ inbox, thread, task: thread, tasks, team, agent, mail, history, timeline, write }));
/** @type {Record<string, string>} */
const BELONGS_TO = { task: "tasks", thread: "mail", agent: "team" };

/**
 * @param {Answer} answer
 * @returns {[string, string]} The words, and their tone.
 */
function verdict({ result, error }) {
  if (connection.lost || error) return ["Out of date", "bad"];
  if (!result) return ["Loading…", "plain"];
  const parts = [
    result.needs_total > 0 && `${result.needs_total} for you`,
    result.troubles_total > 0 && `${result.troubles_total} in trouble`,
    result.pauses.length > 0 && (result.paused ? `${result.paused} paused` : "a pause holds"),
    result.warnings.length > 0 && counted(result.warnings.length, "warning"),
  ].filter(Boolean);
  if (!parts.length) return ["All clear", "good"];
  return [parts.join(" · "), result.needs_total ? "bad" : "warn"];
}

/** @param {Answer} answer */
function header(answer) {
  const [words, tone] = verdict(answer);
  const project = connection.pulse?.project;
  return h("header", {},
    h("h1", {}, "agent-mail"),
    h(`a.verdict.${tone}`, { href: address("inbox"), role: "status" }, words),
    h("span.dim.person", {}, project ? `${me()} · ${project}` : me()),
    h("a.button.main", { href: address("write") }, "Write"));
}

/** @param {number} waiting */
function menu(waiting) {
  const { view, query } = here();
  const current = BELONGS_TO[view] ?? view;
  const links = Object.entries(MENU).map(([name, label]) =>
    h("a", { href: address(name, "", { project: name === "inbox" ? undefined : query.project }), "aria-current": name === current && "page" },
      label, name === "inbox" && h("span.count", {}, waiting > 0 && String(waiting))));
  return h("nav", { "aria-label": "Views" }, links);
}

function content() {
  const { view, item } = here();
  if (!connection.pulse) return calm(connection.lost ? "" : "Loading…");
  return VIEWS.get(view)?.(item) ?? sheet("Not found", null, calm("The page has no such address."));
}

function draw() {
  const { pulse, lost } = connection;
  /** @type {Answer} */
  const answer = pulse ? overview() : {};
  const waiting = answer.result?.needs_total ?? 0;
  const failure = lost || answer.error;
  document.title = [failure && "(offline)", waiting > 0 && `(${waiting})`, "agent-mail"].filter(Boolean).join(" ");
  if (answer.result) announce(answer.result.needs);
  show(/** @type {HTMLElement} */ (document.getElementById("page")), [
    header(answer),
    menu(waiting),
    h("main", {}, content()),
    h("footer", {}, pulse && notifySwitch()),
    failure && h("p.lost", { key: "lost", role: "alert" }, `This page is out of date. ${failure} Your drafts are kept.`),
  ]);
}

addEventListener("hashchange", () => {
  noteArrival();
  forgetOutcomes();
  noteOpening();
});
document.addEventListener("visibilitychange", redraw); // A thread in a hidden tab has not been opened yet.
addEventListener("storage", redraw); // Another tab has changed a draft.
for (const kind of ["pointerdown", "keydown", "focus"]) addEventListener(kind, noteLook);
// Mail that comes into an open thread is read only once someone is there.
for (const kind of ["pointerdown", "keydown", "scroll"]) addEventListener(kind, markSeen, true);
noteArrival();
follow(() => keepingPlace(draw));
