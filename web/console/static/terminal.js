// A shell in a VM, drawn by xterm.js. Its screen is a run's output, and its keys are that run's input.
"use strict";

(() => {
  const [form, state] = ["shell", "screen-state"].map((id) => document.getElementById(id));
  if (!form) return;

  // xterm.js makes style elements and attributes, which the content policy refuses. The
  // same rules reach the page through the CSS object model, so the policy stays as it is.
  document.createElement = (tag) => {
    const made = Document.prototype.createElement.call(document, tag === "style" ? "template" : tag);
    if (tag === "style") {
      const sheet = new CSSStyleSheet();
      document.adoptedStyleSheets.push(sheet);
      Object.defineProperty(made, "textContent", { set: (rules) => sheet.replaceSync(rules) });
    } else if (tag === "span") {
      made.setAttribute = (name, value) => (name === "style" ? (made.style.cssText = value) : Element.prototype.setAttribute.call(made, name, value));
    }
    return made;
  };

  const terminal = new Terminal({
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"), fontSize: 13, scrollback: 5000,
    theme: { background: "#0f1216", foreground: "#e2e6ec", red: "#ff8591" }, disableStdin: true, cursorInactiveStyle: "none",
    linkHandler: { activate() {} }, // a target's bytes do not get to send the tester's browser anywhere
  });
  const fit = new FitAddon.FitAddon();
  terminal.loadAddon(fit);
  terminal.open(document.querySelector("#screen > div"));
  // Lines that were wrapped to fit a window of no width would be lost.
  new ResizeObserver(([{ contentRect }]) => contentRect.width > 200 && fit.fit()).observe(document.getElementById("screen"));

  const size = () => ({ rows: terminal.rows, columns: terminal.cols });
  const say = (text, bad) => Object.assign(state, { textContent: text, className: bad ? "bad" : "" });

  async function post(url, fields, options) {
    const response = await call(url, { method: "POST", body: new URLSearchParams({ csrf: form.elements.csrf.value, ...fields }), ...options });
    const answer = await response.json();
    if (!response.ok) throw new Halt(answer.title);
    return answer;
  }

  // shell is the one on the screen: its run, the keys that wait to be sent, and whether old output is being drawn.
  let shell = null;

  function leave() {
    if (shell) post(`/runs/${shell.run}/leave`, {}, { keepalive: true }).catch(() => {}); // the shell goes on either way
    [shell, terminal.options.disableStdin] = [null, true];
  }

  // Keys go one request after another, so they keep their order. Those that are refused are
  // dropped and never tried again: after a pause, nothing is run that was typed during it.
  async function send(mine) {
    if (mine.sending) return;
    mine.sending = true;
    try {
      while (shell === mine && (mine.keys || mine.resized)) {
        const fields = { keys: btoa(mine.keys.slice(0, 65536)), ...(mine.resized && size()) };
        [mine.keys, mine.resized] = [mine.keys.slice(65536), false];
        await post(`/runs/${mine.run}/keys`, fields);
        if (shell === mine && state.className) say(mine.standing);
      }
    } catch (error) {
      mine.keys = "";
      if (shell === mine) say(error instanceof Halt ? "What you typed was not sent. " + error.message : "The server did not answer, so what you typed may not have been sent.", true);
    } finally {
      mine.sending = false;
    }
  }

  // Old output may hold questions to a terminal, whose answers would now be typed into the shell.
  function type(bytes) {
    if (!shell || shell.replaying) return;
    shell.keys += bytes;
    send(shell);
  }
  terminal.onData((text) => type(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("")));
  terminal.onBinary(type);
  terminal.onResize(() => shell && send(Object.assign(shell, { resized: true })));

  async function follow(mine, after, old) {
    while (shell === mine) {
      await whenVisible();
      let screen;
      try {
        screen = await (await answerOf(call(`/runs/${mine.run}/screen?after=${after}`, { signal: AbortSignal.timeout(20000) }))).json();
      } catch {
        await sleep(2000); // the banner says why
        continue;
      }
      for (const chunk of screen.chunks ?? []) {
        if (shell !== mine) return;
        [after, mine.replaying] = [chunk.number, chunk.offset < old];
        await new Promise((drawn) => terminal.write(Uint8Array.from(atob(chunk.data), (c) => c.charCodeAt(0)), drawn));
        mine.replaying = false;
      }
      if (screen.done && shell === mine) {
        [shell, terminal.options.disableStdin] = [null, true];
        say(`The shell ${mine.run} has ended.`);
      }
    }
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const { run, after } = await post(form.getAttribute("action"), { [event.submitter.name]: event.submitter.value, ...size() });
      if (shell?.run !== run.id) leave();
      terminal.reset();
      shell = { run: run.id, keys: "", standing: `Recording as ${run.id}.` };
      terminal.options.disableStdin = false;
      terminal.focus();
      say(shell.standing);
      follow(shell, after, run.stdout_bytes);
    } catch (error) {
      say(error instanceof Halt ? error.message : "The server did not answer.", true);
    } finally {
      form.ariaBusy = null;
    }
  });
  addEventListener("pagehide", () => {
    leave();
    say("No shell is open here.");
  });
})();
