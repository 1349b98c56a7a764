setTimeout(async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const answer = await fetch(location.pathname + "/now", {signal: AbortSignal.timeout(10000)});
    if ((stale.hidden = answer.ok)) {
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      for (const id of ["state", "traffic"]) {
        const [old, next] = [document.getElementById(id), fresh.getElementById(id)];
        if (!old.isEqualNode(next)) old.replaceWith(next);
      }
    }
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, 3000);
}, 3000);
