// Where the memory is: one bar, the advice, and the allocators' own figures.
import {element, legend, section} from "./dom.js";
import {counted, grouped, size, sum} from "./format.js";
import {numberColumn, SortedTable} from "./table.js";

// Stacks and mappings are mostly reserved and never touched, which would dwarf the heap.
function segmentsOf({memory, leaks, doubtful}) {
  const {parts, resident} = memory;
  const overhead = parts.overhead - memory.unreadable;
  // An allocator with size classes keeps its records apart, in mappings that are mostly untouched.
  const residentOverhead = memory.size_classes.length
    ? Math.min(overhead, resident.heap - parts.used - memory.free_resident) : overhead;
  return [
    ["Reachable", parts.used - leaks.bytes - doubtful.bytes - memory.garbage, "--blue"],
    ["Garbage", memory.garbage, "--series-4"], ["Doubtful", doubtful.bytes, "--series-3"],
    ["Leaked", leaks.bytes, "--red"], ["Overhead", residentOverhead, "--overhead"],
    ["Unreadable", memory.unreadable, "--unreadable"], ["Free but resident", memory.free_resident, "--free"],
    ["Free, given back or never touched", parts.free - memory.free_resident, "--absent"],
    ["Stacks", resident.stacks, "--series-1"], ["Module data", resident.modules, "--series-2"],
    ["Other mappings", resident.other, "--series-5"],
  ].filter(([, bytes]) => bytes > 0)
    .map(([name, bytes, color]) => ({name, bytes, value: size(bytes), color: `var(${color})`}));
}

// One alone would repeat the bar.
function allocatorsTable(allocators) {
  const bytes = (title, field) => numberColumn(title, row => row[field], size);
  const columns = [{title: "Allocator", style: "name", key: row => row.name, cell: row => row.name},
    bytes("Used", "used"), bytes("Free", "free"), bytes("Overhead", "overhead"),
    bytes("Resident", "resident")];
  return allocators.length > 1 && element("div.stack", {id: "allocators"},
    new SortedTable(columns, allocators, {sortedBy: columns[1]}).parts);
}

function classesTable({size_classes: classes, parts}) {
  const columns = [
    {title: "Size class", style: "name", key: row => row.size,
      cell: row => `${grouped(row.size)}-byte blocks of ${row.allocator}`},
    numberColumn("Slabs", row => row.slabs, grouped), numberColumn("Used", row => row.used, size),
    numberColumn("Free", row => row.free, size),
    {title: "In slabs that are mostly free", style: "number", key: row => row.pinned,
      cell: row => row.pinning ? `${size(row.pinned)}, for ${counted(row.pinning, "block")}` : "none"},
  ];
  return sum(classes.map(row => row.free)) > parts.used / 20 && element("div.stack", {id: "classes"},
    element("h3", {}, "The size classes with the most free memory"),
    new SortedTable(columns, classes, {sortedBy: columns[3]}).parts);
}

export function residentBytes(memory) {
  return sum(Object.values(memory.resident));
}

export function memorySection(report) {
  const {memory} = report;
  const segments = segmentsOf(report);
  const drawn = sum(segments.map(segment => segment.bytes));
  const about = memory.exact_residency ? "" : "about ";
  const untouched = memory.total > drawn
    ? ` Not drawn: ${size(memory.total - drawn)} that is reserved but not resident.` : "";
  const resident = `${about}${size(residentBytes(memory))}`;
  return section("memory", "Memory",
    `${size(memory.total)} is writable, and ${resident} of it resident.${untouched}`, null,
    element("div.bar", {"aria-hidden": true}, segments.map(({name, bytes, value, color}) =>
      element("div", {title: `${name}: ${value}`, style: {"--color": color, "flex-grow": bytes}}))),
    legend(segments),
    memory.advice.map(advice => element("p.advice", {}, advice)),
    allocatorsTable(memory.allocators), classesTable(memory));
}
