const byId = (id) => document.getElementById(id);
const overview = JSON.parse(byId("overview").textContent);
const rows = JSON.parse(byId("rows").textContent);

// Strings become text nodes, so nothing from a row, a server or a model is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}
const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const decimal = (value) => (value === null ? "-" : value.toFixed(3));
const signed = (value) => (value > 0 ? "+" : "") + decimal(value);
const tone = (difference) => (difference > 1e-9 ? "good" : difference < -1e-9 ? "bad" : "quiet");
