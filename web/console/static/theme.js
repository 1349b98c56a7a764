// Applies the chosen theme before the first paint. Without a choice, the system's holds.
"use strict";
{
  const root = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  if (localStorage.theme) root.dataset.theme = localStorage.theme;

  document.addEventListener("click", (event) => {
    if (event.target.id !== "theme") return;
    const next = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
    if (next === system()) {
      delete root.dataset.theme;
      localStorage.removeItem("theme");
    } else {
      root.dataset.theme = localStorage.theme = next;
    }
  });
}
