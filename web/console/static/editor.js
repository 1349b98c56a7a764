// The scope editor: has the server review the text as it is typed, and marks the lines that it names.
"use strict";

(() => {
  const form = document.getElementById("editor");
  if (!form) return;
  const [text, gutter, review] = ["scope", "gutter", "review"].map((id) => document.getElementById(id));
  const lineHeight = parseFloat(getComputedStyle(text).lineHeight);
  let [timer, reviews, unsaved] = [0, 0, false];

  // Only the lines in sight are numbered, since a scope may have very many.
  function drawGutter() {
    const tones = new Map();
    for (const [id, tone] of [["scope-notices", "warn"], ["refused", "bad"]]) {
      for (const link of review.querySelectorAll(`#${id} [data-line]`)) tones.set(Number(link.dataset.line), tone);
    }
    const first = Math.floor(text.scrollTop / lineHeight) + 1;
    const last = Math.min(text.value.split("\n").length, first + Math.ceil(text.clientHeight / lineHeight) + 1);
    gutter.replaceChildren();
    for (let n = first; n <= last; n++) gutter.append(element("div", tones.get(n) ?? "", n));
    gutter.scrollTop = text.scrollTop % lineHeight;
  }

  // Until its review has come, the text cannot be signed off.
  function markStale() {
    clearTimeout(timer);
    review.ariaBusy = "true";
    review.querySelector("#signoff button")?.setAttribute("disabled", "");
    return ++reviews;
  }

  async function check() {
    const [mine, body, uploading] = [markStale(), new FormData(form), form.elements.file.value !== ""];
    form.elements.file.value = "";
    try {
      const response = await call(form.getAttribute("action"), { method: "POST", body });
      const answer = await response.text();
      if (mine !== reviews) return;
      if (response.ok) {
        const page = parsePage(answer);
        if (uploading) [text.value, unsaved] = [page.getElementById("scope").value, true];
        for (const id of ["review", "answer"]) morph(document.getElementById(id), page.getElementById(id));
        drawGutter();
      } else {
        announce({ title: JSON.parse(answer).title, tone: "bad" });
      }
    } catch {
      if (mine === reviews) timer = setTimeout(check, 3000);
      return;
    }
    review.ariaBusy = null;
  }

  form.addEventListener("input", ({ target }) => {
    if (target.name === "file") return check();
    if (target.name === "reason") return;
    unsaved ||= target === text;
    drawGutter();
    markStale();
    timer = setTimeout(check, 350);
  });
  form.addEventListener("submit", (event) => {
    if (event.submitter?.hasAttribute("formaction")) return;
    event.preventDefault();
    check();
  });
  form.addEventListener("click", (event) => {
    const line = Number(event.target.closest('a[href^="#L"]')?.hash.slice(2));
    if (!line) return;
    event.preventDefault();
    const lines = text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, l) => sum + l.length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    text.scrollTop = (line - 4) * lineHeight;
  });
  form.addEventListener("saved", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("resize", drawGutter);
  text.addEventListener("scroll", drawGutter);
  drawGutter();
})();
