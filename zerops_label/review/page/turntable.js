"use strict";

const COLOURINGS = [["name", "Names"], ["part", "Parts"], ["original", "Original"]];
const HINT = "Drag to turn · scroll to zoom · click a part";
const canvas = byId("view"), shape = unpackShape(SHAPE), camera = { ...HOME_CAMERA };
let pointAt = null, picked = null, frame = 0;

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    if (!canvas.clientWidth) return;
    Object.assign(canvas, { width: canvas.clientWidth, height: canvas.clientHeight });
    const isShown = picked === null ? null : (point) => shape.part[point] === picked;
    pointAt = drawShape(canvas, shape, camera, COLOURINGS[0][0], isShown);
    byId("caption").textContent = picked === null ? HINT : (shape.names[shape.parts[picked].name] ?? "no name");
    byId("colouring").textContent = `Colours: ${COLOURINGS[0][1]}`;
  });
}

function pick({ offsetX, offsetY }) {
  const part = shape.part[pointAt[Math.floor(offsetY) * canvas.width + Math.floor(offsetX)]] ?? null;
  picked = part === picked ? null : part;
  redraw();
}

orbit(canvas, camera, { onMove: redraw, onTap: pick });
byId("colouring").onclick = () => {
  COLOURINGS.push(COLOURINGS.shift());
  redraw();
};
new ResizeObserver(redraw).observe(canvas);
