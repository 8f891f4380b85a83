// Which event is shown, and the keys and clicks that change that.

const LISTED = 9;
let current = 0;
let drawing = 0;

function go(index) {
  current = clamp(index, 0, data.events.length - 1);
  refresh();
}

async function refresh() {
  const [event, turn] = [data.events[current], ++drawing];
  $("title").textContent = event ? `Event ${current + 1} of ${data.events.length} · ${clock(event.start_s, 2)}` : "Nothing changed in this recording";
  drawDetail(current);
  drawWhole(current);
  if (event) describeEvent(event);
  const pictures = await Promise.all((event ? (data.pictures[current] ?? []) : [data.opening, data.opening]).map(pictureAt));
  if (turn !== drawing) return;
  ["before", "after"].forEach((id, side) => drawFrame($(id), pictures[side], event, actionsOf(current)));
  document.body.dataset.shown = current;
}

function describeEvent(event) {
  const count = (state) => [...event.cells].filter((each) => each === state).length;
  const counts = {
    long: `${(event.end_s - event.start_s).toFixed(2)} s`,
    [event.boxes.length === 1 ? "region" : "regions"]: event.boxes.length,
    [`of ${data.cells.length} cells encoded`]: count("2"),
    tokens: event.tokens[0],
    "in compact": event.tokens[1],
  };
  $("counts").replaceChildren(...Object.entries(counts).map(([name, value]) => make("div", {}, make("dd", {}, value), make("dt", {}, name))));
  $("flags").replaceChildren(...[...event.flags, ...(event.continuing ? ["continues"] : [])].map((flag) => make("span", { className: "tag" }, flag)));
  showActions(current);
  const first = clamp(current - (LISTED >> 1), 0, Math.max(data.events.length - LISTED, 0));
  $("list").replaceChildren(...data.events.slice(first, first + LISTED).map((each, at) => listRow(each, first + at)));
}

function listRow(event, index) {
  const actions = actionsOf(index);
  const words = actions.map(describe).join(", ") || event.boxes.map(([x0, y0, x1, y1]) => `${x1 - x0} × ${y1 - y0}`).join(", ");
  const cells = [make("time", {}, clock(event.start_s, 1)), make("span", { className: actions.length ? "grow" : "grow legend" }, words)];
  return make("button", { className: index === current ? "row on" : "row", onclick: () => go(index) }, ...cells, ...actions.filter(isDoubtful).map(confidenceTag));
}

function nextDoubtful() {
  const doubtful = data.actions.filter((action) => isDoubtful(action) && action.event !== null);
  go((doubtful.find((action) => action.event > current) ?? doubtful[0])?.event ?? current);
}

const KEYS = {
  arrowleft: () => go(current - 1),
  arrowright: () => go(current + 1),
  pageup: () => go(current - 10),
  pagedown: () => go(current + 10),
  home: () => go(0),
  end: () => go(Infinity),
  b: () => $("boxes").click(),
  c: () => $("cells").click(),
  z: () => $("zoom").click(),
  d: nextDoubtful,
};

onkeydown = (press) => {
  const handler = KEYS[press.key.toLowerCase()];
  if (!handler || press.ctrlKey || press.metaKey || press.altKey || press.target.matches(".action :is(input, select)")) return;
  press.preventDefault();
  handler();
};
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
onbeforeunload = (leaving) => void (unsaved && leaving.preventDefault());
for (const id of ["boxes", "cells", "zoom"]) $(id).onchange = refresh;
$("previous").onclick = KEYS.arrowleft;
$("next").onclick = KEYS.arrowright;
$("doubtful").onclick = nextDoubtful;
$("add").onclick = () => data.events.length && addAction(current);
$("save").onclick = saveLog;
$("before").onclick = (click) => placeAction(current, pointIn($("before"), click, data.events[current]), click.shiftKey);
$("whole").onclick = ({ offsetX, target }) => go(nearestEvent((offsetX / target.clientWidth) * data.duration_s));
$("detail").onclick = ({ offsetX, target }) => go(nearestEvent(windowAround(data.events[current])[0] + (offsetX / target.clientWidth) * windowSeconds));
$("detail").onwheel = (wheel) => {
  wheel.preventDefault();
  windowSeconds = clamp(windowSeconds * 1.002 ** wheel.deltaY, 2, Math.max(data.duration_s, 2));
  refresh();
};
document.body.style.setProperty("--aspect", frameWidth / frameHeight);
document.body.classList.toggle("correctable", isPredicted);
// A link such as page.html#t=95 opens at that second.
go(nearestEvent(Number(new URLSearchParams(location.hash.slice(1)).get("t"))));
