// Each line of a chart is its own SVG, placed in percentages, so that labels keep their size on any screen.

const FIRST_LINES = 12;
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 0);
const percent = (share) => `${(Number.isFinite(share) ? 100 * Math.min(Math.max(share, 0), 1) : 0).toFixed(2)}%`;
const track = (...marks) => svg("svg", { class: "track", height: 20, "aria-hidden": "true" }, marks);
const rule = (kind, x, y1 = 0, y2 = 20) => svg("line", { class: kind, x1: x, x2: x, y1, y2 });
const label = (name, kind) => el("span", { class: "label" }, name, " ", dim(kind));
const value = (text) => el("span", { class: "value" }, text);
const chartLine = (...cells) => el("div", { class: "line" }, cells);
const axis = (...ends) =>
  chartLine(el("span"), el("span", { class: "axis" }, ends.map((end) => el("span", {}, end))), el("span"));

function chart(kind, title, caption, ...body) {
  const heading = el("figcaption", {}, el("h3", {}, title), el("p", {}, caption));
  return el("figure", { class: `card ${kind}` }, heading, body);
}

function folded(lines) {
  const rest = lines.slice(FIRST_LINES);
  const more = rest.length > 0 && el("details", {}, el("summary", {}, `${figure(rest.length)} more`), rest);
  return [lines.slice(0, FIRST_LINES), more];
}

function tokenChart({ lines, offline }) {
  const panel = (title, caption, index, kind) => {
    const shown = lines.filter((line) => line[index] !== 0).sort((a, b) => (b[index] ?? -1) - (a[index] ?? -1));
    const most = largest(shown.map((line) => line[index]));
    const bars = shown.map((line) => {
      const tokens = line[index];
      const bar = tokens !== null && svg("rect", { class: kind, y: 4, height: 12, rx: 2, width: percent(tokens / most) });
      return chartLine(label(line[0], line[1]), track(bar), value(tokens === null ? "unknown" : figure(tokens)));
    });
    return bars.length > 0 && chart("tokens", title, caption + (offline ? " Counted offline." : ""), folded(bars));
  };
  return [
    panel("Tokens always loaded", "In the model's context from the start, by component.", 2, "first"),
    panel("Tokens on demand", "Added when a component is used.", 3, "second"),
  ];
}

function latencyChart({ lines }) {
  const most = largest(lines.flatMap(([, , p50, p95, samples]) => [p50, p95, largest(samples)]));
  const ms = (number) => (number === null ? "unknown" : figure(number, 1));
  const strips = lines.map(([name, kind, p50, p95, samples]) => {
    const dots = samples.map((sample, index) =>
      svg("circle", { class: "first sample", cx: percent(sample / most), cy: 5 + ((index * 7) % 11), r: 2.5 }));
    const marks = [p50 !== null && rule("p50", percent(p50 / most)), p95 !== null && rule("p95", percent(p95 / most))];
    const base = svg("line", { class: "grid", x1: 0, x2: "100%", y1: 10, y2: 10 });
    return chartLine(label(name, kind), track(base, dots, marks), value(`${ms(p50)} / ${ms(p95)}`));
  });
  const caption = "A dot is a sample; the solid line is p50 and the dashed one p95. These are one machine's figures.";
  return chart("wide", "Latency, p50 / p95 in ms", caption, folded(strips), axis("0", `${figure(most, 1)} ms`));
}

function failModeChart({ faults, lines }) {
  const cell = (mode) => {
    if (mode === null) return dim("not measured");
    const kind = mode[0] === "fail-open" ? "open" : mode[0] === "fail-closed" ? "first" : "grid";
    const mark = svg("svg", { width: 14, height: 14, "aria-hidden": "true" },
      svg("circle", { class: kind, cx: 7, cy: 7, r: 5 }));
    return el("span", { class: "mode", title: mode[1] }, mark, mode[0]);
  };
  const caption = "When a guard breaks, the action runs (fail-open) or is blocked (fail-closed).";
  const matrix = table("modes", ["Guard", ...faults], lines.map(([guard, modes]) => [guard, ...modes.map(cell)]));
  return chart("wide", "Fail modes", caption, matrix);
}

function intervalChart({ row, lines }) {
  const reach = largest(lines.flatMap((line) => line.slice(2).map(Math.abs))) || 1;
  const at = (number) => percent((number / reach + 1) / 2);
  const signed = (number) => (number < 0 ? "−" : "+") + figure(Math.abs(number), 2);
  const scope = (across) => (row !== "efficacy" ? "" : across ? "across tasks" : "on these tasks");
  const spans = lines.map(([name, across, point, low, high]) => {
    const kind = across ? "second" : "first";
    const span = svg("line", { class: `${kind} span`, x1: at(low), x2: at(high), y1: 10, y2: 10 });
    const marks = track(rule("zero", "50%", -2, 22), span, svg("circle", { class: kind, cx: at(point), cy: 10, r: 4.5 }));
    return chartLine(label(name, scope(across)), marks, value(`${signed(point)} (${signed(low)} to ${signed(high)})`));
  });
  const caption = "The estimate and its confidence interval. One that crosses zero leaves the direction unknown.";
  return chart("wide intervals", `Lift in ${row}`, caption, folded(spans), axis(signed(-reach), "0", signed(reach)));
}

const CHARTS = { tokens: tokenChart, latency: latencyChart, failModes: failModeChart, intervals: intervalChart };
