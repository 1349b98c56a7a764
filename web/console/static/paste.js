// Adds chosen files and pasted screenshots to a finding's form. Nothing is sent until the form is.
"use strict";

(() => {
  const list = document.getElementById("pictures");
  if (!list) return;
  const form = list.closest("form");

  async function add(file) {
    const row = list.querySelector("template").content.firstElementChild.cloneNode(true);
    const carrier = new DataTransfer();
    carrier.items.add(file);
    row.querySelector("[name=file]").files = carrier.files;
    row.querySelector("small").textContent = file.name;
    row.querySelector("button").addEventListener("click", () => row.remove());
    list.append(row);
    row.querySelector("[name=caption]").focus();
    form.dispatchEvent(new Event("input"));

    // The content policy allows a picture from no blob, but a canvas can show one.
    const picture = await createImageBitmap(file).catch(() => null);
    if (!picture) return;
    const [canvas, scale] = [row.querySelector("canvas"), Math.min(1, 240 / picture.width, 140 / picture.height)];
    Object.assign(canvas, { width: Math.ceil(picture.width * scale), height: Math.ceil(picture.height * scale), hidden: false });
    canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  }

  list.querySelector("[multiple]").addEventListener("change", ({ target }) => {
    [...target.files].forEach(add);
    target.value = "";
  });
  document.addEventListener("paste", (event) => {
    // An office program copies its text as a picture too.
    const meansText = event.clipboardData.types.includes("text/plain") && event.target.matches?.("input, textarea");
    if (meansText || !event.clipboardData.files.length) return;
    event.preventDefault();
    [...event.clipboardData.files].forEach(add);
  });
  form.addEventListener("reset", () => list.querySelectorAll(".pasted").forEach((row) => row.remove()));
})();
