// The table of types.
import {element, section} from "./dom.js";
import {grouped, percent, size} from "./format.js";
import {SortedTable} from "./table.js";

const SOURCES = {dwarf: "debug info", vtable: "vtable", pattern: "its shape", guess: "a guess",
  owner: "its owner", contents: "its contents"};

export function typesSection({types, type_count: count, memory, with_contents: hasContents}) {
  const used = memory.parts.used;
  const nameOf = type => type.source === "guess" ? `${type.name}?` : type.name || "(unknown)";
  const sourceOf = type => SOURCES[type.source] || "";
  const columns = [
    {title: "Bytes", style: "number", key: type => type.bytes, cell: type => size(type.bytes)},
    {title: "Share", style: "wide", cell: type => element(`div.share.${type.leaked ? "bad" : ""}`,
      {title: percent(type.bytes, used)}, element("div", {style: {width: `${100 * type.bytes / used}%`}}))},
    {title: "Type", style: "name", key: nameOf, cell: nameOf},
    {title: "Count", style: "number", key: type => type.count, cell: type => grouped(type.count)},
    {title: "Each", style: "number", key: type => type.bytes / type.count,
      cell: type => (type.size ? "" : "~") + size(type.bytes / type.count)},
    {title: "State", key: type => !type.leaked,
      cell: type => type.leaked ? element("span.badge.bad", {}, "leaked") : "reachable"},
    {title: "Named by", style: "muted", key: sourceOf, cell: sourceOf},
    hasContents && {title: "Sample", style: "name", cell: type => type.sample},
  ];
  const table = new SortedTable(columns.filter(Boolean), types);
  const filter = element("input", {type: "search", placeholder: "Filter types", "aria-label": "Filter types",
    input: () => table.setRows(
      types.filter(type => nameOf(type).toLowerCase().includes(filter.value.toLowerCase())))});
  const cut = count > types.length ? ` The largest ${grouped(types.length)} of ${grouped(count)}.` : "";
  return count && section("types", "Types", `What is in use, by size where no type is known.${cut}`, filter,
    table.parts);
}
