// Leaks by cause, with each cycle drawn.
import {element, explainCommand, firstFew, madeByLine, sampleLine, section, term} from "./dom.js";
import {capitalized, counted, grouped, sentence, size} from "./format.js";

// From top to bottom, which fits any width. A step without a block stands for several.
function ring(steps) {
  const label = steps.map(({block, member}) => block ? block + member : "and more").join(" leads to ");
  return element("div.ring.name", {role: "img", "aria-label": `${label} leads back to the first`},
    steps.map(({block, member}, index) => [
      block ? element("div.block", {}, block) : element("div.gap", {}, "\u2026 more blocks \u2026"),
      element(index + 1 < steps.length ? "div.link" : "div.back", {}, member || "\u00a0")]));
}

function drawCause(cause, tone) {
  const each = cause.instances > 1 ? `, ${size(cause.bytes / cause.instances)} for each` : "";
  const isCycle = cause.steps.length > 0;
  return element(`article.cause.${tone}`, {}, element("strong", {}, size(cause.bytes)),
    element("div.stack", {},
      element("h3", {}, `${grouped(cause.instances)} x ${isCycle ? "cycle of " : ""}`,
        element("span.name", {}, cause.name), cause.doubt && [" ", term("doubtful", "badge")]),
      isCycle && ring(cause.steps),
      madeByLine(cause),
      sampleLine(cause),
      cause.doubt && element("p", {}, sentence(capitalized(cause.doubt))),
      element("p.muted", {}, counted(cause.count, "allocation"), each, " \u00b7 ",
        explainCommand(cause.example))));
}

function causeList({causes, cause_count: count}, shown, tone) {
  return count && [firstFew(causes, shown, "cause", cause => drawCause(cause, tone)),
    count > causes.length && element("p.hint", {}, `This page has the largest ${causes.length} of ` +
      `${grouped(count)}. For all, run heapcore's command `, element("code", {}, `leaks /limit ${count}`))];
}

export function leaksSection({leaks, doubtful, leaks_are_sure: isSure}) {
  const lost = leaks.count
    ? `${size(leaks.bytes)} ${isSure ? "is" : "may be"} lost, from ${counted(leaks.cause_count, "cause")}.`
    : isSure ? "Nothing is lost for certain." : "None shows in what could be read.";
  const doubt = doubtful.count
    ? ` Another ${size(doubtful.bytes)} is doubtful: it may or may not be lost.` : "";
  return (leaks.count || doubtful.count) && section("leaks", "Leaks", lost + doubt, null,
    causeList(leaks, 5, isSure ? "bad" : "warn"), causeList(doubtful, 2, "warn"),
    element("p.hint", {}, element("code", {}, "explain"), " is a command of heapcore's. It shows one such " +
      "block and what it holds; see ", term("how to run it"), "."));
}
