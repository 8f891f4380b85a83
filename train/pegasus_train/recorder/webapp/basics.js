// Seeded randomness, filler text and element building.

class Dice {
  constructor(label) {
    this.state = [...label].reduce((hash, letter) => (hash * 131 + letter.charCodeAt(0)) % 2147483647, 7) || 1;
    for (let i = 0; i < 8; i++) this.next(); // similar labels start with similar states
  }
  next() {
    this.state = (this.state * 48271) % 2147483647;
    return this.state / 2147483647;
  }
  int(low, high) {
    return low + Math.floor(this.next() * (high - low + 1));
  }
  chance(probability) {
    return this.next() < probability;
  }
  pick(items) {
    return items[this.int(0, items.length - 1)];
  }
}

// `look` decides what stays the same for an application; `dice` decides the rest.
let look, dice, scriptDice, vocabulary;

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const words = (low, high = low, from = dice) => times(from.int(low, high), () => from.pick(vocabulary)).join(" ");
const title = (low = 1, high = low, from = dice) => words(low, high, from).replace(/^./, (c) => c.toUpperCase());
const prose = (sentences) => times(sentences, () => `${title(5, 12)}.`).join(" ");
const colour = () => `hsl(${dice.int(0, 359)} ${dice.int(35, 70)}% ${dice.int(40, 65)}%)`;

function div(classes, ...children) {
  const element = document.createElement("div");
  element.className = classes;
  element.append(...children.flat());
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function on(element, event, listener) {
  element.addEventListener(event, listener);
  return element;
}

function selectOnly(element) {
  for (const sibling of element.parentNode.children) sibling.classList.toggle("on", sibling === element);
}

const toPixels = (length) => Math.round(length * devicePixelRatio);
const toBox = (rect) => [rect.left, rect.top, rect.right, rect.bottom].map(toPixels);
