// Submits forms in place: a refusal appears beside what was typed, and loses none of it.
"use strict";

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

function announce({ title, lines, warning, secret, tone, lasts }) {
  const notices = document.getElementById("notices");
  if (!title) return notices.replaceChildren();
  const notice = element("div", "notice " + (tone ?? (warning ? "warn" : "good")));
  Object.assign(notice.dataset, lasts);
  const dismiss = element("button", "quiet", "Close");
  dismiss.addEventListener("click", () => notice.remove());
  notice.append(element("strong", "", title), ...(lines ?? []).map((line) => element("p", "", line)), dismiss);
  if (secret) notice.append(element("code", "secret", secret));
  notices.replaceChildren(notice);
  if (!lines && !warning && !secret && !tone) setTimeout(() => notice.remove(), 6000);
}

// showRefusal puts the text in the form, unless that is a lone button or out of sight.
function showRefusal(form, button, text) {
  const place = button?.closest(".signoff") ?? form;
  if (!place.isConnected || !place.checkVisibility() || !place.querySelector("label, h2, textarea")) {
    return announce({ title: text, tone: "bad" });
  }
  announce({});
  const refusal = element("p", "notice bad refusal", text);
  refusal.role = "alert";
  place.insertBefore(refusal, place.querySelector(":scope > .actions"));
  refusal.scrollIntoView({ block: "nearest" });
}

// A click counts only for a button that its user can have seen. Where Pause was, a
// double click or a colleague's pause puts Resume under the pointer.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.form && button.type === "submit" && (event.detail > 1 || isNew(button))) event.preventDefault();
}, true);

// A refusal is of what the form held then. That of an amendment stays, to be copied from.
document.addEventListener("input", ({ target }) => target.form?.querySelector(".refusal:not(.signoff > *)")?.remove());

// A form that another builds on holds that one back while it is not saved, and asks before it is left.
for (const first of document.querySelectorAll("form[data-before]")) {
  const second = document.getElementById(first.dataset.before);
  let unsaved = false;
  first.addEventListener("input", () => (unsaved = true));
  first.addEventListener("saved", () => (unsaved = false));
  first.addEventListener("submit", () => second.querySelector(".refusal")?.remove());
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  second.addEventListener("submit", (event) => {
    if (!unsaved) return;
    event.preventDefault();
    second.querySelector(".refusal")?.remove();
    showRefusal(second, null, "What you have typed above is not saved. Save it first.");
  });
}

// A box at the head of a list ticks all of its rows.
document.addEventListener("change", ({ target }) => {
  for (const box of target.dataset.ticks ? target.form.elements : []) {
    if (box.name === target.dataset.ticks) box.checked = target.checked;
  }
});

document.addEventListener("submit", async (event) => {
  const [form, button] = [event.target, event.submitter];
  // A field hides the form's property of the same name, so these are read as attributes.
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if (event.defaultPrevented || form.getAttribute("method") !== "post" || action === "/signin") return;
  event.preventDefault();
  if (form.ariaBusy) return;

  form.ariaBusy = "true";
  form.querySelector(".refusal")?.remove();
  const busy = button?.dataset.busy ?? form.dataset.busy;
  if (busy) announce({ title: busy, tone: "busy" });
  let response, outcome;
  try {
    response = await call(action, { method: "POST", body: formBody(form, button) });
    if (response.ok && button?.hasAttribute("data-download")) return await save(response);
    // A form that only asks keeps its fields and its file, and its answer fills a part of the page.
    const part = form.dataset.fills;
    if (part) document.getElementById(part).replaceChildren();
    if (part && response.ok) return document.getElementById(part).append(...parsePage(await response.text()).getElementById(part).childNodes);
    outcome = await response.json();
  } catch {
    return showRefusal(form, button, "The server did not answer, so this may or may not have been done.");
  } finally {
    form.ariaBusy = null;
  }
  for (const [name, value] of Object.entries(outcome.fields ?? {})) form.elements[name].value = value;
  if (!response.ok) return showRefusal(form, button, outcome.title);

  if (outcome.to) {
    sessionStorage.outcome = JSON.stringify(outcome);
    form.dispatchEvent(new Event("saved"));
    if (form.hasAttribute("data-ends-session")) form.ariaBusy = "true";
    return location.assign(outcome.to);
  }
  for (const dialog of document.querySelectorAll(":popover-open")) dialog.hidePopover();
  form.reset();
  await refresh().catch(() => {}); // the banner says if the connection is lost
  announce(outcome);
});

// save downloads a form's answer. Were the browser to send the form, a refusal would replace the page.
async function save(response) {
  const [, encoded, plain] = /filename(?:\*=utf-8''(.*)|="?([^"]*))/.exec(response.headers.get("Content-Disposition"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: plain ?? decodeURIComponent(encoded) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  announce({});
}

function formBody(form, button) {
  const data = new FormData(form, button);
  return form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
}

if (sessionStorage.outcome) {
  announce(JSON.parse(sessionStorage.outcome));
  sessionStorage.removeItem("outcome");
}
