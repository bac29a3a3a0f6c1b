"use strict";

// Points are drawn as lit discs into a depth buffer on a plain canvas, so the page needs no GPU.

const HOME_CAMERA = Object.freeze({ yaw: 0.6, pitch: 0.38, zoom: 1, panX: 0, panY: 0 });
const LIGHT = [-0.36, 0.56, 0.75];
const IN_FRONT = 4; // more than the depth of the unit sphere
const OUTLINE_DEPTH = 0.06;

/** Rows: the view's right, up and towards-the-viewer axes. */
function viewAxes({ yaw, pitch }) {
  const cy = Math.cos(yaw), sy = Math.sin(yaw), cp = Math.cos(pitch), sp = Math.sin(pitch);
  return [cy, 0, -sy, -sp * sy, cp, -sp * cy, cp * sy, sp, cp * cy];
}

function rotate(vectors, axes) {
  const turned = new Float32Array(vectors.length);
  for (let at = 0; at < vectors.length; at += 3) {
    for (let row = 0; row < 3; row++) {
      turned[at + row] =
        axes[3 * row] * vectors[at] + axes[3 * row + 1] * vectors[at + 1] + axes[3 * row + 2] * vectors[at + 2];
    }
  }
  return turned;
}

/** The home camera, moved in until the shape fills a canvas of this width over height. */
function fittedCamera(shape, aspect) {
  const turned = rotate(shape.xyz, viewAxes(HOME_CAMERA));
  let left = 2, right = -2, bottom = 2, top = -2;
  for (let at = 0; at < turned.length; at += 3) {
    left = Math.min(left, turned[at]); right = Math.max(right, turned[at]);
    bottom = Math.min(bottom, turned[at + 1]); top = Math.max(top, turned[at + 1]);
  }
  const zoom = 1.8 / Math.max((right - left) / aspect, top - bottom, 0.5) / Math.min(aspect, 1);
  return { ...HOME_CAMERA, zoom, panX: -(left + right) / 2, panY: -(bottom + top) / 2 };
}

/**
 * Draws the shape, and returns the point at each pixel (-1 for none).
 * With `isShown(point)`, those points show through the rest, which fades.
 */
function drawShape(canvas, shape, camera, colourBy, isShown = null) {
  const { width, height } = canvas;
  const axes = viewAxes(camera);
  const xyz = rotate(shape.xyz, axes), normals = rotate(shape.normals, axes);
  const scale = (camera.zoom * Math.min(width, height)) / 2;
  const pointAt = new Int32Array(width * height).fill(-1);
  const depthAt = new Float32Array(width * height).fill(-IN_FRONT);

  for (let point = 0; point < shape.count; point++) {
    const at = 3 * point;
    const x = width / 2 + (xyz[at] + camera.panX) * scale, y = height / 2 - (xyz[at + 1] + camera.panY) * scale;
    const z = xyz[at + 2] + (isShown?.(point) ? IN_FRONT : 0);
    const radius = Math.max(shape.radii[point] * scale, 1);
    // A disc seen edge-on keeps some width, or thin sheets would vanish.
    const facing = (normals[at + 2] < 0 ? -1 : 1) * Math.max(Math.abs(normals[at + 2]), 0.25);
    const slopeX = -normals[at] / facing, slopeY = normals[at + 1] / facing;
    const left = Math.max(Math.ceil(x - radius), 0), right = Math.min(Math.floor(x + radius), width - 1);
    const top = Math.max(Math.ceil(y - radius), 0), bottom = Math.min(Math.floor(y + radius), height - 1);
    const reach = radius * radius, curve = 0.8 / radius, unit = 1 / scale;
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const dx = column - x, dy = row - y, dz = slopeX * dx + slopeY * dy;
        const distance = dx * dx + dy * dy + dz * dz;
        if (distance > reach) continue;
        // Discs curve away at the rim, so the nearest point wins a pixel and borders stay where they are.
        const depth = z + (dz - distance * curve) * unit, pixel = row * width + column;
        if (depth > depthAt[pixel]) {
          depthAt[pixel] = depth;
          pointAt[pixel] = point;
        }
      }
    }
  }
  paint(canvas, pointAt, depthAt, litColours(shape, normals, colourBy, isShown));
  return pointAt;
}

function litColours(shape, normals, colourBy, isShown) {
  const partColours = shape.parts.map((_, part) => partColour(shape, part, colourBy));
  const rgba = new Uint8ClampedArray(4 * shape.count);
  for (let point = 0; point < shape.count; point++) {
    const at = 3 * point;
    const lit = LIGHT[0] * normals[at] + LIGHT[1] * normals[at + 1] + LIGHT[2] * normals[at + 2];
    const trust = Math.sqrt(normals[at] ** 2 + normals[at + 1] ** 2 + normals[at + 2] ** 2);
    const brightness = 0.58 + 0.5 * Math.abs(lit) + 0.3 * (1 - trust);
    const faded = isShown !== null && !isShown(point);
    for (let channel = 0; channel < 3; channel++) {
      const value = colourBy === "original" ? shape.rgb[at + channel] : partColours[shape.part[point]][channel];
      rgba[4 * point + channel] = brightness * (faded ? 150 : value);
    }
    rgba[4 * point + 3] = faded ? 70 : 255;
  }
  return rgba;
}

/** Darkens what lies just behind an edge, which outlines the shape's overlaps. */
function paint(canvas, pointAt, depthAt, rgba) {
  const { width, height } = canvas;
  const image = new ImageData(width, height), pixels = image.data;
  const step = Math.ceil(height / 400), line = step * width;
  for (let pixel = line; pixel < pointAt.length - line; pixel++) {
    const point = pointAt[pixel];
    if (point < 0) continue;
    const nearest = Math.max(depthAt[pixel - step], depthAt[pixel + step], depthAt[pixel - line], depthAt[pixel + line]);
    const shade = nearest - depthAt[pixel] > OUTLINE_DEPTH ? 0.72 : 1;
    for (let channel = 0; channel < 3; channel++) pixels[4 * pixel + channel] = shade * rgba[4 * point + channel];
    pixels[4 * pixel + 3] = rgba[4 * point + 3];
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}
