// All mail, newest first, and searching it.
import { h } from "../dom.js";
import { filters, pager, project, steady } from "../lists.js";
import { inline } from "../markdown.js";
import { calm, loaded, sheet, tag, when } from "../parts.js";
import { address, changed, go, here } from "../router.js";
import { lookAgain, use } from "../server.js";

/** @import { SentMessage } from "../types.js" */

/** @param {SentMessage} message */
function row(message) {
  const others = message.recipients.length > 1 ? ` and ${message.recipients.length - 1} more` : "";
  return h("a.row", { href: address("thread", message.id) },
    h("span.line", {}, h("span.who", {}, `${message.sender} → ${message.recipients[0]}${others}`),
      message.is_notice && tag("notice"), message.via && tag(`via ${message.via}`, "warn"), message.retracted !== undefined && tag("taken back", "warn"), h("span.end", {}, when(message.created))),
    h("span.subject", {}, h("strong", {}, message.subject), h("span.dim", {}, " ", message.note ? `Note: ${message.note}` : inline(message.body, false))));
}

/** @param {string} words */
function searchBox(words) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    go(changed({ q: String(new FormData(event.target).get("q")).trim() }));
    lookAgain("mail");
  };
  // Only a default, so that an update leaves alone what is being typed.
  const input = h("input", { key: words, type: "search", name: "q", defaultValue: words, "aria-label": "Search mail", placeholder: 'Words, or "a phrase"' });
  return h("form.search", { role: "search", onsubmit }, input, h("button", {}, "Search"));
}

export function mail() {
  const { q = "", agent, before } = here().query;
  const wanted = { words: q || undefined, agent, project: project(), before: Number(before) || undefined };
  return sheet("Mail", [searchBox(q), filters()],
    loaded(use("mail", wanted), (found) => [
      !found.mail.length && calm(q ? "No mail has all of those words." : "There is no such mail."),
      steady({ name: "mail", scope: wanted, rows: found.mail, key: (message) => message.id, draw: row }),
      found.mail.length > 0 && pager(found.before, found.left ?? 0, q ? "There are no older matches." : "This is the first message."),
    ]));
}
