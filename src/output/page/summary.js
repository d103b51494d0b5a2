// The first screen: the process, its problems with the worst on top, and four figures.
import {allocatorNames, shellCommand} from "./about.js";
import {element, madeBy} from "./dom.js";
import {change, counted, dateAndTime, percent, sentence, size, timeSpan} from "./format.js";
import {seriesText} from "./growth.js";
import {residentBytes} from "./memory.js";

// For each kind of problem: its label, its tone, and the section that tells more.
const KINDS = {
  crash: ["Crash", "bad", "crash"], corruption: ["Corruption", "bad", "corruption"],
  unknown: ["Unsure", "warn", "memory"], growth: ["Growth", "warn", "growth"], leak: ["Leak", "bad", "leaks"],
  fragmentation: ["Fragmentation", "warn", "memory"], threads: ["Threads", "warn", "memory"],
  doubtful: ["Doubtful", "warn", "leaks"], mappings: ["Mappings", "plain", "memory"],
  owner: ["Largest owner", "plain", "owners"],
};

function toneOf({kind, sure: isSure}) {
  return kind === "leak" && !isSure ? "warn" : KINDS[kind][1];
}

function headlineLink({kind, headline, subject}) {
  const at = !subject ? -1 : headline.startsWith(subject) ? 0 : headline.lastIndexOf(subject);
  return element("a", {href: `#${KINDS[kind][2]}`}, at < 0 ? headline
    : [headline.slice(0, at), element("span.subject", {}, subject), headline.slice(at + subject.length)]);
}

// What was looked for and not found.
function allClear({problems, leaks, doubtful, growth, leaks_are_sure: isSure, reliable}) {
  const isUnsure = problems.some(problem => problem.kind === "unknown");
  return [
    isSure && !leaks.count && (doubtful.count ? "Nothing is lost for certain." : "Nothing is lost."),
    growth && !growth.is_growing && reliable && !isUnsure && "Nothing grows to speak of.",
  ].filter(Boolean);
}

function drawWorst(problem, process) {
  return [
    element("h2", {}, headlineLink(problem)),
    problem.detail && element("p", {}, problem.detail, madeBy(problem) &&
      [problem.kind === "growth" ? " That part is " : " The largest cause is ", madeBy(problem), "."]),
    problem.advice && element("p.lines", {}, element("strong", {}, "What to do: "), problem.advice),
    element("p", {}, element("strong", {}, "To see more: "), shellCommand(process, problem.next)),
  ];
}

function drawClean({growth, doubtful}) {
  const headline = `Nothing is lost${doubtful.count ? " for certain" : ""}`;
  return [element("h2", {}, growth ? `${headline}, and nothing grows to speak of` : headline),
    element("p", {}, growth
      ? `In ${seriesText(growth)}, memory changed by ${change(growth.growth)}. ` +
        "Slow growth takes a longer watch to show."
      : "Every block can be reached from a root, and the heap is intact.")];
}

function verdict(report) {
  const {problems, memory} = report;
  const isClean = report.leaks_are_sure && problems.every(problem => problem.kind === "owner");
  // In a clean heap, an owner is the answer only if it holds a good part of it.
  const worst = problems.find(problem => !isClean || problem.bytes >= memory.parts.used / 4);
  const clear = allClear(report);
  const lines = [
    ...problems.filter(problem => problem !== worst).map(problem => element(`li.${toneOf(problem)}`, {},
      element("span.badge", {}, KINDS[problem.kind][0]), headlineLink(problem))),
    ...(isClean ? [] : clear).map(text =>
      element("li.good", {}, element("span.badge", {}, "Fine"), element("span", {}, text)))];
  const warnings = report.warnings.filter(warning =>
    !worst || !worst.headline.includes(warning.split(";")[0]));
  return element(`div.card.verdict.${isClean ? "good" : worst ? toneOf(worst) : "warn"}`, {id: "verdict"},
    worst ? [element("p.label", {}, isClean ? clear.join(" ") : KINDS[worst.kind][0]),
      drawWorst(worst, report.process)]
      : isClean ? drawClean(report) : element("h2", {}, "Cannot tell"),
    lines.length && element("ul.others", {}, lines),
    warnings.map(warning => element("p", {}, element("strong", {}, "Warning: "), sentence(warning))));
}

function tile(title, figure, remark, tone = "") {
  return element(`dl.card.tile.${tone}`, {}, element("dt", {}, title), element("dd.figure", {}, figure),
    element("dd.muted", {}, remark));
}

function leakTile({memory, leaks, doubtful, leaks_are_sure: isSure}) {
  if (leaks.count)
    return tile(isSure ? "Leaked" : "Perhaps leaked", size(leaks.bytes),
      `${percent(leaks.bytes, memory.parts.used)} of what is in use`, isSure ? "bad" : "warn");
  const remark = doubtful.count ? `${size(doubtful.bytes)} is doubtful` : "all is reachable";
  return isSure ? tile("Leaked", "none", remark, "good") : tile("Leaked", "unknown", "none shows", "warn");
}

function growthTile(growth) {
  const tone = growth.is_growing ? "warn" : "";
  return growth.milliseconds && growth.is_growing
    ? tile("All growth, an hour", change(growth.bytes_per_hour),
      `${change(growth.growth)} in ${timeSpan(growth.milliseconds)}`, tone)
    : tile("Growth", change(growth.growth), `in ${seriesText(growth)}`, tone);
}

function tiles(report) {
  const {memory, growth} = report;
  return element("div.tiles", {},
    tile("In use", size(memory.parts.used), counted(memory.allocations, "allocation")),
    growth ? growthTile(growth) : tile("Resident", size(residentBytes(memory)),
      memory.exact_residency ? "of the writable memory" : "an estimate, of the writable memory"),
    leakTile(report),
    tile("Free but resident", size(memory.free_resident), `${size(memory.trimmable)} can be trimmed`));
}

export function summarySection(report) {
  const {process, memory, growth} = report;
  const facts = [`pid ${process.pid}`, process.taken_at && dateAndTime(process.taken_at),
    growth && `last of ${seriesText(growth)}`, process.build && `build ${process.build.slice(0, 12)}`,
    allocatorNames(memory)];
  return element("section", {id: "summary", "aria-label": "Summary"},
    element("div.heading", {}, element("h1", {}, process.program || "unknown program"),
      element("p.muted", {}, facts.filter(Boolean).join(" \u00b7 "))),
    process.arguments && element("p.name", {}, process.arguments),
    verdict(report), tiles(report),
    report.notes.length &&
      element("div.hint", {}, report.notes.map(note => element("p", {}, `Note: ${sentence(note)}`))));
}
