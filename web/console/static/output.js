// Follows a run's output. It only ever becomes text nodes.
"use strict";

(() => {
  const output = document.getElementById("output");
  if (!output) return;
  const limit = 1 << 20; // characters; the page keeps the last ones
  let [after, source, timer, done] = [0, null, 0, false];
  let [pending, pendingLength, shownLength] = [[], 0, 0];

  // Drawing is put off a little, so that a flood costs one layout and not thousands.
  function draw() {
    const following = output.scrollTop + output.clientHeight >= output.scrollHeight - 24;
    for (const { stream, text } of pending) output.append(element("span", stream === "stderr" ? "stderr" : "", text));
    [pending, pendingLength, shownLength] = [[], 0, shownLength + pendingLength];
    while (shownLength > limit && output.childNodes.length > 1) {
      shownLength -= output.firstChild.textContent.length;
      output.firstChild.remove();
      output.dataset.cut = "";
    }
    if (following) output.scrollTop = output.scrollHeight;
  }

  function follow() {
    clearTimeout(timer);
    source?.close();
    if (done || document.hidden) return;
    source = new EventSource(`${output.dataset.stream}?after=${after}`);
    source.addEventListener("message", (event) => {
      after = event.lastEventId;
      const passage = JSON.parse(event.data);
      if (!passage.text) return;
      if (pending.push(passage) === 1) setTimeout(draw, 60);
      pendingLength += passage.text.length;
      while (pendingLength > limit && pending.length > 1) {
        pendingLength -= pending.shift().text.length;
        output.dataset.cut = "";
      }
    });
    source.addEventListener("done", () => {
      done = true;
      source.close();
      output.dataset.empty = "It wrote nothing.";
    });
    source.addEventListener("error", () => {
      source.close();
      timer = setTimeout(follow, 2000);
    });
  }

  document.addEventListener("visibilitychange", follow);
  follow();
})();
