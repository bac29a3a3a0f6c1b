"use strict";

const GRID_BUCKETS = 1 << 17;
const POINTS_PER_CELL = 5;
const MOST_PER_CELL = 48; // keeps a dense clump from taking quadratic time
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

/** A disc for each point, from its neighbours: a radius, and a normal of either sign that is shorter where unsure. */
function fitDiscs(xyz, part) {
  let grid = buildGrid(xyz, 6 / Math.sqrt(xyz.length / 3));
  for (let pass = 0; pass < 3; pass++) {
    grid = buildGrid(xyz, clamp(grid.cell * Math.sqrt(POINTS_PER_CELL / grid.pointsPerCell), 0.004, 0.15));
  }
  const normals = new Float32Array(xyz.length), radii = new Float32Array(part.length);
  const offsets = new Float32Array(3 * 27 * MOST_PER_CELL), normal = new Float32Array(3);
  for (let point = 0; point < part.length; point++) {
    const { all, own } = findNeighbours(xyz, part, grid, point, offsets);
    const bend = fitPlane(offsets, own, normal);
    const size = clamp(Math.sqrt(DISCS_PER_PIXEL / Math.max(all, 1)), 0.3, 0.76);
    // On an edge or a thin bar, a full disc would stick out.
    radii[point] = grid.cell * size * (1 - 2.5 * Math.min(bend, 0.12));
    // Among close layers, as inside a mesh, the normal is noise.
    const trust = clamp((0.13 - bend) / 0.08, 0, 1);
    for (let axis = 0; axis < 3; axis++) normals[3 * point + axis] = trust * normal[axis];
  }
  return { normals, radii };
}

/** Counts the points within a cell's width, and writes the offsets of those in the same part. */
function findNeighbours(xyz, part, { first, next, cells, cell }, point, offsets) {
  const at = 3 * point;
  let all = 0, own = 0;
  for (let i = -1; i <= 1; i++) for (let j = -1; j <= 1; j++) for (let k = -1; k <= 1; k++) {
    let other = first[bucketOf(cells[at] + i, cells[at + 1] + j, cells[at + 2] + k)];
    for (let visited = 0; other >= 0 && visited < MOST_PER_CELL; other = next[other], visited++) {
      const x = xyz[3 * other] - xyz[at], y = xyz[3 * other + 1] - xyz[at + 1], z = xyz[3 * other + 2] - xyz[at + 2];
      if (x * x + y * y + z * z > cell * cell) continue;
      all++;
      if (part[other] !== part[point]) continue;
      offsets[3 * own] = x; offsets[3 * own + 1] = y; offsets[3 * own + 2] = z;
      own++;
    }
  }
  return { all, own };
}

/** Writes the least-squares normal, and returns the share of the variance that lies along it. */
function fitPlane(offsets, count, normal) {
  let sx = 0, sy = 0, sz = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
  for (let at = 0; at < 3 * count; at += 3) {
    const x = offsets[at], y = offsets[at + 1], z = offsets[at + 2];
    sx += x; sy += y; sz += z;
    xx += x * x; xy += x * y; xz += x * z; yy += y * y; yz += y * z; zz += z * z;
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
  normal[0] = x; normal[1] = y; normal[2] = z;
  return (xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)) / (xx + yy + zz) || 0;
}
