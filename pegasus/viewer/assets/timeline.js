// Two tracks: the score around the current event, and every event of the recording.

const [traceTimes, traceScores, traceThresholds] = data.trace;
const topScore = [...traceScores, ...traceThresholds, ...data.events.map((event) => event.score)].reduce((a, b) => Math.max(a, b), 1e-6);
let windowSeconds = Math.min(40, data.duration_s) || 1;

function windowAround(event) {
  const start = clamp((event?.start_s ?? 0) - windowSeconds / 2, 0, Math.max(data.duration_s - windowSeconds, 0));
  return [start, start + windowSeconds];
}

function drawDetail(current) {
  const canvas = $("detail");
  const [context, width, floor] = [contextOf(canvas), canvas.clientWidth, canvas.clientHeight - 18];
  const [start, end] = windowAround(data.events[current]);
  const x = (time) => ((time - start) / windowSeconds) * width;
  const y = (score) => floor - (score / topScore) * (floor - 8);
  const [band, bar, weak] = ["band", "accent", "faint"].map(colour);
  data.events.forEach((event, index) => {
    if (event.end_s < start || event.start_s > end) return;
    context.fillStyle = index === current ? colour("current") : band;
    context.fillRect(x(event.start_s) - 4, 0, x(event.end_s) - x(event.start_s) + 8, floor);
    context.fillStyle = bar;
    if (!traceTimes.length) context.fillRect(x(event.start_s) - 1, y(event.score), 2, floor - y(event.score));
  });
  const first = Math.max(traceTimes.findIndex((time) => time >= start) - 1, 0);
  context.beginPath();
  let level = traceThresholds[first];
  context.moveTo(0, y(level));
  for (let index = first; traceTimes[index] <= end; index++) {
    const [left, top] = [x(traceTimes[index]), y(traceScores[index])];
    level = traceThresholds[index];
    context.fillStyle = traceScores[index] >= level ? bar : weak;
    context.fillRect(left - 1, top, 2, floor - top);
    context.lineTo(left, y(level));
  }
  context.lineTo(width, y(level));
  context.setLineDash([5, 4]);
  context.strokeStyle = colour("box");
  context.stroke();
  const every = [1, 2, 5, 10, 30, 60, 300, 600, 1800].find((step) => (step / windowSeconds) * width > 70) ?? 3600;
  context.fillStyle = colour("muted");
  for (let time = Math.ceil(start / every) * every; time < end; time += every) {
    context.fillRect(x(time), floor, 1, 5);
    context.fillText(clock(time), x(time) + 4, floor + 13);
  }
}

function drawWhole(current) {
  const canvas = $("whole");
  const [context, width, height] = [contextOf(canvas), canvas.clientWidth, canvas.clientHeight];
  const x = (time) => (time / (data.duration_s || 1)) * width;
  const [start, end] = windowAround(data.events[current]);
  context.fillStyle = colour("current");
  context.fillRect(x(start), 0, Math.max(x(end) - x(start), 3), height);
  context.fillStyle = colour("accent");
  context.globalAlpha = clamp(width / data.events.length / 3, 0.25, 1);
  for (const event of data.events) context.fillRect(x(event.start_s), 6, Math.max(x(event.end_s) - x(event.start_s), 1.5), height - 12);
}

function nearestEvent(time) {
  const distances = data.events.map((event) => Math.max(event.start_s - time, time - event.end_s, 0));
  return distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
}
