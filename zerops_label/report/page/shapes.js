"use strict";

// Each shape's points are in a side file. A page opened from disk may not fetch, but it may load scripts.

const SHAPES_KEPT = 100;
const loadedShapes = new Map();
const arrivedShapes = new Map();

/** Called by each side file. */
function shapeArrived(key, data) {
  arrivedShapes.set(key, data);
}

function loadShape(key) {
  const shape = loadedShapes.get(key) ?? readSideFile(key).then(unpackShape);
  loadedShapes.delete(key);
  loadedShapes.set(key, shape);
  if (loadedShapes.size > SHAPES_KEPT) loadedShapes.delete(loadedShapes.keys().next().value);
  return shape;
}

function readSideFile(key) {
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = `shapes/${key.slice(0, 2)}/${key}.js`;
    script.onload = script.onerror = () => {
      const data = arrivedShapes.get(key);
      arrivedShapes.delete(key);
      script.remove();
      if (data) resolve(data);
      else reject(new Error("This shape's data is missing. Reload the page, or write the report again."));
    };
    document.head.append(script);
  });
}

/** The reverse of `pack_points` in shape_data.py. */
function unpackShape({ points, ...facts }) {
  const text = atob(points);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const records = new DataView(bytes.buffer);
  const count = bytes.length / 8;
  const xyz = new Float32Array(3 * count), rgb = new Uint8Array(3 * count);
  const part = new Uint16Array(count), filledIn = new Uint8Array(count);
  for (let point = 0; point < count; point++) {
    const place = records.getUint32(8 * point, true), colour = records.getUint16(8 * point + 4, true);
    for (let axis = 0; axis < 3; axis++) {
      xyz[3 * point + axis] = ((place >>> (10 * axis)) & 1023) / 511.5 - 1;
      rgb[3 * point + axis] = ((colour >>> (5 * axis)) & 31) * (255 / 31);
    }
    filledIn[point] = place >>> 30;
    part[point] = records.getUint16(8 * point + 6, true);
  }
  return { ...facts, count, xyz, rgb, part, filledIn, ...fitDiscs(xyz, part) };
}

function partColour(shape, part, colourBy) {
  if (colourBy !== "name") return RUN.palette[part % RUN.palette.length];
  const { name } = shape.parts[part];
  return name < 0 ? RUN.unnamedColour : RUN.palette[name % RUN.palette.length];
}
