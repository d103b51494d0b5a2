// What a reader who has only this file needs: where it comes from, and what its words mean.
import {element, section} from "./dom.js";
import {counted, dateAndTime} from "./format.js";

const WORDS = [
  ["block, allocation", "Memory that the program got from malloc or new, or an object of Python or Ruby."],
  ["reachable", "A chain of pointers leads to it from a global variable, a stack or a register."],
  ["leaked, lost", "No such chain leads to it, so the program can neither use nor free it."],
  ["cause", "A lost block that nothing points at, or a cycle of blocks, with all that hangs from it."],
  ["doubtful", "It may or may not be lost. Its only pointer looks left over, or is disguised."],
  ["garbage", "Objects that the collector of Python or Ruby will free. They are no leak."],
  ["owner", "The variable that keeps a block alive. In its path, [*] stands for any element, and " +
    "+0x18 for a field without a name. server+0x4020 would be a variable in a binary without symbols."],
  ["probably", "Inferred, not observed. Before a function: its machine code asks for such blocks. " +
    "Before an owner: others reach that memory too. \"Allocated in\" is certain, since it was recorded."],
  ["a guess", "The block looks like this type, but neither debug information nor a vtable confirms it."],
  ["resident", "In physical memory, and so part of the process's RSS."],
  ["fragmentation", "Freed memory that stays resident, mostly because blocks in use lie between."],
  ["red underline", "In the flame graph, the share of a frame that is leaked."],
];

function quotedForShell(word) {
  return /^[-\w./:@+,]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

// The whole line for a shell. Without a core, it is run on the process if that lives.
export function shellCommand({core, pid, is_running: isRunning}, command) {
  const target = core ? quotedForShell(core) : isRunning ? `--pid ${pid}` : "CORE";
  return element("code.line", {}, `heapcore -c ${quotedForShell(command)} ${target}`);
}

export function allocatorNames(memory) {
  const titles = {glibc: "glibc's malloc", python: "CPython's heap", ruby: "Ruby's heap"};
  return memory.allocators.map(({name}) => titles[name] || name).join(", ");
}

function definitions(entries) {
  return element("dl.words", {}, entries.filter(Boolean).map(([word, meaning]) =>
    [element("dt", {}, word), element("dd", {}, meaning)]));
}

export function aboutSection({process, memory, growth, version, with_contents: hasContents}) {
  const taken = process.taken_at ? dateAndTime(process.taken_at) : "at an unknown time";
  return section("about", "About",
    `heapcore ${version} wrote this page from a core: a copy of the process's memory at one moment.`, null,
    definitions([
      ["Process", `${process.program || "unknown"}, pid ${process.pid}, ${process.architecture}, ` +
        counted(process.threads, "thread")],
      ["Build ID", process.build ? element("span.name", {}, process.build) : "unknown"],
      ["Allocator", allocatorNames(memory) || "none that heapcore reads"],
      ["Core", [process.core ? element("span.name", {}, process.core) : "not kept",
        `; written ${process.dumped}`]],
      ["Taken", [taken, process.is_file_date && ", by the date of its file",
        growth && ". It is the last of the snapshots under Growth, and all other sections describe it."]],
      ["Contents", hasContents ? "This page holds samples of the process's data."
        : "This page holds names, sizes and addresses, and none of the process's data."],
      ["Commands", [element("code", {}, "explain"), ", ", element("code", {}, "leaks"), " and the like are " +
        "commands of heapcore, which need the core and the program's binaries: ",
      shellCommand(process, "explain ADDRESS"),
      !process.core && element("p", {}, "This core was not kept, so its addresses may no longer hold. ",
        element("code", {}, "--save-core"), " keeps one.")]],
    ]),
    element("h3", {}, "Words"), definitions(WORDS));
}
