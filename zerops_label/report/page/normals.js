"use strict";

const GRID_BUCKETS = 1 << 17;
const POINTS_PER_CELL = 5;
// A pixel of a randomly sampled surface then lies under this many discs, which leaves almost no holes.
const DISCS_PER_PIXEL = 7;

const bucketOf = (x, y, z) =>
  (Math.imul(x, 73856093) ^ Math.imul(y, 19349663) ^ Math.imul(z, 83492791)) & (GRID_BUCKETS - 1);

/** Points chained by grid cell: `first[bucket]` starts a chain, `next[point]` continues it, -1 ends it. */
function buildGrid(xyz, cell) {
  const first = new Int32Array(GRID_BUCKETS).fill(-1);
  const next = new Int32Array(xyz.length / 3);
  const cells = new Int32Array(xyz.length);
  for (let at = 0; at < xyz.length; at++) cells[at] = Math.floor(xyz[at] / cell);
  let filled = 0;
  for (let point = 0; point < next.length; point++) {
    const bucket = bucketOf(cells[3 * point], cells[3 * point + 1], cells[3 * point + 2]);
    if (first[bucket] < 0) filled++;
    next[point] = first[bucket];
    first[bucket] = point;
  }
  return { first, next, cells, cell, pointsPerCell: next.length / filled };
}

/** A disc for each point, from its neighbours: a unit normal of either sign, and a radius. */
function fitDiscs(xyz, part) {
  let grid = buildGrid(xyz, 6 / Math.sqrt(xyz.length / 3));
  for (let pass = 0; pass < 3; pass++) {
    grid = buildGrid(xyz, clamp(grid.cell * Math.sqrt(POINTS_PER_CELL / grid.pointsPerCell), 0.004, 0.15));
  }
  const discs = { normals: new Float32Array(xyz.length), radii: new Float32Array(part.length) };
  for (let point = 0; point < part.length; point++) fitDisc(xyz, part, grid, point, discs);
  return discs;
}

/** Fits the points within one cell's width. Only those of its own part tilt a disc, so joints stay sharp. */
function fitDisc(xyz, part, { first, next, cells, cell }, point, { normals, radii }) {
  const at = 3 * point;
  let neighbours = 0, count = 0, sx = 0, sy = 0, sz = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
  for (let i = -1; i <= 1; i++) for (let j = -1; j <= 1; j++) for (let k = -1; k <= 1; k++) {
    let other = first[bucketOf(cells[at] + i, cells[at + 1] + j, cells[at + 2] + k)];
    // The cap keeps a dense clump from taking quadratic time.
    for (let visited = 0; other >= 0 && visited < 48; other = next[other], visited++) {
      const x = xyz[3 * other] - xyz[at], y = xyz[3 * other + 1] - xyz[at + 1], z = xyz[3 * other + 2] - xyz[at + 2];
      if (x * x + y * y + z * z > cell * cell) continue;
      neighbours++;
      if (part[other] !== part[point]) continue;
      count++; sx += x; sy += y; sz += z;
      xx += x * x; xy += x * y; xz += x * z; yy += y * y; yz += y * z; zz += z * z;
    }
  }
  xx -= (sx * sx) / count; xy -= (sx * sy) / count; xz -= (sx * sz) / count;
  yy -= (sy * sy) / count; yz -= (sy * sz) / count; zz -= (sz * sz) / count;

  // The covariance's adjugate stretches its flattest direction most: take its largest column, and apply it twice.
  const a = yy * zz - yz * yz, b = xz * yz - xy * zz, c = xy * yz - xz * yy;
  const d = xx * zz - xz * xz, e = xy * xz - xx * yz, f = xx * yy - xy * xy;
  let x = a, y = b, z = c;
  if (d > a && d > f) { x = b; y = d; z = e; } else if (f > a) { x = c; y = e; z = f; }
  for (let pass = 0; pass < 2; pass++) {
    const u = a * x + b * y + c * z, v = b * x + d * y + e * z, w = c * x + e * y + f * z;
    x = u; y = v; z = w;
  }
  const length = Math.sqrt(x * x + y * y + z * z);
  if (count > 2 && length > 0) { x /= length; y /= length; z /= length; } else { x = y = z = Math.sqrt(1 / 3); }
  normals[at] = x; normals[at + 1] = y; normals[at + 2] = z;

  // On an edge or a thin bar, a full disc would stick out.
  const offPlane = xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z);
  const bend = Math.min(offPlane / (xx + yy + zz), 0.12) || 0;
  radii[point] = cell * clamp(Math.sqrt(DISCS_PER_PIXEL / neighbours), 0.3, 0.76) * (1 - 2.5 * bend);
}
