// The table of types.
import {element, madeByLine, sampleLine, section, term} from "./dom.js";
import {grouped, percent, size} from "./format.js";
import {numberColumn, SortedTable} from "./table.js";

const SOURCES = {dwarf: "debug info", vtable: "vtable", pattern: "its shape", guess: "a guess",
  runtime: "the runtime", owner: "its owner", contents: "its contents"};
const STATES = {leaked: "badge.bad", doubtful: "badge.warn", garbage: "badge", reachable: ""};

export function typesSection({types, type_count: count, memory}) {
  const used = memory.parts.used;
  const sourceOf = type => SOURCES[type.source] || "";
  const columns = [
    numberColumn("Bytes", type => type.bytes, size),
    {title: "Share", style: "picture", key: type => type.bytes,
      cell: type => element(`div.share.${type.state === "leaked" ? "bad" : ""}`,
        {role: "img", title: percent(type.bytes, used)},
        element("div", {style: {width: `${100 * type.bytes / used}%`}}))},
    {title: "Type", style: "name", key: type => type.name,
      cell: type => [type.name, type.remark && element("span.muted", {}, ` (${type.remark})`),
        madeByLine(type, "mostly "), sampleLine(type)]},
    numberColumn("Count", type => type.count, grouped),
    {title: "Each", style: "number", key: type => type.bytes / type.count,
      cell: type => (type.size ? "" : "~") + size(type.bytes / type.count)},
    {title: "State", key: type => Object.keys(STATES).indexOf(type.state),
      cell: type => STATES[type.state] ? term(type.state, STATES[type.state]) : type.state},
    {title: "Named by", style: "source", key: sourceOf, cell: sourceOf},
  ];
  const table = new SortedTable(columns, types);
  const hasFilter = type => [type.name, type.remark, type.site, type.origin]
    .some(text => text && text.toLowerCase().includes(filter.value.toLowerCase()));
  const filter = element("input", {type: "search", placeholder: "Filter types", "aria-label": "Filter types",
    input: () => table.filter(hasFilter)});
  const cut = count > types.length ? ` The largest ${grouped(types.length)} of ${grouped(count)}.` : "";
  return count && section("types", "Types", `What is in use, by size where no type is known.${cut}`, filter,
    table.parts);
}
