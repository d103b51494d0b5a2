// The top of the page: the process, the verdict, four figures, and where the memory is.
import {element, explainCommand, firstFew, legend, section} from "./dom.js";
import {counted, percent, sentence, size, sum} from "./format.js";

// The tone, the headline, and a sentence. Doubt outranks all but damage.
function judge({finding_count: findings, leaks, doubtful, growth, memory, warnings, reliable,
  leaks_are_sure: isSure}) {
  const lost = `${size(leaks.bytes)} in ${counted(leaks.count, "allocation")}`;
  const grown = growth && growth.growing
    ? `${size(growth.growing)} more is held than in ${growth.moments[0].name}.` : "";
  if (findings)
    return ["bad", `The heap is corrupt: ${counted(findings, "finding")}`, "Any count below may be off."];
  if (!reliable)
    return ["warn", "Cannot tell", leaks.count ? `${lost} may be lost, but any count below may be off.`
      : "No leak shows in what could be read, but any count below may be off."];
  if (!isSure)
    return leaks.count
      ? ["warn", `Perhaps leaking: ${lost}`, `Memory that the core lacks may hold it. ${grown}`]
      : ["warn", "Cannot tell", `No leak shows, but a layer above malloc would hide one. ${grown}`];
  if (leaks.count && grown && growth.growing > 100 * leaks.bytes)
    return ["warn", "Growing, though little is lost", `${grown} Lost: ${lost}.`];
  if (leaks.count)
    return ["bad", `Leaking: ${lost}`,
      `${counted(leaks.cause_count, "cause")}, listed under Leaks. ${grown}`];
  if (warnings.length)
    return ["warn", "Cannot tell what grows", "Nothing is lost in this core, but an earlier one has gaps."];
  if (grown)
    return ["warn", "Growing, though nothing is lost", grown];
  if (memory.advice.length && memory.trimmable > memory.parts.used)
    return ["warn", "Fragmented, though nothing is lost",
      `malloc holds ${size(memory.parts.free)} of free memory for ${size(memory.parts.used)} in use.`];
  return ["good", "Nothing is lost", doubtful.count
    ? `No allocation is lost for certain, but ${size(doubtful.bytes)} is doubtful; see Leaks.`
    : "Every allocation can be reached from a root, and the heap is intact."];
}

function verdict(report) {
  const [tone, headline, detail] = judge(report);
  return element(`div.card.verdict.${tone}`, {id: "verdict"},
    element("h2", {}, headline), element("p", {}, detail),
    report.warnings.map(warning => element("p", {}, element("strong", {}, "Warning: "), sentence(warning))),
    report.notes.map(note => element("p.muted", {}, `Note: ${sentence(note)}`)));
}

function tile(title, figure, remark, tone = "") {
  return element(`dl.card.tile.${tone}`, {}, element("dt", {}, title), element("dd.figure", {}, figure),
    element("dd.muted", {title: remark}, remark));
}

function tiles({memory, leaks, largest_owner: owner, leaks_are_sure: isSure}) {
  const used = memory.parts.used;
  const none = isSure ? ["none", "all is reachable", "good"] : ["unknown", "none shows", "warn"];
  return element("div.tiles", {},
    tile("In use", size(used), counted(memory.allocations, "allocation")),
    leaks.count ? tile(isSure ? "Leaked" : "Perhaps leaked", size(leaks.bytes),
      `${percent(leaks.bytes, used)} of what is in use`, isSure ? "bad" : "warn") : tile("Leaked", ...none),
    owner ? tile("Largest owner", size(owner.bytes), owner.name + (owner.where ? ` (${owner.where})` : ""))
      : tile("Largest owner", "none", "nothing is anchored"),
    tile("Free inside malloc", size(memory.parts.free), `${size(memory.trimmable)} can be trimmed`));
}

export function summarySection(report) {
  const process = report.process;
  const facts = [`pid ${process.pid}`, process.architecture, counted(process.threads, "thread"),
    `${process.core}, written ${process.dumped}`];
  return element("section", {id: "summary", "aria-label": "Summary"},
    element("div.heading", {}, element("h1", {}, process.name || "unknown program"),
      element("p.muted", {}, facts.join(" \u00b7 "))),
    process.arguments && element("p.name", {}, process.arguments),
    verdict(report), tiles(report));
}

export function corruptionSection({findings, finding_count: count, with_contents: hasContents}) {
  const draw = ({kind, address, culprit, message}) => element("div.stack", {},
    element("p", {}, element("span.badge.bad", {}, kind),
      address ? [" at ", element("span.name", {}, address)] : " by malloc's own account, as it aborted",
      culprit && ["; for the allocation to blame, see ", explainCommand(culprit)]),
    message && element("p.muted", {}, sentence(message)));
  const cut = count > findings.length ? `The first ${findings.length} of ${count}. ` : "";
  return count && section("corruption", "Corruption",
    [cut, !hasContents && ["For the damaged bytes, run ", element("code", {}, "corruption")]], null,
    firstFew(findings, 8, draw));
}

export function memorySection({memory, leaks}) {
  const {parts, resident} = memory;
  // Stacks and mappings are mostly reserved and never touched, which would dwarf the heap.
  const segments = [
    ["Reachable", parts.used - leaks.bytes, "--blue"], ["Leaked", leaks.bytes, "--red"],
    ["Headers", parts.overhead, "--overhead"], ["Free", parts.free, "--free"],
    ["Stacks", resident.stacks, "--series-1"], ["Module data", resident.modules, "--series-2"],
    ["Other mappings", resident.other, "--series-3"],
  ].filter(([, bytes]) => bytes > 0)
    .map(([name, bytes, color]) => ({name, bytes, value: size(bytes), color: `var(${color})`}));
  const drawn = sum(segments.map(segment => segment.bytes));
  const about = memory.exact_residency ? "" : "about ";
  const untouched = memory.total > drawn
    ? ` Not drawn: ${size(memory.total - drawn)} outside the heap that is not resident.` : "";
  return section("memory", "Memory",
    `${size(memory.total)} writable, ${about}${size(sum(Object.values(resident)))} resident.${untouched}`,
    null,
    element("div.bar", {"aria-hidden": true}, segments.map(({name, bytes, value, color}) =>
      element("div", {title: `${name}: ${value}`, style: {"--color": color, "flex-grow": bytes}}))),
    legend(segments),
    memory.advice.map(advice => element("p.advice", {}, advice)));
}
