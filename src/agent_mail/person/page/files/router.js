// Addresses, and the person's place at each. All that says what is on show is in the part after `#`, so Back, reload and any proxy work.

/** @typedef {{ view: string, item: string, query: Record<string, string> }} Place */

/** @returns {Place} */
export function here() {
  const url = new URL(location.hash.replace(/^#\/*/, "/"), location.origin);
  const [view, item] = location.hash ? url.pathname.slice(1).split("/") : [];
  return { view: view || "inbox", item: (item ?? "").replace(/%3a/gi, ":"), query: Object.fromEntries(url.searchParams) };
}

/**
 * @param {string} view
 * @param {string} [item] A message's id or an agent's name.
 * @param {Record<string, string | number | undefined>} [query]
 */
export function address(view, item = "", query = {}) {
  const given = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) given.set(name, String(value));
  }
  const path = item ? `#/${view}/${item}` : `#/${view}`;
  return given.size ? `${path}?${given}` : path;
}

/**
 * The present address with some of its query changed. A list then starts from its first page, unless one is named.
 * @param {Record<string, string | number | undefined>} changes
 */
export function changed(changes) {
  const { view, item, query } = here();
  return address(view, item, { ...query, before: undefined, ...changes });
}

/** @param {string} to */
export function go(to) {
  location.hash = to;
}

/** How far each pane was scrolled, and the link that had the focus, by entry of the browser's history. @typedef {{ tops: number[], link: string | null }} Spot */
/** @type {Map<number, Spot>} */
const spots = new Map();
/** @type {Spot | undefined} */
let returningTo;
let entry = 0;

const panes = () => [...document.querySelectorAll("main .scroll, main .split")];

/** Call it while the last address is still on show. */
export function noteArrival() {
  spots.set(entry, { tops: panes().map((pane) => pane.scrollTop), link: document.activeElement?.getAttribute("href") ?? null });
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
  returningTo = spots.get(entry);
}

/**
 * Draw, and keep the keyboard's focus: if its element goes, the nearest one around that gets it.
 * @param {() => void} draw
 */
export function keepingPlace(draw) {
  const around = [];
  for (let each = document.activeElement; each instanceof HTMLElement && each !== document.body; each = each.parentElement) around.push(each);
  draw();
  const heir = around.find((each) => each.isConnected && !each.matches(":disabled"));
  if (heir && heir !== around[0]) {
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
  if (!returningTo || document.querySelector(".loading")) return;
  const { tops, link } = returningTo;
  returningTo = undefined;
  panes().forEach((pane, place) => pane.scrollTo(0, tops[place] ?? 0));
  [...document.links].find((each) => each.getAttribute("href") === link)?.focus({ preventScroll: true });
}
