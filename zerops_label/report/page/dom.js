"use strict";

const byId = (id) => document.getElementById(id);
const formatCount = (count) => count.toLocaleString("en");
const formatShare = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The one way that elements are made. Strings become text nodes, so users' text is never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function confidenceMeter(confidence) {
  const meter = element("span", "meter", confidence.toFixed(2));
  meter.style.setProperty("--value", confidence);
  return meter;
}
