// The light or dark theme. It follows the system's setting, unless the button overrides that.

import { find } from "./dom.js";

const KEY = "seshat-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const usual = () => (system.matches ? "dark" : "light");
const other = () => ((localStorage.getItem(KEY) ?? usual()) === "dark" ? "light" : "dark");

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
  find("#theme").textContent = other() === "dark" ? "Dark" : "Light";
}

export function startTheme() {
  find("#theme").addEventListener("click", () => {
    if (other() === usual()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
