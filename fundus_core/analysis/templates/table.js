// The table, its filters and its download. Only one page of rows is ever in the document.
const PAGE = 100;
const form = byId("filter").elements;

function addFilter(filter) {
  change({ filters: [...view.filters.filter((other) => other.column !== filter.column), filter], page: 0 });
}

function showFields() {
  const isText = columnNamed.get(form.column.value)?.isText;
  form.text.hidden = !isText;
  form.least.hidden = form.most.hidden = isText;
}

form.column.append(...groups.map((group) => element("optgroup", { label: group },
  ...columnsOf(group).map((column) => element("option", { value: column.name }, `${column.title} (${column.unit})`)))));
form.column.onchange = showFields;
showFields();
byId("filter").onsubmit = (event) => {
  event.preventDefault();
  const [least, most] = [form.least, form.most].map((field) => (field.value === "" ? null : field.valueAsNumber));
  addFilter({ column: form.column.value, ...(form.text.hidden ? { least, most } : { text: form.text.value }) });
};
byId("search").oninput = (event) => change({ search: event.target.value, page: 0 });
byId("previous-page").onclick = () => turnTo(view.page - 1);
byId("next-page").onclick = () => turnTo(view.page + 1);
byId("include-all").onclick = () => confirm("Put back all the rows that you left out?") && exclude(rows, false);

function turnTo(page) {
  change({ page });
  byId("scroller").scrollTop = 0;
}

const remainingRows = () => listedRows().filter((row) => !excluded.has(row.url));

byId("download").onclick = () => {
  const line = (cells) => `${cells.map((cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(",")}\r\n`;
  const heading = line(["file", "status", "message", ...columns.map((column) => column.heading)]);
  const lines = remainingRows().map((row) => line([row.file, row.status, row.message, ...row.cells]));
  // The byte order mark tells Excel that this is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", heading, ...lines], { type: "text/csv" }));
  element("a", { href, download: "results-selected.csv" }).click();
  URL.revokeObjectURL(href);
};

function sortButton(name, title) {
  const onclick = () => change({ sort: name, descending: view.sort === name && !view.descending, page: 0 });
  return keyed(`sort ${name}`, element("button", { className: "link", onclick }, title));
}

function headingCell(name, properties, ...children) {
  const ariaSort = view.sort === name ? (view.descending ? "descending" : "ascending") : null;
  return element("th", { scope: "col", ariaSort, ...properties }, ...children);
}

function tickBox(key, label, chosen) {
  const checked = chosen.length > 0 && chosen.every((row) => excluded.has(row.url));
  return keyed(key, element("input", { type: "checkbox", ariaLabel: label, title: label, checked, onchange: () => exclude(chosen, !checked) }));
}

function drawHeadings(shownGroups) {
  const all = tickBox("tick all", "Leave out all the listed rows", listedRows());
  byId("results").tHead.replaceChildren(
    element("tr", {},
      headingCell("file", { className: "name", rowSpan: 2 }, element("small", {}, "Tick to leave out"), element("div", {}, all, sortButton("file", "file"))),
      ...["status", "message"].map((name) => headingCell(name, { className: "text", rowSpan: 2 }, sortButton(name, name))),
      ...shownGroups.map((group) => element("th", { className: "group", scope: "colgroup", colSpan: columnsOf(group).length }, group, ...faultsOf(group)))),
    element("tr", {}, ...shownGroups.flatMap(columnsOf).map((column) => (
      headingCell(column.name, { title: column.definition }, sortButton(column.name, column.title), element("small", {}, column.unit))))),
  );
}

function tableRow(row, shownColumns) {
  const picture = row.status === "failed" ? "" : element("img", { loading: "lazy", src: overlayOf(row), alt: "" });
  const opener = element("button", { className: "link", onclick: () => change({ open: row.url }, true) }, picture, row.name);
  return element("tr", { className: `${row.status}${excluded.has(row.url) ? " out" : ""}` },
    element("th", { className: "name", scope: "row" }, element("div", {}, tickBox(`tick ${row.url}`, `Leave out ${row.name}`, [row]), keyed(`open ${row.url}`, opener))),
    element("td", { className: "text status" }, row.status),
    element("td", { className: "text message" }, row.message),
    ...shownColumns.map((column) => {
      const cell = element("td", { textContent: rounded(valueOf(row, column)) });
      cell.dataset.title = column.name;
      return cell;
    }));
}

function filterChip(filter) {
  const { column, least, most, text } = filter;
  const range = text !== undefined ? `is "${text}"` : `${least === null ? "" : `from ${least} `}${most === null ? "" : `to ${most}`}` || "has a value";
  const onclick = () => change({ filters: view.filters.filter((other) => other !== filter), page: 0 });
  return element("button", { title: "Remove this filter", onclick }, `${words(column)} ${range} ✕`);
}

listeners.push(() => {
  const found = listedRows(), first = Math.min(view.page, Math.max(Math.ceil(found.length / PAGE) - 1, 0)) * PAGE;
  const shown = found.slice(first, first + PAGE), shownGroups = groups.filter((group) => !view.hiddenGroups.includes(group));
  const leftOut = rows.filter((row) => excluded.has(row.url)).length;
  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("filters").replaceChildren(...view.filters.map(filterChip));
  byId("groups").replaceChildren("Columns:", ...groups.map((group) => element("label", {}, keyed(`group ${group}`, element("input", {
    type: "checkbox", checked: shownGroups.includes(group), onchange: () => change({ hiddenGroups: toggled(view.hiddenGroups, group) }),
  })), ` ${group}`)));
  drawHeadings(shownGroups);
  const shownColumns = shownGroups.flatMap(columnsOf);
  byId("results").tBodies[0].replaceChildren(...shown.map((row) => tableRow(row, shownColumns)));
  byId("position").textContent = `${shown.length && first + 1}–${first + shown.length} of ${found.length}`;
  byId("previous-page").disabled = first === 0;
  byId("next-page").disabled = first + PAGE >= found.length;
  byId("download").textContent = `Download ${remainingRows().length} rows as CSV`;
  byId("excluded").textContent = leftOut ? `${leftOut} left out` : "";
  byId("include-all").hidden = !leftOut;
});
