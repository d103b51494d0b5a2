// The light and the dark theme. The page follows the system, unless the reader chose the other.
const THEME_KEY = "heapcore-theme";

// A browser may refuse storage to a local file or an attachment.
function withStorage(use) {
  try {
    return use(window.localStorage);
  } catch (refusal) {
    return null;
  }
}

export function offerThemes() {
  const button = document.getElementById("theme");
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => system.matches ? "dark" : "light";
  let chosen = withStorage(storage => storage.getItem(THEME_KEY));
  const other = () => (chosen || systemTheme()) === "dark" ? "light" : "dark";
  const apply = () => {
    document.documentElement.dataset.theme = chosen || systemTheme();
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.setAttribute("aria-label", `Switch to the ${other()} theme`);
  };
  apply();
  system.addEventListener("change", apply);
  button.addEventListener("click", () => {
    chosen = other() === systemTheme() ? null : other();
    withStorage(storage => chosen ? storage.setItem(THEME_KEY, chosen) : storage.removeItem(THEME_KEY));
    apply();
  });
}
