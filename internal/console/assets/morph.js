// Changes a part of the page into a newer copy of it, in place. Elements stay the same objects, so the focus, the
// scroll position and what has been typed or ticked stay too.

/**
 * @param {Element} shown
 * @param {Element} fresh is taken apart
 */
export function morph(shown, fresh) {
  copyAttributes(shown, fresh);
  const byId = new Map([...shown.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  byId.forEach((child, id) => wanted.has(id) || child.remove());

  let next = shown.firstChild;
  for (const node of [...fresh.childNodes]) {
    const old = idOf(node) ? byId.get(idOf(node)) : firstLike(node, next);
    if (!old) {
      shown.insertBefore(node, next);
      continue;
    }
    if (old === next || old.contains(document.activeElement)) {
      next = skipTo(old, next); // moving it would lose the focus
    } else {
      shown.insertBefore(old, next);
    }
    if (old instanceof Element && node instanceof Element) {
      morph(old, node);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
  }
  skipTo(null, next);
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * Returns the first node of the same kind that has no id, from a node on.
 * @param {Node} node
 * @param {ChildNode | null} from
 */
function firstLike(node, from) {
  while (from && (from.nodeName !== node.nodeName || idOf(from))) from = from.nextSibling;
  return from;
}

/**
 * Takes out the nodes before a goal, and returns the one after it.
 * @param {ChildNode | null} goal
 * @param {ChildNode | null} from
 */
function skipTo(goal, from) {
  while (from && from !== goal) {
    const passed = from;
    from = from.nextSibling;
    passed.remove();
  }
  return goal && goal.nextSibling;
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) {
      shown.removeAttribute(name);
    } else {
      shown.setAttribute(name, value);
    }
  }
}
