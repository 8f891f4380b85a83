// Chooses what to do next. Each widget offers routines: generators of gestures, read one at a time,
// so that later steps see the page as the earlier ones left it.

const WEIGHTS = { write: 4, scroll: 3, select: 2, list: 2, check: 2, dialog: 1.5, drag: 2 };
let routine = [].values();

function offer(element, kind, run) {
  element.classList.add("offers");
  (element.offers ??= []).push({ element, kind, run });
  return element;
}

// A point at which a click would reach the element, or null if it is scrolled away or covered.
function reach(element) {
  const rect = element.getBoundingClientRect();
  const x = rect.left + rect.width * (0.25 + dice.next() / 2);
  const y = rect.top + rect.height * (0.35 + dice.next() * 0.3);
  const hits = (dy) => element.contains(document.elementFromPoint(x, y + dy));
  return hits(-2) && hits(2) ? { x: toPixels(x), y: toPixels(y) } : null;
}

function* aim(type, element, note, extra = {}) {
  const point = element && reach(element);
  if (point) yield { type, note, ...point, ...extra };
  return Boolean(point);
}

const press = (key, note) => ({ type: "key", key, note });
const write = (text, note) => ({ type: "type", text, note });

function clickable(element, kind, note, listener) {
  element.classList.add("hot");
  return offer(on(element, "click", listener), kind, () => aim("click", element, note));
}

// The kind is drawn before the widget, or a long table would crowd out everything else.
function chooseRoutine() {
  const scope = [...document.querySelectorAll(".popup")].at(-1) ?? document.body;
  const offers = [...scope.querySelectorAll(".offers")].filter(reach).flatMap((element) => element.offers);
  if (!offers.length) return [press("Escape", "close the popup")].values();
  const kinds = [...new Set(offers.map(({ kind }) => kind))];
  const kind = dice.pick(kinds.flatMap((name) => times(2 * (WEIGHTS[name] ?? 1), () => name)));
  return dice.pick(offers.filter((candidate) => candidate.kind === kind)).run();
}

// The script has dice of its own, so that a page answers a replay of its actions as it answered them.
function nextGesture() {
  const pageDice = dice;
  dice = scriptDice;
  try {
    for (let attempt = 0; attempt < 100; attempt++) {
      const { value, done } = routine.next();
      if (!done) return value;
      routine = chooseRoutine();
    }
    throw new Error("the page offers nothing to do");
  } finally {
    dice = pageDice;
  }
}
