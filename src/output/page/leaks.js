// Leaks by cause, with each cycle drawn.
import {element, explainCommand, firstFew, section} from "./dom.js";
import {counted, grouped, size} from "./format.js";

// "A.next -> B+0x8 -> A" gives a block and the member that leads on, for A and for B. Arrows and
// dots within brackets belong to a type's name.
function cycleSteps(text) {
  const steps = [{block: "", member: ""}];
  let depth = 0;
  for (const token of text.match(/ -> |->|\.\.\.|\+0x|[^]/gu)) {
    const step = steps[steps.length - 1];
    depth += "<([".includes(token) - (depth > 0 && ">)]".includes(token));
    if (!depth && token === " -> ")
      steps.push({block: "", member: ""});
    else if (step.member || (!depth && (token === "." || token === "+0x")))
      step.member += token;
    else
      step.block += token;
  }
  // A cycle that was cut short does not end where it began.
  return steps.length > 1 && steps[steps.length - 1].block === steps[0].block ? steps.slice(0, -1) : steps;
}

function ring(text) {
  const steps = cycleSteps(text);
  return element("div.ring.name", {role: "img", "aria-label": text}, steps.map(({block, member}, index) => [
    element("div.block", {}, block),
    element(index + 1 < steps.length ? "div.link" : "div.back", {}, member || "\u00a0")]));
}

function drawCause(cause, tone) {
  const each = cause.instances > 1 ? `, ${size(cause.bytes / cause.instances)} for each` : "";
  return element(`article.cause.${tone}`, {}, element("strong", {}, size(cause.bytes)),
    element("div.stack", {},
      element("h3", {}, `${grouped(cause.instances)} \u00d7 ${cause.cycle ? "cycle of " : ""}`,
        element("span.name", {}, cause.name), cause.doubt && [" ", element("span.badge", {}, "doubtful")]),
      cause.cycle && ring(cause.cycle),
      cause.site && element("p", {}, "Allocated in ", element("span.name", {}, cause.site)),
      cause.sample && element("p", {}, "Holds ", element("span.name", {}, cause.sample)),
      element("p.muted", {}, counted(cause.count, "allocation"), each,
        cause.doubt && ` \u00b7 ${cause.doubt}`, " \u00b7 ", explainCommand(cause.example))));
}

function causeList({causes, cause_count: count}, shown, tone) {
  return count && [firstFew(causes, shown, cause => drawCause(cause, cause.doubt ? "warn" : tone)),
    count > causes.length && element("p.hint", {}, `This page has the largest ${causes.length} of ` +
      `${grouped(count)}. For all, run `, element("code", {}, `leaks /limit ${count}`))];
}

export function leaksSection({leaks, doubtful, leaks_are_sure: reliable}) {
  const lost = leaks.count
    ? `${size(leaks.bytes)} ${reliable ? "is" : "may be"} lost, from ${counted(leaks.cause_count, "cause")}.`
    : reliable ? "Nothing is lost." : "None shows in what could be read.";
  const doubt = doubtful.count ? ` ${size(doubtful.bytes)} is doubtful.` : "";
  return (leaks.count || doubtful.count) && section("leaks", "Leaks", lost + doubt, null,
    causeList(leaks, 5, reliable ? "bad" : "warn"), causeList(doubtful, 2, "warn"));
}
