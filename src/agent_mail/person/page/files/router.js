// Addresses. All that says what is on show is in the part after `#`, so Back, reload and any proxy work.

/** @typedef {{ view: string, item: string, query: Record<string, string> }} Place */

/** @returns {Place} */
export function here() {
  const url = new URL(location.hash.replace(/^#\/*/, "/"), location.origin);
  const [view, item] = location.hash ? url.pathname.slice(1).split("/") : [];
  return { view: view || "inbox", item: item ?? "", query: Object.fromEntries(url.searchParams) };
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
