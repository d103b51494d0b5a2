// Why the program crashed, and what is broken in its heap.
import {element, explainCommand, firstFew, section} from "./dom.js";
import {sentence} from "./format.js";

export function crashSection({crash, process, problems}) {
  return crash && section("crash", "Crash", `The core was written ${process.dumped}.`, null,
    element("p", {}, element("span.badge.bad", {}, crash.kind), " ", problems[0].detail),
    crash.block && element("p", {}, "For the block in question, see ", explainCommand(crash.block)));
}

export function corruptionSection({findings, finding_count: count, with_contents: hasContents}) {
  const draw = ({kind, address, culprit, message}) => element("div.stack", {},
    element("p", {}, element("span.badge.bad", {}, kind),
      address ? [" at ", element("span.name", {}, address)] : " by malloc's own account, as it aborted",
      culprit && ["; for the allocation to blame, see ", explainCommand(culprit)]),
    message && element("p.muted", {}, sentence(message)));
  const cut = count > findings.length ? `The first ${findings.length} of ${count}. ` : "";
  return count && section("corruption", "Corruption",
    [cut, !hasContents && ["For the damaged bytes, run heapcore's ", element("code", {}, "corruption")]],
    null, firstFew(findings, 8, "finding", draw));
}
