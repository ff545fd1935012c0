// Nothing here parses markup: a string is always a text node.

const svgTags = new Set(["svg", "path", "polyline", "rect"]);
const events = ["onclick", "oninput", "onsubmit"];

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

/** `h("a.big", { href }, ...children)`. The attributes may be left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = svgTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name === "class") classes.push(value);
    else if (events.includes(name)) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  element.append(...nodesOf(rest));
  return element;
}

function morph(node, wanted) {
  if (node instanceof Text) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  for (const name of events) node[name] = wanted[name];
  morphChildren(node, [...wanted.childNodes]);
}

function morphChildren(parent, wanted) {
  const identity = (node) => node.nodeName + (node.dataset?.key ?? "");
  const spare = Map.groupBy(parent.childNodes, identity);
  const children = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) morph(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  children.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** A part of a page that is drawn again and again. What stays the same keeps its focus, selection and scrolling. */
export function region(...initial) {
  const element = h("div.region", initial);
  element.show = (...children) => {
    const focused = document.activeElement;
    morphChildren(element, nodesOf(children));
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  };
  return element;
}
