"use strict";

// The canvas has fewer pixels while it moves, and more than the screen once it rests, which smooths its edges.
const MOVING_PIXELS = 350_000;
const RESTING_PIXELS = 1_600_000;
const REST_MILLISECONDS = 150;

/** The dialog with one shape's 3D view and its full legend. */
class Viewer {
  dialog = byId("viewer");
  canvas = byId("view");
  camera = { ...HOME_CAMERA };
  colourBy = "part";
  shape = null;
  legend = [];
  pinned = null; // the position in the legend of the entry that was clicked
  hovered = null;

  constructor() {
    orbit(this.canvas, this.camera, {
      onMove: () => this.redraw(),
      onTap: (event) => this.pin(this.legendEntryAt(event)),
    });
    this.canvas.ondblclick = () => this.resetCamera();
    this.canvas.addEventListener("pointermove", (event) => this.point(event.buttons ? null : this.legendEntryAt(event)));
    this.canvas.onpointerleave = () => this.point(null);
    byId("filled-in").onchange = () => this.redraw();
    byId("previous-shape").onclick = () => this.open(this.entries, this.position - 1);
    byId("next-shape").onclick = () => this.open(this.entries, this.position + 1);
    byId("close").onclick = () => this.dialog.close();
    this.dialog.onpointerdown = (event) => {
      if (event.target === this.dialog) this.dialog.close();
    };
    this.dialog.onclose = () => {
      if (!this.dialog.open) history.replaceState(null, "", location.href.split("#")[0]);
    };
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  async open(entries, position) {
    const entry = entries[position];
    Object.assign(this, { entries, position, shape: null, pointAt: null, pinned: null, hovered: null });
    history.replaceState(null, "", `#${new URLSearchParams({ shape: entry.id })}`);
    byId("viewer-id").textContent = entry.id;
    byId("position").textContent = `${formatCount(position + 1)} of ${formatCount(entries.length)}`;
    byId("previous-shape").disabled = position === 0;
    byId("next-shape").disabled = position === entries.length - 1;
    this.dialog.dataset.state = "loading";
    if (!this.dialog.open) this.dialog.showModal();

    const shape = await loadShape(entry.key).catch((error) => error);
    if (this.entries[this.position] !== entry) return;
    if (shape instanceof Error) {
      byId("viewer-facts").textContent = shape.message;
      return;
    }
    this.shape = shape;
    this.showFacts(entry);
    this.showLegend();
    this.resetCamera();
  }

  setColourBy(colourBy) {
    this.colourBy = colourBy;
    if (!this.shape) return;
    this.showLegend();
    this.redraw();
  }

  showFacts({ category, confidence }) {
    const { names, parts, size, unit, filledShare } = this.shape;
    const missing = names.filter((_, index) => !parts.some(({ name }) => name === index));
    byId("viewer-facts").textContent = `${category} · ${formatCount(size)} ${unit} · confidence ${confidence.toFixed(2)}`;
    byId("not-found").textContent = missing.length ? `Not found: ${missing.join(", ")}` : "";
    byId("filled-in-text").textContent = `Show only the points that no view saw (${formatShare(filledShare)})`;
  }

  showLegend() {
    this.legend = viewerLegend(this.shape, this.colourBy);
    this.legend.forEach(({ row }, position) => {
      row.ariaPressed = position === this.pinned;
      row.onclick = () => this.pin(position);
      row.onpointerenter = () => this.hover(position);
      row.onpointerleave = () => this.hover(null);
    });
    byId("parts").replaceChildren(...this.legend.map(({ row }) => row));
  }

  legendEntryAt({ offsetX, offsetY }) {
    const { width, height, clientWidth, clientHeight } = this.canvas;
    const pixel = Math.floor((offsetY * height) / clientHeight) * width + Math.floor((offsetX * width) / clientWidth);
    const point = this.pointAt?.[pixel] ?? -1;
    return point < 0 ? null : this.legend.findLastIndex(({ parts }) => parts.includes(this.shape.part[point]));
  }

  point(position) {
    byId("pointed").hidden = position === null;
    if (position !== null) byId("pointed").replaceChildren(...this.legend[position].row.cloneNode(true).childNodes);
  }

  hover(position) {
    this.hovered = position;
    this.redraw();
  }

  pin(position) {
    this.pinned = position === this.pinned ? null : position;
    this.legend.forEach(({ row }, each) => (row.ariaPressed = each === this.pinned));
    this.legend[this.pinned]?.row.scrollIntoView({ block: "nearest" });
    this.hover(null);
  }

  resetCamera() {
    if (!this.shape) return;
    Object.assign(this.camera, fittedCamera(this.shape, this.canvas.clientWidth / this.canvas.clientHeight));
    this.camera.zoom *= 0.85; // room to turn
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.rest);
    this.dialog.ariaBusy = true;
    this.frame = requestAnimationFrame(() => {
      this.draw(MOVING_PIXELS);
      this.rest = setTimeout(() => {
        this.draw(RESTING_PIXELS);
        this.dialog.ariaBusy = false;
      }, REST_MILLISECONDS);
    });
  }

  draw(pixels) {
    const { canvas, shape } = this;
    if (!shape || !canvas.clientWidth) return;
    const density = Math.sqrt(pixels / (canvas.clientWidth * canvas.clientHeight));
    canvas.width = canvas.clientWidth * density;
    canvas.height = canvas.clientHeight * density;
    this.pointAt = drawShape(canvas, shape, this.camera, this.colourBy, this.selection());
    this.dialog.dataset.state = "drawn";
  }

  /** Which points stand out, or null when all do. */
  selection() {
    const entry = this.legend[this.hovered ?? this.pinned];
    const filledOnly = byId("filled-in").checked;
    if (!entry && !filledOnly) return null;
    const { parts, part, filledIn } = this.shape;
    const chosen = parts.map((_, each) => !entry || entry.parts.includes(each));
    return (point) => chosen[part[point]] && (!filledOnly || filledIn[point] === 1);
  }
}
