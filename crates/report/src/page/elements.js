// The page's data, and the means to draw it.

const byId = (id) => document.getElementById(id);
const overview = JSON.parse(byId("overview").textContent);
const rows = JSON.parse(byId("rows").textContent);
/** The incumbent, then the challengers. A row's `scores`, `gains` and `cells` are in this order. */
const names = overview.contestants.map((contestant) => contestant.name);

// Strings become text nodes, so nothing from a row, a server or a model is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, onclick) {
  return Object.assign(element("button", { type: "button" }, text), { onclick });
}

const decimal = (value) => (value === null ? "-" : value.toFixed(3));
const signed = (value) => (value > 0 ? "+" : "") + decimal(value);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
