const PAGE = 200;
const HOP_CAP = 6;
const MISSES = {
  never_shown: "never appeared in a tool reply: the server's miss",
  passed_over: overview.hasModel ? "appeared, and was passed over: the model's miss" : "appeared, but past the tenth place",
  cut_short: "a limit or failure came first",
  not_asked: "never appeared, and the model never called this contestant's server",
  unknown: "is not in this imported answer",
};
const names = overview.contestants.map((one) => one.name);
const gain = (row, at) => row.gains[at] ?? 0;
const SHOWN = {
  all: () => true,
  lost: (row) => names.some((_, at) => tone(gain(row, at)) === "bad"),
  won: (row) => names.some((_, at) => tone(gain(row, at)) === "good"),
  failed: (row) => row.cells.flat().some((cell) => cell.outcome !== "answered"),
};

const textColumn = (title, key) => ({ title, value: (row) => row[key], cell: (row) => element("td", {}, row[key]) });
const columns = [
  { title: "row", value: (row) => row.id, cell: (row) => element("td", {}, element("button", { type: "button" }, row.id)) },
  textColumn("repository", "repo"),
  textColumn("category", "category"),
  ...names.map((title, at) => ({
    title,
    numeric: true,
    value: (row) => row.scores[at] ?? -1,
    cell: (row) => element("td", {
      class: "number",
      style: `background: color-mix(in srgb, var(--accent) ${Math.round(28 * row.scores[at])}%, transparent)`,
    }, decimal(row.scores[at])),
  })),
  ...names.slice(1).map((name, before) => ({
    title: names.length > 2 ? `Δ ${name}` : "difference",
    numeric: true,
    value: (row) => gain(row, before + 1),
    cell: (row) => element("td", { class: `number ${tone(gain(row, before + 1))}` }, signed(gain(row, before + 1))),
  })),
];
const view = { column: columns[Math.min(3 + names.length, columns.length - 1)], direction: 1, limit: PAGE };

function drawGrid() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = (row) => [row.id, row.repo, row.language, row.category, ...row.gold].join("\n").toLowerCase().includes(wanted);
  const { value } = view.column;
  const kept = rows.filter(matches).filter(SHOWN[byId("show").value]);
  kept.sort((a, b) => view.direction * ((value(a) > value(b)) - (value(a) < value(b))));
  byId("grid").tBodies[0].replaceChildren(...kept.slice(0, view.limit).map((row) => {
    const tableRow = element("tr", {}, columns.map((column) => column.cell(row)));
    tableRow.onclick = () => openRow(row);
    return tableRow;
  }));
  for (const column of columns) {
    column.head.setAttribute("aria-sort", column !== view.column ? "none" : view.direction > 0 ? "ascending" : "descending");
  }
  byId("count").textContent = `${kept.length} of ${rows.length} rows. Open one to see its answers.`;
  byId("more").hidden = kept.length <= view.limit;
}

function describeFile(row, cell, file, at) {
  if (row.gold.includes(file)) return element("li", { class: "good" }, file, " ✓ gold");
  const hops = cell.hops?.[at] ?? HOP_CAP;
  const remark = !cell.exists[at] ? "no such file" : hops < HOP_CAP ? `${hops} hop${hops > 1 ? "s" : ""} away` : "";
  return element("li", {}, file, " ", element("span", { class: "quiet" }, remark));
}

function answerCard(row, cell, name) {
  const symbols = (cell.symbols ?? []).map((symbol) =>
    element("li", { class: row.goldSymbols?.includes(symbol) ? "good" : "" }, symbol));
  const facts = [`objective ${decimal(cell.objective)}`, cell.outcome, cell.cause, cell.tokens && `${cell.tokens} tokens`];
  return element("div", { class: "card" },
    element("h3", {}, name),
    element("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    element("ol", {}, cell.files.map((file, at) => describeFile(row, cell, file, at))),
    symbols.length > 0 && element("ul", {}, symbols),
    cell.misses.map(([file, miss]) => element("p", { class: "bad" }, `${file} ${MISSES[miss]}`)),
    cell.path.length > 1 && element("p", {}, `Graph path to the gold: ${cell.path.join(" → ")}`));
}

function transcriptCard(cell, name) {
  const steps = cell.transcript?.map(([title, text]) =>
    [element("p", { class: "quiet" }, title), element("pre", { tabindex: 0 }, text)]);
  return element("div", { class: "card" },
    element("h3", {}, `Transcript of ${name}`),
    steps ?? element("p", { class: "quiet" }, "Not in this page. Transcripts stay in the run's evidence folder."));
}

function openRow(row) {
  const dialog = byId("detail");
  const close = element("button", { type: "button" }, "Close");
  const picker = element("select", {}, row.cells[0].map((_, at) => element("option", { value: at }, at + 1)));
  const body = element("div", {});
  const drawAttempt = () => {
    const cells = row.cells.map((attempts) => attempts[picker.value]);
    body.replaceChildren(
      element("div", { class: "cards" }, cells.map((cell, at) => answerCard(row, cell, names[at]))),
      element("div", { class: "cards" }, cells.map((cell, at) => transcriptCard(cell, names[at]))));
  };
  [close.onclick, picker.onchange] = [() => dialog.close(), drawAttempt];
  drawAttempt();
  dialog.replaceChildren(element("div", {},
    element("div", { class: "controls" },
      element("h2", { id: "detail-title" }, row.id), picker.length > 1 && element("label", {}, "Attempt ", picker), close),
    element("p", { class: "quiet" }, [row.repo, row.language, row.category].join(" · ")),
    element("p", {}, "Gold: ", element("span", { class: "good" }, row.gold.join(", "))),
    row.goldSymbols?.length > 0 && element("p", { class: "quiet" }, row.goldSymbols.join(", ")),
    row.report && element("details", {}, element("summary", {}, "The bug report"), element("pre", { tabindex: 0 }, row.report)),
    body));
  dialog.showModal();
}

byId("grid").tHead.append(element("tr", {}, columns.map((column) => {
  column.head = element("th", { scope: "col", class: column.numeric ? "number" : "" }, element("button", { type: "button" }, column.title));
  column.head.onclick = () => {
    Object.assign(view, { column, direction: column === view.column ? -view.direction : 1 });
    drawGrid();
  };
  return column.head;
})));
byId("filter").oninput = byId("show").onchange = drawGrid;
byId("more").onclick = () => {
  view.limit += 5 * PAGE;
  drawGrid();
};
drawGrid();
