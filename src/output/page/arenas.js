// A map of each arena. Pale squares among grey ones are fragmentation.
import {element, firstFew, legend, section} from "./dom.js";
import {counted, percent, size} from "./format.js";

// Even a square that is barely used must stand out, since that little keeps it from the system.
function squareColor([used, leaked, resident]) {
  if (!used)
    return resident >= 50 ? "var(--free)" : "var(--sunken)";
  const tint = hue => `color-mix(in srgb, var(${hue}) ${58 + 0.42 * used}%, var(--card))`;
  const lost = leaked && Math.max(100 * leaked / used, 20);
  return `linear-gradient(to top, ${tint("--red")} ${lost}%, ${tint("--blue")} 0)`;
}

function drawArena(arena) {
  const name = arena.main ? "Main arena" : `Arena ${arena.address.slice(2)}`;
  const facts = [size(arena.size), `${percent(arena.used, arena.size)} used`,
    `${size(arena.trimmable)} can be trimmed`, counted(arena.threads, "thread")].join(" \u00b7 ");
  return element("div.arena", {},
    element("div.heading", {}, element("h3", {}, name), element("p.muted", {}, facts)),
    element("div.map", {role: "img", "aria-label": `${name}: ${facts}`}, arena.stretches.map(stretch =>
      element("div", {style: {"--color": squareColor(stretch)},
        title: `${stretch[0]}% used, ${stretch[1]}% leaked, ${stretch[2]}% resident`}))));
}

export function arenasSection({arenas, arena_count: count, stretch_size: stretchSize, memory}) {
  const samples = [["Full", [100, 0, 100]], ["Barely used", [1, 0, 100]], ["Leaked", [100, 100, 100]],
    ["Free but resident", [0, 0, 100]], ["Free, not resident", [0, 0, 0]]];
  const cut = count > arenas.length ? ` These are the largest ${arenas.length} of ${count}.` : "";
  const mapped = memory.mapped ? ` Another ${size(memory.mapped)} is in mappings of its own.` : "";
  return count && section("arenas", "Arenas",
    `Each square is ${size(stretchSize)}, in address order.${mapped}${cut}`, null,
    legend(samples.map(([name, stretch]) => ({name, color: squareColor(stretch)}))),
    firstFew(arenas, 6, drawArena));
}
