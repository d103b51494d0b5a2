// Growth over several snapshots, and over the ages that the recorder noted.
import {sparkLine, stackedChart} from "./charts.js";
import {element, madeByLine, section} from "./dom.js";
import {change, counted, dateAndTime, duration, grouped, size, sum, timeSpan} from "./format.js";
import {numberColumn, SortedTable} from "./table.js";

const TREND_TONES = {leaking: "bad", growing: "warn", steady: "", shrinking: "good"};
const CHARTED_OWNERS = 4;
const FIRST_OWNERS = 6;
const OPEN_OWNERS = 3;

function isRising({trend}) {
  return trend === "leaking" || trend === "growing";
}

function lastOf(items) {
  return items[items.length - 1];
}

// Where each snapshot lies between the first and the last; null where their times are unknown.
function placesInTime({moments, milliseconds}) {
  return milliseconds
    ? moments.map(moment => (Date.parse(moment.taken_at) - Date.parse(moments[0].taken_at)) / milliseconds)
    : null;
}

// What grew is drawn without what was there at the start, which would dwarf it.
function growthChart(growth) {
  const {moments, groups} = growth;
  const ends = [moments[0], lastOf(moments)].map(moment =>
    growth.milliseconds ? dateAndTime(moment.taken_at) : moment.name);
  const rising = groups.filter(isRising).sort((a, b) => b.growth - a.growth);
  const gainOf = some =>
    moments.map((_, at) => Math.max(sum(some.map(group => group.bytes[at] - group.bytes[0])), 0));
  const named = rising.slice(0, CHARTED_OWNERS).filter(group => group.growth >= rising[0].growth / 100);
  const others = rising.slice(named.length);
  if (!growth.is_growing)
    return stackedChart("In use in each snapshot",
      [["Reachable", "anchored", "var(--blue)"], ["Leaked", "leaked", "var(--red)"]]
        .map(([name, field, color]) => ({name, color, values: moments.map(moment => moment[field])})),
      ends, placesInTime(growth));
  return stackedChart("Gained since the first snapshot", [
    ...named.map((group, index) => ({name: group.name, values: gainOf([group]),
      color: group.leaked ? "var(--red)" : `var(--series-${index})`})),
    ...others.length ? [{name: "others", color: "var(--series-5)", values: gainOf(others)}] : [],
  ], ends, placesInTime(growth));
}

function partName(row) {
  return [row.name, row.path && element("span.muted", {}, ` at ${row.path}`),
    row.fill && `, filled with 0x${row.fill.toString(16).padStart(2, "0")}`, madeByLine(row)];
}

function ownersTable(growth) {
  const places = placesInTime(growth);
  const largest = Math.max(...growth.groups.filter(isRising).map(group => group.growth));
  const open = new Set(growth.groups.filter(group => isRising(group) && group.growth >= largest / 20)
    .sort((a, b) => b.growth - a.growth).slice(0, OPEN_OWNERS));
  const toggle = group => {
    if (!open.delete(group))
      open.add(group);
    table.draw();
    table.body.querySelector(`[data-owner="${growth.groups.indexOf(group)}"]`).focus();
  };
  const ownerName = group => !group.rows.length ? element("b", {}, group.name) : [
    element("button.opener", {"aria-expanded": open.has(group), "data-owner": growth.groups.indexOf(group),
      click: () => toggle(group)}, group.name),
    !open.has(group) && element("span.hint.paper", {}, " (its parts are not printed)")];
  const columns = [
    numberColumn("Change", row => row.growth, change),
    growth.milliseconds && {title: "An hour", style: "number", key: row => row.bytes_per_hour,
      cell: row => row.trend && row.trend !== "steady" && change(row.bytes_per_hour)},
    {title: "Trend", key: row => Object.keys(TREND_TONES).indexOf(row.trend),
      cell: row => row.trend && element(`span.badge.${TREND_TONES[row.trend]}`, {}, row.trend)},
    {title: "Owner", style: "name", key: row => row.name,
      cell: row => (row.rows ? ownerName : partName)(row)},
    {title: "Course", style: "picture",
      cell: row => row.trend && sparkLine(row.bytes, TREND_TONES[row.trend] || "", places)},
    numberColumn("Now", row => lastOf(row.bytes), size),
    numberColumn("Count", row => row.count, grouped),
  ];
  const table = new SortedTable(columns.filter(Boolean), growth.groups,
    {firstRows: FIRST_OWNERS, partsOf: group => open.has(group) ? group.rows : []});
  return [element("div.stack", {id: "growth-owners"}, table.parts),
    growth.group_count > growth.groups.length && element("p.hint", {},
      `This page has ${growth.groups.length} of ${grouped(growth.group_count)} owners: those that ` +
      "changed or hold the most.")];
}

function snapshotsTable({moments, milliseconds}) {
  const rows = moments.map((moment, index) => ({...moment, index}));
  const isOneProcess = moments.every(moment => moment.pid === moments[0].pid);
  const sinceLast = row => Date.parse(row.taken_at) - Date.parse(moments[row.index - 1].taken_at);
  const columns = [
    {title: "Snapshot", style: "name", key: row => row.index,
      cell: row => [`${row.index + 1}. ${row.name}`,
        !isOneProcess && row.program && element("span.muted", {}, ` (${row.program}, pid ${row.pid})`)]},
    {title: "Taken", cell: row => row.taken_at ? dateAndTime(row.taken_at) : "at an unknown time"},
    milliseconds && {title: "After", style: "number", cell: row => row.index && timeSpan(sinceLast(row))},
    {title: "In use", style: "number", cell: row => size(row.anchored + row.leaked)},
    {title: "Leaked", style: "number", cell: row => size(row.leaked)},
  ];
  return element("div.stack", {id: "snapshots"},
    new SortedTable(columns.filter(Boolean), rows, {isDescending: false}).parts);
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

// "5 snapshots over 2 min".
export function seriesText({moments, milliseconds}) {
  return counted(moments.length, "snapshot") + (milliseconds ? ` over ${timeSpan(milliseconds)}` : "");
}

export function growthSection({growth, timeline}) {
  const used = growth ? growth.moments.map(moment => moment.anchored + moment.leaked) : [];
  const subtitle = growth
    ? `In ${seriesText(growth)}, the memory in use went from ${size(used[0])} to ${size(lastOf(used))}.` +
      (growth.milliseconds ? " A rate is that pace, kept up for an hour." : "")
    : "From the ages that the recorder noted.";
  return (growth || (timeline && timeline.series.length)) && section("growth", "Growth", subtitle, null,
    growth && [growthChart(growth), ownersTable(growth), snapshotsTable(growth)],
    timeline && overAges(timeline));
}
