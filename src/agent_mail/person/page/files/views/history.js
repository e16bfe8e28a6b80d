// What has happened: the digest of a stretch of time, and every event.
import { filters, project, section, sheet, tabs } from "../parts.js";
import { here } from "../router.js";
import { digest } from "./digest.js";
import { eventList } from "./events.js";

export function history() {
  const { agent, since = "12h", before } = here().query;
  const wanted = { agent, project: project() };
  return sheet("History", [tabs("since", { "12h": "12 hours", "1d": "Day", "7d": "Week" }), filters()],
    !before && digest({ ...wanted, since }),
    section("Every event", eventList(wanted)));
}
