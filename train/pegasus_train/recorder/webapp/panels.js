// Larger pieces that layouts are assembled from.

function scroller(classes, ...children) {
  const element = div(`scroll ${classes}`, ...children);
  return offer(element, "scroll", function* () {
    const below = element.scrollHeight - element.clientHeight - element.scrollTop;
    const down = below > element.scrollTop || (below > 200 && dice.chance(0.5));
    const room = Math.ceil((down ? below : element.scrollTop) / scrolling.notchPx);
    const notches = Math.min(room, dice.int(1, 7));
    if (notches > 0) yield* aim("scroll", element, "scroll a panel", { dy: down ? notches : -notches });
  });
}

// Items of which one is selected, by click or by arrow key.
function list(classes, items, onSelect = () => {}) {
  const element = scroller(classes, items);
  const select = (item) => {
    if (!item || item.classList.contains("on")) return;
    selectOnly(item);
    onSelect();
  };
  element.tabIndex = -1;
  on(element, "keydown", (event) => {
    const sibling = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    if (!sibling) return;
    event.preventDefault();
    select(element.querySelector(":scope > .on")?.[sibling]);
  });
  for (const item of items) {
    item.classList.add("hot", "entry");
    on(withContextMenu(item), "click", () => select(item));
    offer(item, "list", function* () {
      if (!(yield* aim("click", item, "select an item"))) return;
      while (dice.chance(0.4)) yield press(dice.pick(["Down", "Down", "Up"]), "move the selection");
    });
  }
  return element;
}

function tabs(makePanel) {
  const panel = div("column grow", makePanel());
  const tab = (index) => {
    const element = div(index ? "tab" : "tab on", title(1, 1, look));
    return clickable(element, "tab", "switch tab", () => {
      selectOnly(element);
      panel.replaceChildren(makePanel());
    });
  };
  return div("column grow", div("row", times(look.int(2, 4), tab)), panel);
}

const toolbar = (...controls) => div("row wrap", ...controls);
const cell = (text) => div("cell", text);
const amount = () => (dice.int(100, 99999) / 100).toFixed(2);
const date = () => `2024-${dice.int(10, 12)}-${dice.int(10, 28)}`;

function picture(height) {
  const spot = () => `radial-gradient(circle at ${dice.int(0, 100)}% ${dice.int(0, 100)}%, ${colour()}, transparent 60%)`;
  return styled(div("picture"), { height, background: `${spot()}, ${spot()}, ${colour()}` });
}

function barChart() {
  const bar = () => styled(div("column-bar"), { height: `${dice.int(10, 100)}%` });
  return div("bars", times(dice.int(6, 14), bar));
}

function movableCard() {
  const card = div("card movable hot", title(2, 5), div("row", chip(), div("muted", date())));
  const follow = (event, start) =>
    styled(card, { translate: `${event.clientX - start.clientX}px ${event.clientY - start.clientY}px`, zIndex: 1 });
  whileDragging(card, follow, (event) => {
    if (!card.style.translate) return;
    styled(card, { translate: "", zIndex: "" });
    const under = document.elementsFromPoint(event.clientX, event.clientY);
    under.find((element) => element.matches(".lane"))?.firstChild.after(card);
  });
  return offer(withContextMenu(card), "drag", function* () {
    const end = reach(dice.pick([...document.querySelectorAll(".lane")].filter((lane) => !lane.contains(card))));
    if (end) yield* aim("drag", card, "drag a card", { x_end: end.x, y_end: end.y });
  });
}

// A log that grows by `reply(text)` whenever a line is submitted beneath it.
function conversation(classes, history, reply, fieldClasses) {
  const log = scroller("column grow", history);
  const submit = (text) => {
    log.append(...reply(text));
    log.scrollTop = log.scrollHeight;
  };
  return div(`column grow ${classes}`, log, textField(submit, fieldClasses));
}

// The recorder paints the named distractor on this patch.
function slot(what) {
  const element = div(`slot ${what}`);
  element.dataset.what = what;
  return element;
}
