// Text only ever enters the page as text nodes.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

// Clears a canvas, and gives a context whose units are CSS pixels.
function contextOf(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}
