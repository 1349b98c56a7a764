// The calculator and the vector follow each other. The server does the scoring.
"use strict";

for (const calculator of document.querySelectorAll(".calculator")) {
  const vector = calculator.closest("form").elements.cvss;
  const prefix = "CVSS:" + calculator.dataset.version;
  const metrics = [...calculator.querySelectorAll("[data-metric]")];
  const written = () => {
    const [version, ...parts] = vector.value.trim().split("/");
    return version === prefix ? parts : [];
  };

  const read = () => {
    for (const metric of metrics) {
      for (const radio of metric.elements) radio.checked = written().includes(`${metric.dataset.metric}:${radio.value}`);
    }
  };

  // A metric that is not chosen is left out and never guessed, so the server says that the vector lacks it.
  calculator.addEventListener("change", () => {
    const chosen = metrics.flatMap((m) => [...m.querySelectorAll(":checked")].map((radio) => `${m.dataset.metric}:${radio.value}`));
    const others = written().filter((part) => !metrics.some((m) => part.startsWith(m.dataset.metric + ":")));
    vector.value = [prefix, ...chosen, ...others].join("/");
    vector.dispatchEvent(new Event("input", { bubbles: true }));
  });
  vector.addEventListener("input", read);
  read();
}
