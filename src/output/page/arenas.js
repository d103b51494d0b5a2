// A map of each arena. Squares that are partly filled, or scattered among grey ones, are fragmentation.
import {element, firstFew, legend, section} from "./dom.js";
import {counted, percent, size, sum} from "./format.js";

const LEAST_SHOWN = 20; // percent of a square

// Filled from the bottom: leaked, used, unreadable, free. Even a square that is barely used must
// stand out, since that little keeps it from the system.
function squareColor([used, leaked, resident, unreadable = 0]) {
  const free = resident >= 50 ? "var(--free)" : "var(--sunken)";
  const layers = [["var(--red)", leaked], ["var(--blue)", used - leaked], ["var(--unreadable)", unreadable]]
    .filter(([, share]) => share > 0).map(([color, share]) => [color, Math.max(share, LEAST_SHOWN)]);
  const scale = 100 / Math.max(sum(layers.map(([, share]) => share)), 100);
  const level = count => Math.round(scale * sum(layers.slice(0, count).map(([, share]) => share)));
  const stops = layers.map(([color], index) => `${color} 0 ${level(index + 1)}%`);
  return layers.length ? `linear-gradient(to top, ${stops.join(", ")}, ${free} 0)` : free;
}

function drawArena(arena) {
  const name = `${arena.allocator}: ${arena.main ? "main arena" : `arena ${arena.address.slice(2)}`}`;
  const facts = [size(arena.size), `${percent(arena.used, arena.size)} used`,
    arena.trimmable && `${size(arena.trimmable)} can be trimmed`,
    arena.threads && counted(arena.threads, "thread")].filter(Boolean).join(" \u00b7 ");
  const describe = ([used, leaked, resident, unreadable]) =>
    `${used}% used, ${leaked}% leaked, ${resident}% resident` +
    (unreadable ? `, ${unreadable}% unreadable` : "");
  return element("div.arena", {},
    element("div.heading", {}, element("h3", {}, name), element("p.muted", {}, facts)),
    element("div.map", {role: "img", "aria-label": `${name}: ${facts}`}, arena.stretches.map(stretch =>
      element("div", {style: {"--color": squareColor(stretch)}, title: describe(stretch)}))));
}

export function arenasSection({arenas, arena_count: count, stretch_size: stretchSize, memory, owners}) {
  const samples = [["Full", [100, 0, 100]], ["Barely used", [1, 0, 100]],
    owners[0].leaked && ["Leaked", [100, 100, 100]], ["Free but resident", [0, 0, 100]],
    ["Free, not resident", [0, 0, 0]], memory.unreadable && ["Unreadable", [0, 0, 0, 100]]];
  const cut = count > arenas.length ? ` These are the largest ${arenas.length} of ${count}.` : "";
  const mapped = memory.mapped ? ` Another ${size(memory.mapped)} is in mappings of its own.` : "";
  return count && section("arenas", "Arenas",
    `The pools that blocks are taken from. Each square is ${size(stretchSize)}, in address order, and is ` +
    `filled as far as it is in use.${mapped}${cut}`, null,
    legend(samples.filter(Boolean).map(([name, stretch]) => ({name, color: squareColor(stretch)}))),
    firstFew(arenas, 6, "arena", drawArena));
}
