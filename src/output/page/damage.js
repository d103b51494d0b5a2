// Why the program crashed, and what is broken in its heap.
import {element, explainCommand, firstFew, madeByLine, section} from "./dom.js";
import {grouped, sentence} from "./format.js";

function nameList(tag, names, count) {
  return element(`${tag}.names.name`, {}, names.map(name => element("li", {}, name)),
    count > names.length && element("li.muted", {}, `and ${grouped(count - names.length)} more`));
}

function drawBlock(block) {
  const name = block.type || (block.size ? `${grouped(block.size)}-byte block` : "a block");
  return [
    element("h3", {}, block.blamed ? "The block" : "The block that the bad value was read from"),
    element("p", {}, element("span.name", {}, `${name} at ${block.address}`),
      block.type && block.size && `, ${grouped(block.size)} bytes`, block.freed ? ", freed" : ", in use"),
    madeByLine(block),
    block.freed && (block.holder_count
      ? [element("p", {}, "These still point at it:"), nameList("ul", block.holders, block.holder_count)]
      : element("p", {}, "Nothing in use points at it now.")),
    element("p.hint", {}, "For its bytes, run heapcore's ", element("code", {}, "crash")),
  ];
}

export function crashSection({crash, process, problems}) {
  const problem = problems.find(({kind}) => kind === "crash");
  return crash && section("crash", "Crash", sentence(`The core was written ${process.dumped}`), null,
    element("p", {}, problem.detail),
    crash.meaning &&
      element("p", {}, "What the allocator's message means: ", sentence(crash.meaning)),
    crash.block && drawBlock(crash.block),
    crash.frames.length && [element("h3", {}, "The stack, innermost call first"),
      nameList("ol", crash.frames, crash.frame_count)]);
}

export function corruptionSection({findings, finding_count: count, with_contents: hasContents}) {
  const draw = ({kind, address, culprit, message}) => element("div.stack", {},
    element("p", {}, element("span.badge.bad", {}, kind),
      address ? [" at ", element("span.name", {}, address)] : " as the crash shows",
      culprit && ["; for the allocation to blame, see ", explainCommand(culprit)]),
    message && element("p.muted", {}, sentence(message)));
  const cut = count > findings.length ? `The first ${findings.length} of ${count}. ` : "";
  return count && section("corruption", "Corruption",
    [cut, !hasContents && ["For the damaged bytes, run heapcore's ", element("code", {}, "corruption")]],
    null, firstFew(findings, 8, "finding", draw));
}
