"use strict";

const RADIANS_PER_PIXEL = 0.008;
const KEY_TURNS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };
const KEY_ZOOMS = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };

/** Lets mouse, touch and keys move `camera`. `onMove` follows each change, `onTap` a press that did not drag. */
function orbit(canvas, camera, { onMove, onTap }) {
  const pointers = new Map();
  let travelled = 0;

  function turn(dx, dy) {
    camera.yaw -= dx * RADIANS_PER_PIXEL;
    camera.pitch = clamp(camera.pitch + dy * RADIANS_PER_PIXEL, -Math.PI / 2, Math.PI / 2);
  }
  function pan(dx, dy) {
    const pixelsPerUnit = (camera.zoom * Math.min(canvas.clientWidth, canvas.clientHeight)) / 2;
    camera.panX += dx / pixelsPerUnit;
    camera.panY -= dy / pixelsPerUnit;
  }
  function zoom(factor) {
    camera.zoom = clamp(camera.zoom * factor, 0.3, 12);
  }
  const gap = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    travelled = 0;
  };
  canvas.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    pointers.set(event.pointerId, event);
    const dx = event.clientX - before.clientX, dy = event.clientY - before.clientY;
    const second = [...pointers.values()].find((other) => other !== event);
    travelled += Math.hypot(dx, dy);
    if (second) {
      zoom(gap(event, second) / gap(before, second));
      pan(dx / 2, dy / 2);
    } else if (event.shiftKey || event.buttons > 1) {
      pan(dx, dy);
    } else {
      turn(dx, dy);
    }
    onMove();
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travelled < 4) onTap(event);
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -120, 120) / 600));
    onMove();
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_TURNS) turn(...KEY_TURNS[event.key]);
    else if (event.key in KEY_ZOOMS) zoom(KEY_ZOOMS[event.key]);
    else return;
    event.preventDefault();
    onMove();
  };
}
