"use strict";

const CARD_ROWS = 6;
const CARD_SWATCHES = 6;

/** The shape's parts by name, in the order of the part list, with the unnamed ones last. */
function partGroups(shape) {
  const groups = [...shape.names, "unnamed"].map((label) => ({ label, parts: [], named: true }));
  groups.at(-1).named = false;
  shape.parts.forEach(({ name }, part) => groups.at(name).parts.push(part));
  return groups.filter(({ parts }) => parts.length);
}

function swatch(shape, part, colourBy) {
  const made = element("i", "swatch");
  made.style.background = `rgb(${partColour(shape, part, colourBy)})`;
  return made;
}

const groupLabel = ({ label, named }, suffix) =>
  element("span", named ? "name" : "name unnamed", element("bdi", "", label), element("span", "muted", suffix));
const sumOver = (shape, parts, field) => parts.reduce((sum, part) => sum + shape.parts[part][field], 0);
const meanConfidence = (shape, parts) => sumOver(shape, parts, "confidence") / parts.length;
const timesText = ({ parts }) => (parts.length > 1 ? ` ×${parts.length}` : "");

function cardLegend(shape, colourBy) {
  const groups = partGroups(shape);
  const rows = groups.slice(0, groups.length > CARD_ROWS ? CARD_ROWS - 1 : CARD_ROWS).map((group) => {
    const shown = group.parts.slice(0, { part: CARD_SWATCHES, name: 1, original: 0 }[colourBy]);
    const swatches = element("span", "swatches", ...shown.map((part) => swatch(shape, part, colourBy)));
    const confidence = element("span", "muted", meanConfidence(shape, group.parts).toFixed(2));
    return element("li", "", groupLabel(group, timesText(group)), swatches, confidence);
  });
  if (groups.length > rows.length) rows.push(element("li", "muted", `and ${groups.length - rows.length} more`));
  return rows;
}

/** One `{ row, parts }` for each part, under one for its name where several share the name. */
function viewerLegend(shape, colourBy) {
  const entry = (className, parts, ...label) => {
    const share = element("span", "muted", formatShare(sumOver(shape, parts, "share")));
    return { parts, row: element("button", className, ...label, share, confidenceMeter(meanConfidence(shape, parts))) };
  };
  return partGroups(shape).flatMap((group) => {
    const className = group.parts.length > 1 ? "part member" : "part";
    const members = group.parts.map((part) =>
      entry(className, [part], swatch(shape, part, colourBy), groupLabel(group, ` #${part}`)),
    );
    return members.length > 1 ? [entry("group", group.parts, groupLabel(group, timesText(group))), ...members] : members;
  });
}
