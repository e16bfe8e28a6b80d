// Describing elements, and updating the page in place. Text only ever becomes text nodes.

/** @typedef {{ tag: string, props: Record<string, any>, children: (Spec | string)[] }} Spec */
/** @typedef {Spec | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

// These would reorder a line or hide words from the reader.
// eslint-disable-next-line no-control-regex
const INVISIBLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

const PROPERTIES = ["value", "defaultValue", "checked"];

/** What each node was last drawn from. @type {WeakMap<Node, { key: string, spec?: Spec }>} */
const drawn = new WeakMap();

/** @param {string} text */
export function visible(text) {
  return text.replace(/\r\n?/g, "\n").replace(INVISIBLE, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/**
 * @param {Child} child
 * @returns {(Spec | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return child ? [child] : [];
}

/**
 * An element. A `key` keeps it, with its focus and scroll position, across updates.
 * @param {string} selector `tag.class.class`
 * @param {Record<string, any>} props
 * @param {Children} children
 * @returns {Spec}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  return { tag, props: { class: classes.join(" "), ...props }, children: flatten(children) };
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, any>} props
 * @param {Record<string, any>} before
 */
function update(element, props, before) {
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name.startsWith("on") || PROPERTIES.includes(name)) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (name === "style") {
      Object.assign(element.style, value);
    } else if (name !== "key" && value !== before[name]) {
      if (value === undefined || value === false || value === "") element.removeAttribute(name);
      else element.setAttribute(name, value === true ? "" : value);
    }
  }
}

/**
 * @param {Spec | string} child
 * @param {string} key
 * @param {Node | undefined} old
 */
function draw(child, key, old) {
  if (typeof child === "string") {
    const node = old ?? document.createTextNode("");
    const text = visible(child);
    if (node.nodeValue !== text) node.nodeValue = text;
    drawn.set(node, { key });
    return node;
  }
  const element = old instanceof HTMLElement ? old : document.createElement(child.tag);
  const before = drawn.get(element)?.spec;
  if (before === child) return element; // A long diff must not slow typing down.
  show(element, child.children); // First, since a select's value needs its options.
  update(element, child.props, before?.props ?? {});
  drawn.set(element, { key, spec: child });
  return element;
}

/**
 * Make `parent` hold this content, changing as little as can be.
 * @param {HTMLElement} parent
 * @param {Child} content
 */
export function show(parent, content) {
  /** @type {Map<string, Spec | string>} */
  const wanted = new Map();
  for (const [place, child] of flatten(content).entries()) {
    const key = typeof child === "string" ? `text ${place}` : `${child.tag} ${child.props.key ?? place}`;
    wanted.set(wanted.has(key) ? `${key} ${place}` : key, child);
  }
  /** @type {Map<string, Node>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = draw(child, key, kept.get(key));
    // Moving an element drops its focus, so the one that has it stays, and the others move around it.
    const stays = node === next || (node.isConnected && node.contains(document.activeElement));
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
