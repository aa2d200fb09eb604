// The charts. Each is drawn for the width that it has, so that its text is the same size on any screen.

function addChart(title, caption, draw) {
  const holder = element("div", {});
  const figure = element("figure", { class: "card" },
    element("figcaption", {}, element("h3", {}, title), element("p", { class: "quiet" }, caption)),
    holder);
  byId("charts").append(figure);
  return () => holder.replaceChildren(draw(holder.clientWidth));
}

/** `measure` is one of `overview.costs`. */
function drawAccuracyAgainst(measure, width) {
  const frame = frameOf(width, 260, 52);
  const points = measure.points.map(({ name, mean, interval }) => {
    const { objective, interval: accuracy } = overview.contestants[names.indexOf(name)];
    return { name, cost: mean, costs: interval ?? [mean, mean], objective, objectives: accuracy ?? [objective, objective] };
  });
  const x = axis([0, ...points.flatMap((point) => point.costs)], frame.left, frame.right);
  const y = axis([0.5, 1, ...points.flatMap((point) => point.objectives)], frame.bottom, frame.top);

  const taken = [];
  const marks = points.map((point) => {
    const cx = x(point.cost);
    const cy = y(point.objective);
    const [left, right] = point.costs.map(x);
    const [bottom, top] = point.objectives.map(y);
    taken.push({ left: left - 4, right: right + 4, top: cy - 4, bottom: cy + 4 });
    taken.push({ left: cx - 2, right: cx + 2, top, bottom });
    return shape("g", { class: point.name === names[0] ? "quiet" : "accent" },
      line(left, cy, right, cy, "whisker"),
      line(cx, bottom, cx, top, "whisker"),
      shape("circle", { cx, cy, r: 5, class: "point" }));
  });
  const labels = points.map((point) => nameBeside(frame, x(point.cost), y(point.objective), short(point.name), taken));
  const showCost = (cost) => measure.sign + compact(cost);
  const description = points.map((point) => `${point.name}: ${decimal(point.objective)} for ${showCost(point.cost)}`);
  return picture(frame, `${measure.title}. ${description.join("; ")}`,
    across(frame, x, measure.unit, showCost), upward(frame, y, "accuracy (the objective)"), marks, labels);
}

function drawDifferences(comparisons, width) {
  const frame = frameOf(width, Math.max(60 + 44 * comparisons.length, 220), 26);
  const { margin } = comparisons[0];
  const x = axis([0, margin, ...comparisons.flatMap((comparison) => comparison.interval)], frame.left, frame.right);
  const describe = (comparison) => `${short(comparison.challenger)} ${signed(comparison.mean_difference)}`;
  const marks = comparisons.map((comparison, at) => {
    const y = frame.top + ((at + 0.65) / comparisons.length) * (frame.bottom - frame.top);
    const [low, high] = comparison.interval.map(x);
    const cx = x(comparison.mean_difference);
    const text = describe(comparison);
    const half = (text.length * CHARACTER_WIDTH) / 2;
    return shape("g", { class: comparison.decision },
      line(low, y, high, y, "whisker"),
      shape("circle", { cx, cy: y, r: 5, class: "point" }),
      label(Math.min(Math.max(cx, half), width - half), y - 10, "middle", text, "name"));
  });
  const bars = [0, margin].map((value) => line(x(value), frame.top, x(value), frame.bottom, "dashed"));
  return picture(frame, comparisons.map(describe).join("; "),
    across(frame, x, "below 0 is worse, above is better"), bars, marks);
}

function drawEvidence({ wealth, threshold }, width) {
  const LEAST = -2;
  const frame = frameOf(width, 220, 58);
  const x = axis([0, Math.max(wealth.length, 4)], frame.left, frame.right);
  const sides = [0, 1].map((side) => [0, ...wealth.map((pair) => Math.max(Math.log10(pair[side]), LEAST))]);
  const y = axis([LEAST, Math.log10(threshold) + 0.3, ...sides.flat()], frame.bottom, frame.top);
  const paths = sides.map((side, at) => shape("polyline", {
    class: at === 0 ? "path good" : "path bad",
    "stroke-dasharray": at === 0 ? "none" : "2 2",
    points: side.map((value, row) => `${x(row)},${y(value)}`).join(" "),
  }));
  const bar = y(Math.log10(threshold));
  return picture(frame, `The evidence after each of ${count(wealth.length, "row")}`,
    across(frame, x, "rows"), upward(frame, y, "evidence", (power) => compact(10 ** power)),
    line(frame.left, bar, frame.right, bar, "dashed"), label(frame.left + 4, bar + 14, "start", "enough for a finding"), paths);
}

function addCharts() {
  const [mainCost, ...otherCosts] = overview.costs;
  const addCost = (measure) => addChart(measure.title, measure.caption, (width) => drawAccuracyAgainst(measure, width));
  const comparisons = overview.comparisons.filter((comparison) => comparison.mean_difference !== null);
  const painters = [];
  if (mainCost) painters.push(addCost(mainCost));
  if (comparisons.length > 0) {
    const { margin } = comparisons[0];
    let caption = "Row by row, on the objective's scale of 0 to 1. A bar holds the differences that these rows " +
      "can't rule out. While it crosses the dashed line at zero, the two are not told apart.";
    if (margin > 0) caption += ` To count as better, all of it must pass the margin of ${margin}.`;
    painters.push(addChart(`Difference in accuracy from ${names[0]}`, caption, (width) => drawDifferences(comparisons, width)));
  }
  painters.push(...otherCosts.map(addCost));
  for (const { challenger, sequential } of comparisons) {
    if (!sequential) continue;
    const caption = "The test looks after each row, and stops once the evidence is strong enough that it is " +
      "better (the solid line) or worse (the dotted one).";
    painters.push(addChart(`Evidence on ${challenger}, row by row`, caption, (width) => drawEvidence(sequential, width)));
  }

  const paint = () => painters.forEach((painter) => painter());
  paint();
  addEventListener("resize", paint);
}
