"use strict";

const CARDS_PER_PAGE = 60;
const FAILURES_PER_STEP = 100;
const COLOURINGS = { part: "Parts", name: "Names", original: "Original" };

// RUN.shapes comes in order of id, and sorting is stable.
const ORDERS = {
  least: (one, other) => one.confidence - other.confidence,
  most: (one, other) => other.confidence - one.confidence,
  id: () => 0,
};

const viewer = new Viewer();
const listing = { entries: [], page: 0 };
const cards = new Cards(byId("cards"));

function showSummary() {
  const total = RUN.shapes.reduce((sum, { confidence }) => sum + confidence, 0);
  document.title = `${RUN.title} · zerops-label report`;
  byId("title").textContent = RUN.title;
  byId("done-count").textContent = formatCount(RUN.shapes.length);
  byId("mean-confidence").textContent = RUN.shapes.length ? (total / RUN.shapes.length).toFixed(2) : "–";
  byId("pending-count").textContent = formatCount(RUN.pending);
  byId("failed-count").textContent = formatCount(RUN.failures.length);
  if (RUN.failures.length) byId("failed-link").href = "#failures";

  const counts = new Map();
  for (const { category } of RUN.shapes) counts.set(category, (counts.get(category) ?? 0) + 1);
  byId("category").append(new Option("All categories", ""));
  for (const name of [...counts.keys()].sort()) {
    byId("category").append(new Option(`${name} (${formatCount(counts.get(name))})`, name));
  }
}

function showMoreFailures() {
  const rows = byId("failure-rows");
  for (const { id, path, cause } of RUN.failures.slice(rows.children.length, rows.children.length + FAILURES_PER_STEP)) {
    const shape = element("td", "", element("b", "", id), element("div", "muted", path));
    rows.append(element("tr", "", shape, element("td", "", cause)));
  }
  byId("failures").hidden = !RUN.failures.length;
  byId("more-failures").hidden = rows.children.length === RUN.failures.length;
}

function listShapes() {
  const text = byId("search").value.trim().toLowerCase(), category = byId("category").value;
  const matches = (entry) => [entry.id, ...entry.names].some((each) => each.toLowerCase().includes(text));
  listing.entries = RUN.shapes
    .filter((entry) => (!category || entry.category === category) && (!text || matches(entry)))
    .sort(ORDERS[byId("sort").value]);
  showPage(0);
}

function showPage(page) {
  const { entries } = listing;
  const start = page * CARDS_PER_PAGE, end = Math.min(start + CARDS_PER_PAGE, entries.length);
  listing.page = page;
  cards.show(entries.slice(start, end), (offset) => viewer.open(entries, start + offset));
  byId("range").textContent = end ? `${formatCount(start + 1)}–${formatCount(end)} of ${formatCount(entries.length)}` : "";
  byId("previous-page").disabled = page === 0;
  byId("next-page").disabled = end === entries.length;
  byId("no-cards").hidden = entries.length > 0;
  byId("no-cards").textContent = RUN.shapes.length ? "No shape matches." : "No shape is labelled yet.";
  scrollTo({ top: Math.min(scrollY, document.querySelector("header").offsetHeight) });
}

function colourBy(colouring) {
  for (const group of document.querySelectorAll(".switch")) {
    for (const button of group.children) button.ariaPressed = button.value === colouring;
  }
  viewer.setColourBy(colouring);
  cards.setColourBy(colouring);
}

function openLinkedShape() {
  const id = new URLSearchParams(location.hash.slice(1)).get("shape");
  const entries = listing.entries.some((entry) => entry.id === id) ? listing.entries : RUN.shapes;
  const position = entries.findIndex((entry) => entry.id === id);
  if (position >= 0) viewer.open(entries, position);
}

for (const group of document.querySelectorAll(".switch")) {
  for (const [value, label] of Object.entries(COLOURINGS)) {
    group.append(Object.assign(element("button", "", label), { value, onclick: () => colourBy(value) }));
  }
}
byId("search").oninput = byId("category").onchange = byId("sort").onchange = listShapes;
byId("previous-page").onclick = () => showPage(listing.page - 1);
byId("next-page").onclick = () => showPage(listing.page + 1);
byId("more-failures").onclick = showMoreFailures;
addEventListener("hashchange", openLinkedShape);

showSummary();
showMoreFailures();
colourBy("part");
listShapes();
openLinkedShape();
