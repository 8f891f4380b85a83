// Small controls, each with the routines that use it.

function switchable(element, kind, note) {
  element.classList.toggle("on", dice.chance(0.3));
  return clickable(element, kind, note, (event) => {
    event.stopPropagation();
    element.classList.toggle("on");
  });
}

const tickBox = () => switchable(div("tick"), "check", "tick a checkbox");
const checkbox = () => div("row", tickBox(), title(2, 3));
const toggle = () => div("row", switchable(div("toggle"), "toggle", "flip a toggle"), title(1, 3));
const star = () => switchable(div("star", "★"), "colour", "change only a colour");
const chip = () => switchable(div("chip", title()), "colour", "change only a colour");
const formatButton = (letter) => switchable(div("chip", letter), "colour", "change only a colour");

function radios() {
  const option = () => {
    const element = div("radio", title());
    return clickable(element, "radio", "choose a radio button", () => selectOnly(element));
  };
  return div("row", times(3, option));
}

function stepper() {
  const value = div("", String(dice.int(1, 40)));
  const increase = () => (value.textContent = Number(value.textContent) + 1);
  return div("row", title(), value, clickable(div("button", "+"), "step", "increase a number", increase));
}

function whileDragging(element, move, drop = () => {}) {
  return on(element, "mousedown", (start) => {
    if (start.button !== 0) return;
    const listener = (event) => move(event, start);
    const finish = (event) => {
      removeEventListener("mousemove", listener);
      drop(event);
    };
    addEventListener("mousemove", listener);
    addEventListener("mouseup", finish, { once: true });
  });
}

function slider() {
  const knob = styled(div("knob hot"), { left: `${dice.int(10, 90)}%` });
  const track = div("track", knob);
  const value = div("muted", String(parseInt(knob.style.left)));
  whileDragging(knob, (event) => {
    const { left, width } = track.getBoundingClientRect();
    const percent = Math.round(Math.max(0, Math.min(100, ((event.clientX - left) / width) * 100)));
    knob.style.left = `${percent}%`;
    value.textContent = percent;
  });
  offer(knob, "drag", () => {
    const { left, width, top } = track.getBoundingClientRect();
    const percent = (parseInt(knob.style.left) + dice.int(25, 75)) % 100;
    return aim("drag", knob, "drag a slider", { x_end: toPixels(left + (width * percent) / 100), y_end: toPixels(top) });
  });
  return div("row", track, value);
}

function editable(classes, text = "") {
  const field = div(classes, text);
  field.contentEditable = "plaintext-only";
  return field;
}

function* focus(field) {
  return document.activeElement === field || (yield* aim("click", field, "click in a text field"));
}

function* typeSomething() {
  if (dice.chance(0.3)) yield write(words(1)[0], "type one character");
  else yield write(words(1, dice.chance(0.15) ? 6 : 2), "type a run");
  if (dice.chance(0.3)) yield press("BackSpace", "delete a character");
}

// With `submit`, Enter hands over the text and empties the field.
function textField(submit = null, classes = "field") {
  const field = on(editable(classes), "keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    submit?.(field.textContent);
    field.textContent = "";
  });
  return offer(field, "write", function* () {
    if (!(yield* focus(field))) return;
    yield* typeSomething();
    if (submit || field.textContent.length > 20) yield press("Return", "submit the text");
    else if (dice.chance(0.5) && field.closest(".form")) yield press("Tab", "go to the next field");
  });
}

function paragraph(sentences, isEditable = false) {
  const element = isEditable ? editable("text", prose(sentences)) : div("text", prose(sentences));
  offer(element, "select", function* () {
    const start = reach(element);
    if (!start) return;
    const end = { x_end: start.x + toPixels(dice.pick([-1, 1]) * dice.int(30, 80)), y_end: start.y };
    if (dice.chance(0.5)) yield { type: "double_click", note: "select a word", ...start };
    else if (getSelection().isCollapsed) yield { type: "drag", note: "select by dragging", ...start, ...end };
  });
  if (!isEditable) return element;
  return offer(element, "write", function* () {
    if (!(yield* focus(element))) return;
    if (dice.chance(0.3)) yield press("Return", "start a new line");
    yield* typeSomething();
  });
}

on(document, "dragstart", (event) => event.preventDefault());
