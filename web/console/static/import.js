// Imports a client's lists into the scope editor. The files stay in the form, and are sent again with each round of answers.
"use strict";

(() => {
  const form = document.getElementById("import");
  if (!form) return;
  const [asked, accounted, text] = ["asked", "accounted", "scope"].map((id) => document.getElementById(id));
  let imported = false;

  // Once the files or the answers change, neither the account nor the scope is theirs.
  function outdate() {
    accounted.replaceChildren();
    if (imported) setScope(text.defaultValue);
    imported = false;
  }

  function setScope(scope) {
    text.value = scope;
    text.dispatchEvent(new Event("input", { bubbles: true }));
  }

  text.addEventListener("input", ({ isTrusted }) => (imported &&= !isTrusted)); // what a person has typed stays

  form.addEventListener("change", ({ target }) => {
    if (target.type === "file") asked.replaceChildren(); // "row 7" would be another row
    if (target.type === "file" || target.type === "checkbox") outdate();
  });

  form.addEventListener("submit", async (event) => {
    if (event.submitter?.hasAttribute("data-download")) return;
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    form.querySelector(".refusal")?.remove();
    try {
      const response = await call(form.getAttribute("action"), { method: "POST", body: new FormData(form) });
      if (!response.ok) return showRefusal(form, null, (await response.json()).title);
      const page = parsePage(await response.text());
      outdate();
      asked.replaceChildren(...page.getElementById("asked").childNodes);
      if (!page.getElementById("account")) return;
      accounted.replaceChildren(page.getElementById("account"));
      setScope(page.getElementById("scope").value);
      imported = true;
      form.closest("details").open = false;
    } catch {
      showRefusal(form, null, "The files could not be sent. If you have changed one, choose it again.");
    } finally {
      form.ariaBusy = null;
    }
  });
})();
