// The form for a finding: has the server render its Markdown and score its vector as they are typed.
"use strict";

(() => {
  const form = document.getElementById("writeup");
  if (!form) return;
  let [timer, previews, unsaved] = [0, 0, false];

  async function preview() {
    const mine = ++previews;
    const response = await call(form.dataset.preview, { method: "POST", body: new URLSearchParams([...new FormData(form)].filter(([name]) => name !== "file")) });
    const rendered = await response.json();
    if (mine !== previews || !response.ok) return;
    for (const place of form.querySelectorAll("[data-shows]")) {
      place.replaceChildren(...parsePage(rendered[place.dataset.shows]).body.childNodes);
    }
  }

  form.addEventListener("input", ({ target }) => {
    unsaved = true;
    if (target.name === "cvss") form.elements.severity.value = "";
    clearTimeout(timer);
    timer = setTimeout(() => preview().catch(() => {}), 250); // the banner says if the connection is lost
  });
  form.addEventListener("saved", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
})();
