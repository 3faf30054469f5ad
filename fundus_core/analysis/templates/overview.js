// The first screen: the counts and the histograms. Also the glossary.
const BINS = 20, OUTLIERS_A_SIDE = 2;

listeners.push(() => byId("counts").replaceChildren(...["", "ok", "ungradable", "failed"].map((status) => keyed(
  `status ${status}`,
  element(
    "button",
    { ariaPressed: view.status === status, onclick: () => change({ status, page: 0 }) },
    element("b", {}, rows.filter((row) => !status || row.status === status).length.toLocaleString("en")), ` ${status || "in all"}`,
  ),
))));

function histogram(column) {
  const measured = rows.filter((row) => row.cells[column.place]);
  const values = new Float64Array(measured.map((row) => valueOf(row, column))), sorted = values.slice().sort();
  const caption = element("figcaption", { title: column.definition }, element("b", {}, column.title), element("div", { className: "note" }, column.unit));
  if (!sorted.length) return element("figure", {}, caption, "No photograph has a value.");
  const quantile = (share) => (sorted[Math.floor(share * (sorted.length - 1))] + sorted[Math.ceil(share * (sorted.length - 1))]) / 2;
  const least = sorted[0], most = sorted.at(-1);

  const bins = Array.from({ length: BINS }, () => ({ count: 0 }));
  for (const value of sorted) {
    const bin = bins[most > least ? Math.min(Math.floor((BINS * (value - least)) / (most - least)), BINS - 1) : BINS / 2];
    bin.count += 1;
    bin.least ??= value;
    bin.most = value;
  }
  const highest = Math.max(...bins.map((bin) => bin.count));
  const bars = bins.map(({ count, least, most }) => element("button", {
    disabled: !count, tabIndex: -1, // The table's own filter does the same by keyboard.
    title: count ? `${count} from ${rounded(least)} to ${rounded(most)}` : "none",
    style: `--height: ${count && Math.max((100 * count) / highest, 4)}%`,
    onclick: () => { addFilter({ column: column.name, least, most }); byId("photographs").scrollIntoView(); },
  }));

  // Tukey's fences.
  const reach = 1.5 * (quantile(0.75) - quantile(0.25));
  const extreme = [
    ...sorted.slice(-OUTLIERS_A_SIDE).filter((value) => value > quantile(0.75) + reach).reverse(),
    ...sorted.slice(0, OUTLIERS_A_SIDE).filter((value) => value < quantile(0.25) - reach),
  ];
  const outliers = extreme.map((value) => {
    const place = values.indexOf(value), row = measured[place];
    values[place] = NaN; // The next of the same value is another photograph.
    return element("button", { className: "link", title: row.name, onclick: () => change({ open: row.url }, true) }, `${rounded(value)} ${row.name}`);
  });
  return element("figure", {}, caption, element("div", { className: "bins" }, ...bars),
    element("div", { className: "axis note" }, ...[least, most].map((value) => element("span", {}, rounded(value)))),
    element("div", {}, `median ${rounded(quantile(0.5))}, n = ${sorted.length}`),
    element("div", { className: "outliers" }, ...outliers));
}

const faultsOf = (group) => Object.entries(data.faults[group] ?? {}).map(([model, faults]) => (
  element("div", { className: "fault", title: faults }, `Model ${model}: ${faults}`)));

byId("histograms").append(...columns.filter((column) => column.main).map(histogram));
byId("glossary").append(...groups.map((group) => element("section", {}, element("h3", {}, group), ...faultsOf(group),
  element("dl", {}, ...columnsOf(group).flatMap((column) => [
    element("dt", {}, column.name, " ", element("small", { className: "note" }, column.unit)), element("dd", {}, column.definition.replaceAll("`", "")),
  ])))));
