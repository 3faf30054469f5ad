// The viewer: one photograph with its marks as shapes, in the photograph's own pixels.
const viewer = byId("viewer"), stage = byId("stage");
const ZONES = "zones_and_widths", MOST_ZOOM = 40;
const colours = Object.fromEntries([...data.structures, { name: ZONES, colour: [255, 255, 255] }].map(({ name, colour }) => [name, `rgb(${colour})`]));
let current = null, whole = [0, 0, 1, 1], seen = whole;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const circle = ([cx, cy, r]) => shape("circle", { cx, cy, r });

/** A page that is opened from a file may load scripts, but not data. */
function load(row) {
  stage.replaceChildren();
  if (row.status === "failed") return;
  const script = element("script", { src: marksOf(row) });
  script.onload = script.onerror = () => {
    script.remove();
    if (row !== current) return;
    if (script.marks) drawPhotograph(row, script.marks);
    else byId("verdict").append(" Its pictures are missing: keep this page beside the folder viewer.");
  };
  document.head.append(script);
}

function drawPhotograph(row, marks) {
  const [left, top, width, height] = marks.box, unit = Math.max(width, height) / 100;
  whole = [left - 0.5, top - 0.5, width, height];
  const layer = (name, ...shapes) => shape("g", { "data-layer": name, color: colours[name] }, ...shapes);
  const widths = Object.entries(marks.widths).flatMap(([name, cuts]) => cuts.flatMap(([x1, y1, x2, y2]) => [
    shape("line", { x1, y1, x2, y2 }),
    shape("text", { x: Math.max(x1, x2) + unit / 2, y: (y1 + y2) / 2, "font-size": 1.4 * unit }, `${name[0].toUpperCase()} ${Math.hypot(x2 - x1, y2 - y1).toFixed(1)}`),
  ]));
  stage.replaceChildren(
    shape("image", { href: photographOf(row), x: whole[0], y: whole[1], width, height, preserveAspectRatio: "none" }),
    ...Object.entries(marks.paths).map(([name, d]) => layer(name, shape("path", { d }), ...marks.rings[name].map(circle))),
    ...Object.entries(marks.points).filter(([, point]) => point).map(([name, [x, y]]) => layer(name, ...[[1, 0], [0, 1]].map(([dx, dy]) => (
      shape("line", { x1: x - dx * unit, y1: y - dy * unit, x2: x + dx * unit, y2: y + dy * unit }))))),
    layer(ZONES, ...marks.circles.map(circle), ...widths),
  );
  look(whole);
  showMarks();
}

function showMarks() {
  stage.classList.toggle("outline", view.outline);
  for (const layer of stage.querySelectorAll("g")) layer.toggleAttribute("hidden", !view.marks || view.hiddenMarks.includes(layer.dataset.layer));
}

/** The middle of what is seen stays on the photograph. */
function look([x, y, width, height]) {
  const within = (start, size, axis) => Math.min(Math.max(start + size / 2, whole[axis]), whole[axis] + whole[axis + 2]) - size / 2;
  seen = [within(x, width, 0), within(y, height, 1), width, height];
  stage.setAttribute("viewBox", seen.join(" "));
}

function zoom(factor, { x, y } = { x: seen[0] + seen[2] / 2, y: seen[1] + seen[3] / 2 }) {
  const share = Math.min(Math.max(seen[2] / factor, whole[2] / MOST_ZOOM), whole[2]) / seen[2];
  look([x - (x - seen[0]) * share, y - (y - seen[1]) * share, seen[2] * share, seen[3] * share]);
}

const pan = (right, down) => look([seen[0] + right, seen[1] + down, seen[2], seen[3]]);

function step(direction) {
  const found = listedRows(), place = found.indexOf(current) + direction;
  if (found[place]) change({ open: found[place].url, page: Math.floor(place / PAGE) });
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.4)), new DOMPoint(event.clientX, event.clientY).matrixTransform(stage.getScreenCTM().inverse()));
}, { passive: false });
let pointer = null;
stage.onpointerdown = (event) => { pointer = event; stage.setPointerCapture(event.pointerId); };
stage.onlostpointercapture = () => { pointer = null; };
stage.onpointermove = (event) => {
  if (pointer?.pointerId !== event.pointerId) return;
  const scale = stage.getScreenCTM().a;
  pan((pointer.clientX - event.clientX) / scale, (pointer.clientY - event.clientY) / scale);
  pointer = event;
};

// Each control's id, its keys, and what it does.
const ACTIONS = [
  ["previous", ["ArrowLeft"], () => step(-1)],
  ["next", ["ArrowRight"], () => step(1)],
  ["zoom-in", ["+", "="], () => zoom(1.6)],
  ["zoom-out", ["-"], () => zoom(1 / 1.6)],
  ["fit", ["0"], () => look(whole)],
  ["marks", ["m", "M"], () => change({ marks: !view.marks })],
  ["outline", ["o", "O"], () => change({ outline: !view.outline })],
  ["leave-out", ["x", "X"], () => exclude([current], !excluded.has(current.url))],
  ["close", ["Escape"], () => (history.state?.opened ? history.back() : change({ open: "" }))],
];
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
for (const [id, , action] of ACTIONS) byId(id).onclick = action;
addEventListener("keydown", (event) => {
  const panned = event.shiftKey && PANS[event.key], action = ACTIONS.find(([, keys]) => keys.includes(event.key));
  if (!current || event.ctrlKey || event.metaKey || event.altKey || !(panned || action)) return;
  event.preventDefault();
  if (panned) pan(...panned.map((sign) => (sign * seen[2]) / 8));
  else action[2]();
});

function drawFigures(row) {
  byId("title").textContent = row.name;
  byId("verdict").className = row.status;
  byId("verdict").replaceChildren(element("span", { className: "status" }, `Status: ${row.status}.`), ` ${row.message}`);
  byId("figures").replaceChildren(...groups.flatMap((group) => {
    const filled = columnsOf(group).filter((column) => row.cells[column.place]);
    return filled.length ? [
      element("tr", {}, element("th", { className: "group", colSpan: 2 }, group, ...faultsOf(group))),
      ...filled.map((column) => element("tr", { title: column.definition },
        element("th", {}, column.title, " ", element("small", { className: "note" }, column.isText ? "" : column.unit)), element("td", {}, rounded(valueOf(row, column))))),
    ] : [];
  }));
}

listeners.push(() => {
  const before = current, found = listedRows();
  current = rowAt.get(view.open) ?? null;
  if (!current) {
    if (before) {
      viewer.close();
      const page = Math.floor(found.indexOf(before) / PAGE);
      if (page >= 0 && page !== view.page) change({ page });
      focusOn(`open ${before.url}`);
    }
    return;
  }
  if (current !== before) {
    drawFigures(current);
    load(current);
  }
  const place = found.indexOf(current);
  byId("place").textContent = place < 0 ? "not among the listed rows" : `${place + 1} of ${found.length}`;
  byId("previous").disabled = place < 1;
  byId("next").disabled = place + 1 >= found.length;
  byId("leave-out").checked = excluded.has(current.url);
  byId("marks").checked = view.marks;
  byId("outline").checked = view.outline;
  byId("legend").replaceChildren(...Object.entries(colours).map(([name, colour]) => element("label", {},
    keyed(`mark ${name}`, element("input", {
      type: "checkbox", checked: !view.hiddenMarks.includes(name), onchange: () => change({ hiddenMarks: toggled(view.hiddenMarks, name) }),
    })),
    element("span", { className: "swatch", style: `background: ${colour}; print-color-adjust: exact` }), words(name))));
  showMarks();
  if (!viewer.open) viewer.showModal();
});
