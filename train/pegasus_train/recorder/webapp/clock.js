// Virtual time. The recorder stops the browser's animation clock and calls tick() once for each frame.

const pointer = { x: -1, y: -1, over: null };
const scrolling = { notchPx: 60, halfLifeMs: 0, element: null, leftPx: 0 };
const mutations = new MutationObserver(() => (dirty = true));
let timers = [];
let nowMs = 0;
let dirty = true;

function later(delayMs, run) {
  timers.push({ dueMs: nowMs + delayMs, run });
}

function tick(stepMs, x, y, notches) {
  nowMs += stepMs;
  const due = timers.filter((timer) => timer.dueMs <= nowMs);
  timers = timers.filter((timer) => timer.dueMs > nowMs);
  for (const timer of due) timer.run();
  advanceScroll(stepMs, notches);
  const under = trackPointer(x, y);
  advanceAnimations(stepMs);
  const state = {
    dirty: mutations.takeRecords().length > 0 || dirty,
    busy: timers.length > 0 || scrolling.leftPx !== 0 || document.getAnimations().length > 0,
    cursor: under ? getComputedStyle(under).cursor : "default",
    caret: caretBox(),
    slots: [...document.querySelectorAll(".slot")].map(describeSlot),
    covers: [...document.querySelectorAll(".cover")].map(describeCover),
  };
  dirty = false;
  return state;
}

function advanceAnimations(stepMs) {
  for (const animation of document.getAnimations()) {
    const time = (animation.currentTime ?? 0) + stepMs;
    if (time >= animation.effect.getComputedTiming().endTime) animation.finish();
    else animation.currentTime = time;
    dirty = true;
  }
}

function advanceScroll(stepMs, notches) {
  if (notches) {
    scrolling.element = document.elementFromPoint(pointer.x, pointer.y)?.closest(".scroll");
    if (scrolling.element) scrolling.leftPx += notches * scrolling.notchPx;
  }
  if (!scrolling.leftPx) return;
  const share = 1 - 0.5 ** (stepMs / scrolling.halfLifeMs);
  const stepPx = Math.round(scrolling.leftPx * share) || scrolling.leftPx;
  scrolling.element.scrollTop += stepPx;
  scrolling.leftPx -= stepPx;
  dirty = true;
}

// Highlights use a class, because the browser refreshes :hover on a real-time timer.
function trackPointer(x, y) {
  const under = document.elementFromPoint(x, y);
  const over = under?.closest(".hot") ?? null;
  if (over !== pointer.over) {
    pointer.over?.classList.remove("hover");
    over?.classList.add("hover");
  }
  const moved = x !== pointer.x || y !== pointer.y;
  Object.assign(pointer, { x, y, over });
  if (moved && over?.onRest) later(160, () => pointer.x === x && pointer.y === y && over.onRest());
  return under;
}

function caretBox() {
  const field = document.activeElement;
  const selection = getSelection();
  if (!field.isContentEditable || !selection.isCollapsed || !selection.rangeCount) return null;
  const style = getComputedStyle(field);
  const size = parseFloat(style.fontSize);
  const outer = field.getBoundingClientRect();
  const left = outer.left + parseFloat(style.paddingLeft) + 1;
  const bottom = outer.bottom - parseFloat(style.paddingBottom) - size * 0.15;
  // An empty last line has no rectangle of its own.
  const rect = selection.getRangeAt(0).getClientRects()[0] ?? { left, top: bottom - size * 1.2, bottom };
  if (document.elementFromPoint(rect.left + 1, (rect.top + rect.bottom) / 2) !== field) return null;
  const width = field.closest(".console") ? size * 0.6 : 1;
  return toBox({ left: rect.left, top: rect.top, right: rect.left + width, bottom: rect.bottom });
}

function describeSlot(slot) {
  const style = getComputedStyle(slot);
  const toBgr = (css) => css.match(/\d+/g).slice(0, 3).map(Number).reverse();
  const box = toBox(slot.getBoundingClientRect());
  return { what: slot.dataset.what, box, background: toBgr(style.backgroundColor), ink: toBgr(style.color) };
}

function describeCover(cover) {
  return [toBox(cover.getBoundingClientRect()), Number(getComputedStyle(cover).opacity)];
}
