// Areas and lines over time.
import {element, legend, shape} from "./dom.js";
import {size, sum} from "./format.js";

const GRID_LINES = [0, 1, 2, 3, 4];

// In a box of 100 by 100. `places` are fractions of its width.
function points(values, top, places) {
  return values.map((value, at) =>
    `${100 * (places ? places[at] : at / (values.length - 1))},${100 - 100 * value / top}`);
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

// Each of `series` has a `name`, a `color` and `values`. Without `places`, those are evenly spaced.
export function stackedChart(title, series, labels, places) {
  const level = count => series[0].values.map((_, at) => sum(series.slice(0, count).map(s => s.values[at])));
  const top = roundTop(Math.max(...level(series.length)));
  const areas = series.map(({color}, index) => shape("polygon", {style: {"--color": color},
    points: [...points(level(index + 1), top, places), ...points(level(index), top, places).reverse()]
      .join(" ")}));
  return element("figure.stack", {}, element("h3", {}, title),
    legend(series.map(({name, color, values}) => ({name, color, value: size(values[values.length - 1])}))),
    element("div.chart", {},
      element("div.axis.up", {}, GRID_LINES.map(line => element("span", {}, size(top * line / 4)))),
      canvas({"aria-label": title},
        GRID_LINES.map(line => shape("line", {x1: 0, x2: 100, y1: 25 * line, y2: 25 * line})), areas),
      element("div.axis.along", {}, labels.map(label => element("span", {}, label)))));
}

// From the least to the most, so that a small change in a large figure shows. A steady one is flat.
export function sparkLine(values, tone, places) {
  const least = Math.min(...values);
  const range = tone ? Math.max(...values) - least : 0;
  const heights = values.map(value => range ? (value - least) / range : 0.5);
  return canvas({class: `spark ${tone}`, "aria-label": values.map(size).join(", ")},
    shape("polyline", {points: points(heights, 1, places).join(" ")}));
}
