// Axes, frames and labels, for any chart.

const LABEL_HEIGHT = 14;
/** A generous mean, since a label is placed before it can be measured. */
const CHARACTER_WIDTH = 8;
const MAX_NAME = 20;

const line = (x1, y1, x2, y2, style) => shape("line", { x1, y1, x2, y2, class: style });
const label = (x, y, anchor, text, style = "") => shape("text", { x, y, "text-anchor": anchor, class: style }, text);
const short = (name) => (name.length > MAX_NAME ? name.slice(0, MAX_NAME - 1) + "…" : name);
const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** The size of a picture, and the edges of the area inside its axes. */
function frameOf(width, height, left) {
  return { width, height, left, right: width - 26, top: 10, bottom: height - 38 };
}

/** A scale from `from` to `to`, over round numbers that cover `values`. */
function axis(values, from, to) {
  const least = Math.min(...values);
  const most = Math.max(...values);
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  const scale = (value) => from + ((value / step - first) / steps) * (to - from);
  scale.ticks = Array.from({ length: steps + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)));
  return scale;
}

function across(frame, x, title, show = compact) {
  const ticks = x.ticks.map((tick) => [
    line(x(tick), frame.top, x(tick), frame.bottom, "rule"),
    label(x(tick), frame.bottom + 16, "middle", show(tick)),
  ]);
  return [ticks, label(frame.width / 2, frame.height - 4, "middle", title)];
}

function upward(frame, y, title, show = compact) {
  const ticks = y.ticks.map((tick) => [
    line(frame.left, y(tick), frame.right, y(tick), "rule"),
    label(frame.left - 6, y(tick) + 4, "end", show(tick)),
  ]);
  const turned = label(-(frame.top + frame.bottom) / 2, 12, "middle", title);
  turned.setAttribute("transform", "rotate(-90)");
  return [ticks, turned];
}

function picture(frame, description, ...marks) {
  const viewBox = `0 0 ${frame.width} ${frame.height}`;
  return shape("svg", { viewBox, role: "img", "aria-label": description }, marks);
}

function overlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

/** The box nearest to a point that holds `text` inside the frame, clear of the boxes in `taken`. */
function freeBox(frame, x, y, text, taken) {
  const width = text.length * CHARACTER_WIDTH;
  const boxes = [];
  for (let gap = 5; gap < frame.height; gap += LABEL_HEIGHT) {
    for (const top of [y - gap - LABEL_HEIGHT, y + gap]) {
      for (const wanted of [x + 7, x - 7 - width]) {
        const left = Math.max(frame.left + 2, Math.min(wanted, frame.width - width));
        boxes.push({ left, right: left + width, top, bottom: top + LABEL_HEIGHT, gap });
      }
    }
  }
  const inside = boxes.filter((box) => box.top >= 0 && box.bottom <= frame.bottom);
  return inside.find((box) => !taken.some((other) => overlap(box, other))) ?? inside[0];
}

/** Names a point, and adds the name's box to `taken`. A name that stands far off gets a line to its point. */
function nameBeside(frame, x, y, text, taken) {
  const box = freeBox(frame, x, y, text, taken);
  taken.push(box);
  const isLeft = box.right <= x;
  const edge = isLeft ? box.right : box.left;
  const name = label(edge, box.bottom - 3, isLeft ? "end" : "start", text, "name");
  if (box.gap < LABEL_HEIGHT) return name;
  return [line(x, y, edge, box.top + LABEL_HEIGHT / 2, "leader"), name];
}
