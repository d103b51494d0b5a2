// Growth over several cores, and over the ages that the recorder noted.
import {element, legend, section, shape} from "./dom.js";
import {change, duration, grouped, size, sum} from "./format.js";
import {SortedTable} from "./table.js";

const TREND_TONES = {leaking: "bad", growing: "warn", steady: "", shrinking: "good"};
const MOST_LABELS = 8;
const GRID_LINES = [0, 1, 2, 3, 4];

// In a box of 100 by 100.
function points(values, top) {
  return values.map((value, at) => `${100 * at / (values.length - 1)},${100 - 100 * value / top}`);
}

function canvas(attributes, ...children) {
  return shape("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", ...attributes},
    children);
}

// The least that is not below `most` and whose quarters are round numbers.
function roundTop(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 4, 1)));
  return 4 * power * [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find(step => 4 * step * power >= most);
}

function stackedChart(title, series, labels) {
  const level = count => series[0].values.map((_, at) => sum(series.slice(0, count).map(s => s.values[at])));
  const top = roundTop(Math.max(...level(series.length)));
  const areas = series.map(({color}, index) => shape("polygon", {style: {"--color": color},
    points: [...points(level(index + 1), top), ...points(level(index), top).reverse()].join(" ")}));
  return element("figure.stack", {}, element("h3", {}, title),
    legend(series.map(({name, color, values}) => ({name, color, value: size(values[values.length - 1])}))),
    element("div.chart", {},
      element("div.axis.up", {}, GRID_LINES.map(line => element("span", {}, size(top * line / 4)))),
      canvas({"aria-label": title},
        GRID_LINES.map(line => shape("line", {x1: 0, x2: 100, y1: 25 * line, y2: 25 * line})), areas),
      element("div.axis.along", {}, labels.map(label => element("span", {}, label)))));
}

function growthTable({rows}) {
  const last = row => row.bytes[row.bytes.length - 1];
  const spark = row => canvas({class: `spark ${TREND_TONES[row.trend]}`,
    "aria-label": row.bytes.map(size).join(", ")},
  shape("polyline", {points: points(row.bytes, Math.max(...row.bytes, 1)).join(" ")}));
  return new SortedTable([
    {title: "Change", style: "number", key: row => row.growth, cell: row => change(row.growth)},
    {title: "Trend", key: row => Object.keys(TREND_TONES).indexOf(row.trend),
      cell: row => element(`span.badge.${TREND_TONES[row.trend]}`, {}, row.trend)},
    {title: "What", style: "name", key: row => row.name,
      cell: row => [row.leaked && row.trend !== "leaking" && "leaked ", row.name,
        row.fill && `, filled with 0x${row.fill.toString(16).padStart(2, "0")}`]},
    {title: "Course", cell: spark},
    {title: "Now", style: "number", key: last, cell: row => size(last(row))},
    {title: "Count", style: "number", key: row => row.count, cell: row => grouped(row.count)},
  ], rows).parts;
}

function overCores(growth) {
  const {moments, rows, row_count: count} = growth;
  const names = moments.map(moment => moment.name);
  const series = [["Reachable", "anchored", "var(--blue)"], ["Leaked", "leaked", "var(--red)"]]
    .map(([name, field, color]) => ({name, color, values: moments.map(moment => moment[field])}));
  return [
    stackedChart("In use in each core", series,
      names.length > MOST_LABELS ? [names[0], names[names.length - 1]] : names),
    growthTable(growth),
    count > rows.length && element("p.hint", {}, `The largest ${rows.length} of ${grouped(count)} rows.`),
  ];
}

function overAges({series, duration_us: length, sampled}) {
  const soFar = bytes => [0, ...bytes.map((_, step) => sum(bytes.slice(0, step + 1)))];
  return series.length && [
    stackedChart(`When what is still in use was allocated${sampled ? " (estimated)" : ""}`,
      series.map(({name, bytes}, index) =>
        ({name: name || "all others", color: `var(--series-${index})`, values: soFar(bytes)})),
      ["start", duration(length / 2), duration(length)]),
    element("p.hint", {}, "A band that widens all the way is piling up. One that is flat was allocated " +
      "once, and one that appears only at the end is short-lived or bounded."),
  ];
}

export function growthSection({growth, timeline}) {
  const moments = growth ? growth.moments.map(moment => moment.anchored + moment.leaked) : [];
  const subtitle = growth
    ? `From ${size(moments[0])} to ${size(moments[moments.length - 1])} over ${moments.length} cores.`
    : "From the ages that the recorder noted.";
  return (growth || (timeline && timeline.series.length)) && section("growth", "Growth", subtitle, null,
    growth && overCores(growth), timeline && overAges(timeline));
}
