"use strict";

const PICTURE_SIZE = { width: 560, height: 440 };

/** One page of cards. Those near the screen are loaded and drawn, one at a time so that input is not held up. */
class Cards {
  entryOf = new Map();
  waiting = new Set();
  drawing = false;

  constructor(grid) {
    this.grid = grid;
    this.nearScreen = new IntersectionObserver((changes) => this.queue(changes), { rootMargin: "200px" });
  }

  show(entries, onOpen) {
    this.entryOf = new Map(entries.map((entry, offset) => [emptyCard(entry, () => onOpen(offset)), entry]));
    this.grid.replaceChildren(...this.entryOf.keys());
    this.setColourBy(this.colourBy);
  }

  setColourBy(colourBy) {
    this.colourBy = colourBy;
    this.waiting.clear();
    this.nearScreen.disconnect();
    for (const card of this.entryOf.keys()) {
      delete card.dataset.state;
      this.nearScreen.observe(card);
    }
  }

  async queue(changes) {
    for (const { target, isIntersecting } of changes) {
      if (isIntersecting && this.entryOf.has(target)) this.waiting.add(target);
      else this.waiting.delete(target);
    }
    if (this.drawing) return;
    this.drawing = true;
    for (const card of this.waiting) {
      this.waiting.delete(card);
      this.nearScreen.unobserve(card);
      await this.draw(card).catch(({ message }) => card.lastChild.replaceChildren(element("li", "error", message)));
      await new Promise((resume) => setTimeout(resume));
    }
    this.drawing = false;
  }

  async draw(card) {
    const shape = await loadShape(this.entryOf.get(card).key);
    const { firstChild: picture, lastChild: legend } = card;
    drawShape(picture, shape, fittedCamera(shape, picture.width / picture.height), this.colourBy);
    legend.replaceChildren(...cardLegend(shape, this.colourBy));
    card.dataset.state = "drawn";
  }
}

function emptyCard({ id, category, confidence }, onclick) {
  const picture = Object.assign(element("canvas", ""), PICTURE_SIZE);
  const title = Object.assign(element("button", "id", id), { title: id });
  const facts = element("div", "facts", element("span", "muted", category), confidenceMeter(confidence));
  return Object.assign(element("article", "card", picture, title, facts, element("ul", "legend")), { onclick });
}
