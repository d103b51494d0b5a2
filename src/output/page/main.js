// Puts the page together from the data that src/commands/report.c wrote into it.
import {arenasSection} from "./arenas.js";
import {element} from "./dom.js";
import {flameSection} from "./flame.js";
import {growthSection} from "./growth.js";
import {leaksSection} from "./leaks.js";
import {corruptionSection, memorySection, summarySection} from "./summary.js";
import {typesSection} from "./types.js";

function offerThemes() {
  const button = document.getElementById("theme");
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  const apply = isDark => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light" : "Dark";
    button.setAttribute("aria-label", `Switch to the ${isDark ? "light" : "dark"} theme`);
  };
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  button.addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
}

function drawReport(report) {
  const sections = [summarySection, corruptionSection, memorySection, flameSection, leaksSection,
    growthSection, arenasSection, typesSection].map(draw => draw(report)).filter(Boolean);
  document.title = `${report.process.name} \u00b7 heapcore report`;
  document.querySelector("main").append(...sections);
  document.querySelector("nav").append(...sections.map(part =>
    element("a", {href: `#${part.id}`}, part.getAttribute("aria-label"))));
  document.querySelector("footer").append(`Written by heapcore ${report.version}. `, report.with_contents
    ? "This page holds samples of the process's data."
    : "This page holds names, sizes and addresses, and none of the process's data.");
}

offerThemes();
drawReport(JSON.parse(document.getElementById("data").textContent));
