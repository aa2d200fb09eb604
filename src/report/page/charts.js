const WIDTH = 360;
const HEIGHT = 190;
const PLOT = { left: 38, right: WIDTH - 24, top: 12, bottom: HEIGHT - 34 };

// A scale over round numbers that cover `values`.
function axis(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(least / step);
  const count = Math.max(Math.ceil(most / step) - first, 1);
  const scale = (value) => from + ((value / step - first) / count) * (to - from);
  scale.ticks = Array.from({ length: count + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)));
  return scale;
}
const line = (x1, y1, x2, y2, style) => shape("line", { x1, y1, x2, y2, class: style });
const label = (x, y, anchor, text, style = "") => shape("text", { x, y, "text-anchor": anchor, class: style }, text);
const short = (name) => (name.length > 24 ? name.slice(0, 23) + "…" : name);

function chart(title, x, xTitle, y, marks) {
  const across = x.ticks.map((tick) => [
    line(x(tick), PLOT.top, x(tick), PLOT.bottom, "rule"),
    label(x(tick), PLOT.bottom + 14, "middle", tick.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })),
  ]);
  const up = (y ? y.ticks : []).map((tick) => [
    line(PLOT.left, y(tick), PLOT.right, y(tick), "rule"),
    label(PLOT.left - 5, y(tick) + 4, "end", String(tick)),
  ]);
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title };
  const picture = shape("svg", attributes, across, up, label(WIDTH / 2, HEIGHT - 4, "middle", xTitle), marks);
  byId("charts").append(element("figure", { class: "card" }, element("h3", {}, title), picture));
}

function drawDifferences(comparisons) {
  const { margin, incumbent } = comparisons[0];
  const x = axis([0, margin, ...comparisons.flatMap((one) => one.interval)], 20, PLOT.right);
  const marks = comparisons.map((one, at) => {
    const y = PLOT.top + ((at + 0.65) / comparisons.length) * (PLOT.bottom - PLOT.top);
    const middle = x(one.mean_difference ?? 0);
    const name = `${short(one.challenger)} ${signed(one.mean_difference)}`;
    return shape("g", { class: one.decision },
      line(x(one.interval[0]), y, x(one.interval[1]), y, "mark"),
      shape("circle", { cx: middle, cy: y, r: 4, class: "mark" }),
      label(Math.min(Math.max(middle, 80), WIDTH - 80), y - 9, "middle", name, "name"));
  });
  const bars = [0, margin].map((at) => line(x(at), PLOT.top, x(at), PLOT.bottom, "dashed"));
  chart("Paired difference, with its interval", x, `objective less that of ${short(incumbent)}`, null, [bars, marks]);
}

function drawQuality(title, xTitle, key) {
  const points = overview.contestants.filter((one) => one[key] !== null && one.objective !== null);
  const x = axis([0, ...points.map((one) => one[key])], PLOT.left, PLOT.right);
  const y = axis([0, 1], PLOT.bottom, PLOT.top);
  const taken = [];
  const marks = [...points].sort((a, b) => b.objective - a.objective).map((one) => {
    const [cx, cy] = [x(one[key]), y(one.objective)];
    const [low, high] = one.interval ?? [one.objective, one.objective];
    const toLeft = cx > WIDTH * 0.6;
    const below = taken.filter(([otherX]) => Math.abs(otherX - cx) < 100).map(([, otherY]) => otherY + 12);
    const nameY = Math.max(cy + 4, ...below);
    taken.push([cx, nameY]);
    return shape("g", { class: "accent" },
      line(cx, y(low), cx, y(high), "mark"),
      shape("circle", { cx, cy, r: 4, class: "mark" }),
      label(cx + (toLeft ? -9 : 9), nameY, toLeft ? "end" : "start", short(one.name), "name"));
  });
  chart(title, x, xTitle, y, marks);
}

function drawPath({ challenger, sequential: { wealth, threshold } }) {
  const sides = [0, 1].map((side) => [0, ...wealth.map((pair) => Math.max(Math.log10(pair[side]), -2))]);
  const x = axis([0, wealth.length], PLOT.left, PLOT.right);
  const y = axis([-2, Math.log10(threshold) + 0.3], PLOT.bottom, PLOT.top);
  const bar = y(Math.log10(threshold));
  const paths = sides.map((side, at) => shape("polyline", {
    class: `path ${at ? "bad" : "good"}`,
    "stroke-dasharray": at ? "2 2" : "none",
    points: side.map((value, row) => `${x(row)},${y(value)}`).join(" "),
  }));
  const marks = [line(PLOT.left, bar, PLOT.right, bar, "dashed"), label(PLOT.left + 4, bar + 12, "start", "decides here"), paths];
  chart(`Sequential test of ${challenger}`, x, "rows; log10 of the evidence for (solid) and against (dotted)", y, marks);
}

if (overview.comparisons.length) drawDifferences(overview.comparisons);
if (overview.hasModel) {
  drawQuality("Objective against tokens", "model tokens a cell", "tokens");
  drawQuality("Objective against cost", "USD a cell", "usd");
} else {
  drawQuality("Objective against tokens", "tokens in a reply; no model ran, so the cost is 0", "replyTokens");
  drawQuality("Objective against time", "seconds a cell, with indexing", "seconds");
}
overview.comparisons.filter((one) => one.sequential).forEach(drawPath);
