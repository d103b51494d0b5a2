// Puts the page together from the data that src/commands/report.c wrote into it.
import {aboutSection} from "./about.js";
import {arenasSection} from "./arenas.js";
import {corruptionSection, crashSection} from "./damage.js";
import {element} from "./dom.js";
import {flameSection} from "./flame.js";
import {growthSection} from "./growth.js";
import {leaksSection} from "./leaks.js";
import {memorySection} from "./memory.js";
import {summarySection} from "./summary.js";
import {offerThemes} from "./theme.js";
import {typesSection} from "./types.js";

function drawReport(report) {
  // Without snapshots, growth has only the recorder's chart, which answers less than the others.
  const answers = report.growth ? [growthSection, leaksSection, flameSection]
    : [leaksSection, flameSection, growthSection];
  const sections = [summarySection, crashSection, corruptionSection, ...answers, memorySection,
    arenasSection, typesSection, aboutSection].map(draw => draw(report)).filter(Boolean);
  document.title = `${report.process.program || "core"} \u00b7 heapcore report`;
  document.querySelector("main").append(...sections);
  document.querySelector("nav").append(...sections.map(part =>
    element("a", {href: `#${part.id}`}, part.getAttribute("aria-label"))));
}

offerThemes();
drawReport(JSON.parse(document.getElementById("data").textContent));
