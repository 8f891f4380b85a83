// Short tasks in the generated apps. Each gives the demonstrator's steps, made one at a time, and a check.
// policy/tasks.py has their goals.

const find = (selector, index = 0) => [...document.querySelectorAll(selector)].at(index);
const centre = (element) => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return { x: toPixels((left + right) / 2), y: toPixels((top + bottom) / 2) };
};
const at = (type, element, extra = {}) => ({ type, ...centre(element), ...extra });
const dragTo = (element, { x, y }) => at("drag", element, { x_end: x, y_end: y });

// What each press landed on and each key that was pressed, for what leaves no mark on the page.
const journal = [];
const endsWith = (...tests) =>
  journal.length >= tests.length && journal.slice(-tests.length).every((event, index) => tests[index](event));
const pressed = (element, button = 0) => (event) => event.button === button && element.contains(event.target);

function flip(element) {
  const wasOn = element.matches(".on");
  return { steps: [() => at("click", element)], done: () => element.matches(".on") !== wasOn };
}

const select = (element, target = element) => ({ steps: [() => at("click", target)], done: () => element.matches(".on") });

function submit(field, text) {
  let submitted = null;
  document.addEventListener("keydown", (event) => event.key === "Enter" && (submitted = field.textContent), true);
  const steps = [() => at("click", field), () => write(text), () => press("Return")];
  return { steps, done: () => submitted === text };
}

function choose(opener, index, type = "click") {
  const isItem = ({ target }) => target.matches(".menu .item") && target.parentNode.children[index] === target;
  const steps = [() => at(type, opener), () => at("click", find(".menu .item", index))];
  return { steps, done: () => endsWith(pressed(opener, type === "click" ? 0 : 2), isItem) };
}

function answerDialog(opener, answer) {
  const button = () => find(".dialog .button", answer === "Save" ? -1 : -2);
  const answered = ({ target }) => target.matches(".dialog .button") && target.textContent === answer;
  const steps = [() => at("click", opener), () => at("click", button())];
  return { steps, done: () => endsWith(pressed(opener), answered) };
}

function dismiss(opener) {
  const steps = [() => at("click", opener), () => press("Escape")];
  return { steps, done: () => endsWith(pressed(opener), ({ key }) => key === "Escape") };
}

const TASKS = {
  search: (text) => submit(find(".field"), text),
  toggle: () => flip(find(".toggle")),
  filter: () => choose(find(".dropdown"), 0),
  save: () => answerDialog(find(".main .primary"), "Save"),
  row: () => select(find(".main .entry", 2), find(".main .entry", 2).querySelector(".cell")),

  reply: (text) => submit(find(".field"), text),
  message: () => select(find(".inbox .entry", 1)),
  scroll: () => ({ steps: [() => at("scroll", find(".inbox"), { dy: 3 })], done: () => find(".inbox").scrollTop > 0 }),
  context: () => choose(find(".inbox .entry"), 1, "right_click"),
  cancel: () => answerDialog(find(".bar .primary"), "Cancel"),

  bold: () => flip([...document.querySelectorAll(".chip")].find((chip) => chip.textContent === "B")),
  increase() {
    const plus = [...document.querySelectorAll(".button")].find((button) => button.textContent === "+");
    const value = () => Number(plus.previousSibling.textContent);
    const wanted = value() + 2;
    return { steps: times(2, () => () => at("click", plus)), done: () => value() === wanted };
  },
  tab: () => select(find(".tab", 1)),
  close: () => dismiss(find(".main .primary")),
  dismiss: () => dismiss(find(".dropdown")),

  add: (text) => submit(find(".field"), text),
  move() {
    const lanes = [...document.querySelectorAll(".lane")].sort((a, b) => centre(a).x - centre(b).x);
    const card = lanes[0].querySelector(".card");
    return { steps: [() => dragTo(card, centre(lanes.at(-1)))], done: () => lanes.at(-1).contains(card) };
  },
  tick: () => flip(find(".tick")),
  page: () => select(find(".bar .entry", -1)),
  sort: () => choose(find(".dropdown"), 2),
};

// An app keeps its look, but the seed decides where its bars and controls are.
function rearrange() {
  const shuffle = (parent) => {
    const ranked = [...parent.children].map((child) => [dice.next(), child]).sort(([a], [b]) => a - b);
    parent.append(...ranked.map(([, child]) => child));
  };
  [document.body, find(".bar"), find(".wrap")].forEach(shuffle);
  for (const split of document.querySelectorAll(".main .split")) if (dice.chance(0.5)) split.style.flexDirection = "row-reverse";
}

// Tasks of one app share its layout, so one page serves for the first step of each.
const firstGesture = (name) => TASKS[name]("").steps[0]();

function startTask({ name, text }) {
  // One font that every machine has, and nothing that covers a control.
  document.body.style.setProperty("--font", '"DejaVu Sans", sans-serif');
  for (const element of document.querySelectorAll(".webcam, .side")) element.remove();
  find(".main").style.overflow = "hidden";
  rearrange();
  for (const kind of ["mousedown", "keydown"]) document.addEventListener(kind, (event) => journal.push(event), true);
  const { steps, done } = TASKS[name](text);
  routine = steps.values().map((step) => step());
  window.isDone = done;
}
