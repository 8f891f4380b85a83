// Logged actions are shown. Predicted ones can also be corrected, and saved as a log.

const DOUBTFUL_BELOW = 0.9;
const isPredicted = data.predicted;
const actionsOf = (index) => data.actions.filter((action) => action.event === index);
const isDoubtful = (action) => action.confidence !== null && action.confidence < DOUBTFUL_BELOW;
const usesKeyboard = (action) => ["type", "key"].includes(action.type);
const keysOf = (action) => [...(action.modifiers ?? []), action.key].join("+");
let placing = null; // the action that a click on the frame moves
let unsaved = false;

function describe(action) {
  if (action.type === "type") return action.text ? `type “${action.text}”` : "type (text withheld)";
  if (action.type === "key") return `press ${keysOf(action)}`;
  const detail = action.type === "scroll" ? ` ${action.dy > 0 ? "down" : "up"} ${Math.abs(action.dy ?? 0)}` : "";
  return action.type.replace("_", " ") + detail + (action.x === null ? "" : ` at ${action.x}, ${action.y}`);
}

function confidenceTag(action) {
  const text = action.confidence === null ? "logged" : action.confidence === 1 ? "checked" : `${Math.floor(100 * action.confidence)}%`;
  return make("span", { className: isDoubtful(action) ? "tag doubtful" : "tag" }, text);
}

function correct(action, changes) {
  Object.assign(action, changes, { confidence: 1 });
  [placing, unsaved] = [action, true];
  refresh();
}

// A change of type keeps the place, and fills in what the new type needs.
function retyped(action, type) {
  const event = data.events[action.event];
  const [x, y] = action.x !== null ? [action.x, action.y] : (event.pointer ?? event.boxes[0] ?? [0, 0]);
  const blank = { x: null, y: null, ...Object.fromEntries(["x_end", "y_end", "dx", "dy", "key", "modifiers", "text", "masked"].map((name) => [name])) };
  const needs = { type: { masked: true }, key: { key: "enter" }, scroll: { x, y, dy: 1 }, drag: { x, y, x_end: x, y_end: y } };
  return { ...blank, type, ...(needs[type] ?? { x, y }) };
}

function editor(action) {
  const field = (name, value, changes, properties = {}) =>
    make("input", { value, placeholder: name, ariaLabel: name, name, onchange: ({ target }) => correct(action, changes(target.value)), ...properties });
  const number = (name) => field(name, action[name], (text) => ({ [name]: Number(text) }), { type: "number" });
  const options = data.types.map((type) => make("option", { value: type, selected: type === action.type }, type.replace("_", " ")));
  const fields = {
    type: () => [field("text", action.text ?? "", (text) => ({ text: text || undefined, masked: text ? undefined : true }))],
    key: () => [field("key", keysOf(action), (key) => ({ key: key || action.key, modifiers: undefined }))],
    scroll: () => ["x", "y", "dy"].map(number),
    drag: () => ["x", "y", "x_end", "y_end"].map(number),
  };
  const remove = () => {
    data.actions.splice(data.actions.indexOf(action), 1);
    correct(action, {});
  };
  return make(
    "div",
    { className: "action" },
    make("select", { ariaLabel: "type", onchange: ({ target }) => correct(action, retyped(action, target.value)) }, ...options),
    ...(fields[action.type]?.() ?? ["x", "y"].map(number)),
    confidenceTag(action),
    make("button", { onclick: () => correct(action, {}) }, "Confirm"),
    make("button", { onclick: remove }, "Remove"),
  );
}

function showActions(index) {
  const actions = actionsOf(index);
  const plain = (action) => make("div", { className: "action" }, make("span", { className: "grow" }, describe(action)), confidenceTag(action));
  const empty = data.actions.length || isPredicted ? "No action made this event." : "No actions are known. `pegasus label` predicts them.";
  $("actions").replaceChildren(...(actions.length ? actions.map(isPredicted ? editor : plain) : [make("p", { className: "legend" }, empty)]));
  $("review").hidden = !isPredicted;
  $("doubtful").replaceChildren(`Next of ${data.actions.filter(isDoubtful).length} doubtful `, make("kbd", {}, "D"));
}

function addAction(index) {
  const { start_s, end_s } = data.events[index];
  const action = { event: index, time_s: start_s, end_s, x: null };
  data.actions.push(action);
  correct(action, retyped(action, "click"));
}

function placeAction(index, [x, y], isEnd) {
  const pointed = actionsOf(index).filter((action) => !usesKeyboard(action));
  const action = pointed.includes(placing) ? placing : pointed[0];
  if (isPredicted && action) correct(action, isEnd && action.type === "drag" ? { x_end: x, y_end: y } : { x, y });
}

function saveLog() {
  const rows = data.actions.toSorted((a, b) => a.time_s - b.time_s).map(({ event, ...row }) => JSON.stringify(row) + "\n");
  make("a", { href: URL.createObjectURL(new Blob(rows)), download: data.log_name }).click();
  unsaved = false;
}
