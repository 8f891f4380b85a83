// The before and after frames, built from patches, with the event drawn over them.

const [frameWidth, frameHeight] = data.size;
const built = new Map(); // the latest few pictures, by their place in the album

async function decoded([x0, y0, x1, y1, text]) {
  const image = Object.assign(new Image(), { src: `data:image/webp;base64,${text}` });
  await image.decode();
  return [image, x0, y0, x1 - x0, y1 - y0];
}

async function build([chapter, place]) {
  const patches = JSON.parse($(`chapter${chapter}`).textContent).slice(0, place + 1).flat();
  const scale = Math.min(1, 1920 / Math.max(frameWidth, frameHeight));
  const canvas = make("canvas", { width: frameWidth * scale, height: frameHeight * scale });
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  for (const patch of await Promise.all(patches.map(decoded))) context.drawImage(...patch);
  return canvas;
}

function pictureAt(place) {
  if (!place) return null;
  if (!built.has(String(place))) built.set(String(place), build(place));
  if (built.size > 8) built.delete(built.keys().next().value);
  return built.get(String(place));
}

// The part of the frame that is shown: its left, top and share of the whole.
function viewOf(event) {
  if (!$("zoom").checked || !event?.boxes.length) return [0, 0, 1];
  const [x0, y0, x1, y1] = [Math.min, Math.min, Math.max, Math.max].map((pick, at) => pick(...event.boxes.map((box) => box[at])));
  const share = clamp(1.4 * Math.max((x1 - x0) / frameWidth, (y1 - y0) / frameHeight), 0.3, 1);
  const edge = (low, high, side) => clamp((low + high - share * side) / 2, 0, side * (1 - share));
  return [edge(x0, x1, frameWidth), edge(y0, y1, frameHeight), share];
}

function drawFrame(canvas, picture, event, actions) {
  const [left, top, share] = viewOf(event);
  const [context, unit] = [contextOf(canvas), (share * frameWidth) / canvas.clientWidth];
  const rectangle = ([x0, y0, x1, y1]) => [x0, y0, x1 - x0, y1 - y0];
  context.fillStyle = colour("muted");
  if (!picture) context.fillText("No picture", 10, 20);
  context.scale(1 / unit, 1 / unit);
  context.translate(-left, -top);
  context.imageSmoothingQuality = "high";
  if (picture) context.drawImage(picture, 0, 0, frameWidth, frameHeight);
  if (!event) return;
  if (canvas.id === "after" && $("cells").checked) {
    data.cells.forEach((cell, index) => {
      const state = [null, "reused", "encoded"][event.cells[index]];
      context.fillStyle = context.strokeStyle = state ? colour(state) : "#888";
      [context.globalAlpha, context.lineWidth] = [state ? 0.9 : 0.25, unit];
      context.strokeRect(...rectangle(cell));
      context.globalAlpha = state ? 0.13 : 0;
      context.fillRect(...rectangle(cell));
    });
  }
  [context.globalAlpha, context.lineWidth, context.strokeStyle] = [1, 2 * unit, colour("box")];
  if (!$("boxes").checked) return;
  for (const box of event.boxes) context.strokeRect(...rectangle(box));
  if (canvas.id === "after") return;
  const ring = (x, y, radius) => {
    context.beginPath();
    context.arc(x, y, radius * unit, 0, 2 * Math.PI);
  };
  context.strokeStyle = context.fillStyle = colour("pointer");
  if (event.pointer) {
    ring(...event.pointer, 11);
    context.stroke();
  }
  for (const action of actions.filter(({ x }) => x !== null)) {
    ring(action.x, action.y, 3.5);
    context.fill();
    context.moveTo(action.x, action.y);
    context.lineTo(action.x_end ?? action.x, action.y_end ?? action.y);
    context.stroke();
  }
}

function pointIn(canvas, click, event) {
  const [left, top, share] = viewOf(event);
  const unit = (share * frameWidth) / canvas.clientWidth;
  return [Math.round(left + click.offsetX * unit), Math.round(top + click.offsetY * unit)];
}
