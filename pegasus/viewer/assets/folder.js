// A folder's statistics, failures and table of recordings.

const MAX_ROWS = 200;
const BINS = 16;
const COLUMNS = {
  duration_s: ["Length", (value) => clock(value)],
  events: ["Events", (value) => value.toLocaleString()],
  events_per_minute: ["A minute", (value) => value.toFixed(1)],
  continuous_share: ["Continuous", (value) => `${Math.round(100 * value)}%`],
  cuts: ["Cuts", (value) => value.toLocaleString()],
  tokens_full: ["Tokens", (value) => value.toLocaleString()],
  partial: ["Partial", (value) => (value ? "yes" : "")],
};
let order = { column: null, sign: 1 };

function histogram(id, values) {
  // The last bar takes the outliers, which would otherwise flatten the rest.
  const high = values.toSorted((a, b) => a - b)[Math.floor(0.99 * values.length)] || 1;
  const power = 10 ** Math.floor(Math.log10(high / BINS));
  const width = power * [1, 2, 5, 10].find((step) => step * power * BINS > high);
  const counts = Array(BINS).fill(0);
  for (const value of values) counts[Math.min(Math.floor(value / width), BINS - 1)]++;
  const edge = (bin) => Number((bin * width).toPrecision(3));
  const bar = (count, bin) =>
    make("div", { title: `${count} from ${edge(bin)}` }, make("b", { style: `height: ${(100 * count) / Math.max(...counts, 1)}%` }), make("span", {}, bin % 2 ? "" : edge(bin)));
  $(id).append(...counts.map(bar));
}

function showRows() {
  const wanted = $("filter").value.toLowerCase();
  const rows = [...data.names.keys()].filter((row) => data.names[row].toLowerCase().includes(wanted));
  const values = data.columns[order.column];
  rows.sort((a, b) => order.sign * (values ? values[a] - values[b] : a - b));
  const cells = (row) => Object.entries(COLUMNS).map(([name, [, show]]) => make("td", {}, show(data.columns[name][row])));
  $("rows").replaceChildren(...rows.slice(0, MAX_ROWS).map((row) => make("tr", {}, make("td", {}, data.names[row]), ...cells(row))));
  $("shown").textContent = rows.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${rows.length.toLocaleString()}` : "";
}

function heading(column, title) {
  const onclick = () => {
    order = { column, sign: order.column === column ? -order.sign : -1 };
    showRows();
  };
  return make("th", {}, make("button", { onclick }, title));
}

histogram("pace", data.columns.events_per_minute);
histogram("length", data.columns.duration_s.map((seconds) => seconds / 60));
const failureRow = ({ status, cause }) => make("div", { className: "action" }, make("span", { className: "tag doubtful" }, status), make("span", { className: "cause" }, cause));
for (const failure of data.failures) $("failures").append(failureRow(failure));
$("head").append(heading(null, "Name"), ...Object.entries(COLUMNS).map(([name, [title]]) => heading(name, title)));
$("filter").oninput = showRows;
showRows();
