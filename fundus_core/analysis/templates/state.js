// The report's data, and what the reader has chosen. The view lives in the address, so Back and a reload keep it.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const words = (name) => name.replaceAll("_", " ");

const columns = data.columns.map((column, place) => ({
  ...column, place, isText: column.unit === "text", title: words(column.name.replace(/_(px|um|degrees|percent_.*)$/, "")),
}));
for (const column of columns) column.title = column.title.replace(/^(crae|crve|avr)$/, (name) => name.toUpperCase());
const columnNamed = new Map(columns.map((column) => [column.name, column]));
const groups = [...new Set(columns.map((column) => column.group))];
const columnsOf = (group) => columns.filter((column) => column.group === group);

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const rows = data.rows
  .map(([name, file, url, status, message, cells]) => ({ name, file, url, status, message, cells: cells.split("\t") }))
  .sort((a, b) => byName(a.name, b.name));
const rowAt = new Map(rows.map((row) => [row.url, row]));
const [overlayOf, photographOf, marksOf] = data.paths.map((path) => (row) => path.replace("*", () => row.url));

/** A number or a text, or null for an empty cell. */
function valueOf(row, column) {
  const cell = row.cells[column.place];
  return cell ? (column.isText ? cell : Number(cell)) : null;
}

const rounded = (value) => (typeof value === "number" ? String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4))) : value ?? "");

/** Children that are strings stay text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const START = {
  status: "", search: "", filters: [], sort: "file", descending: false, page: 0, hiddenGroups: [],
  open: "", marks: true, outline: false,
  hiddenMarks: data.structures.some(({ name }) => name === "arteries") ? ["vessels"] : [],
};
let view = START;
const listeners = [];

function readAddress() {
  try {
    view = { ...START, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    view = START;
  }
  view.filters = view.filters.filter((filter) => columnNamed.has(filter.column));
  redraw();
}

/** Opening a photograph is a step that Back undoes. Any other change replaces the current step. */
function change(changes, isStep = false) {
  view = { ...view, ...changes };
  const changed = Object.entries(view).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(START[key]));
  const address = `#${encodeURIComponent(JSON.stringify(Object.fromEntries(changed)))}`;
  if (isStep) history.pushState({ opened: true }, "", address);
  else history.replaceState(history.state, "", address);
  redraw();
}

const toggled = (list, item) => (list.includes(item) ? list.filter((other) => other !== item) : [...list, item]);

/** Elements are made anew, so the focus goes to the one that has the same key. */
function redraw() {
  const key = document.activeElement?.dataset?.key;
  for (const listener of listeners) listener();
  if (key && document.activeElement === document.body) focusOn(key);
}

const focusOn = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();

function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

// The rows that are left out are hours of work, so the browser keeps them, and Back does not undo them.
const STORE = `fundus-left-out:${location.pathname}`;
const stored = () => JSON.parse(localStorage.getItem(STORE) ?? "[]");
let excluded = new Set();
try {
  excluded = new Set(stored());
} catch { /* The browser refuses storage, so the ticks last until the page is closed. */ }

function exclude(chosen, leaveOut) {
  for (const row of chosen) excluded[leaveOut ? "add" : "delete"](row.url);
  try {
    localStorage.setItem(STORE, JSON.stringify([...excluded]));
  } catch { /* As above. */ }
  redraw();
}

let listed = { key: null, rows };

/** The rows that pass the filters, in the chosen order. Empty cells go last either way. */
function listedRows() {
  const key = JSON.stringify([view.status, view.search, view.filters, view.sort, view.descending]);
  if (key === listed.key) return listed.rows;
  const wanted = view.search.toLowerCase(), direction = view.descending ? -1 : 1;
  let found = rows.filter((row) => (!view.status || row.status === view.status)
    && (!wanted || `${row.name}\n${row.message}`.toLowerCase().includes(wanted))
    && view.filters.every((filter) => passes(valueOf(row, columnNamed.get(filter.column)), filter)));
  if (view.sort === "file") {
    if (view.descending) found.reverse();
  } else {
    const column = columnNamed.get(view.sort);
    found = found.map((row) => [column ? valueOf(row, column) : row[view.sort] || null, row])
      .sort(([a], [b]) => (a === null) - (b === null) || direction * ((a > b) - (a < b))).map(([, row]) => row);
  }
  listed = { key, rows: found };
  return found;
}

function passes(value, { least, most, text }) {
  if (text !== undefined) return (value ?? "").toLowerCase() === text.trim().toLowerCase();
  return value !== null && value >= (least ?? -Infinity) && value <= (most ?? Infinity);
}

function start() {
  addEventListener("popstate", readAddress);
  addEventListener("storage", () => { excluded = new Set(stored()); redraw(); });
  readAddress();
}
