//go:build linux

package console_test

import (
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"engage/engagement"
)

// The colleague in these steps works at the command line.

// countForms has the page count the forms that it submits, in sent.
func (j *journey) countForms() {
	evaluate[bool](j.browser, `window.sent = 0; document.addEventListener("submit", () => sent++); true`)
}

// doubleClick lets the second click fall on the button that undoes the first.
func (j *journey) doubleClick(path, selector, text, opposite string) {
	j.visit(j.base + path)
	j.countForms()
	j.click(selector, text)
	x, y := j.aim(selector, opposite)
	j.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	if evaluate[int](j.browser, "sent") == 1 {
		j.click(selector, opposite)
	} else {
		j.t.Errorf("a double click on %s also pressed %s", text, opposite)
	}
	j.see(selector, text)
}

func (j *journey) clickTwice() {
	j.stack.Must(j.t, "user", "add", "colleague@example.com", "--oidc", "--role", "viewer", "--all")
	j.doubleClick("/engagements/harbour", "#bar form button", "Pause", "Resume")
	j.doubleClick("/workers", "td button", "Drain", "Stop draining")
	j.doubleClick("/users", "tr:last-child td form button", "Disable", "Enable")
}

func (j *journey) workTogether() {
	// A click that was meant for Pause comes just after the colleague's pause.
	j.visit(j.home)
	j.countForms()
	evaluate[bool](j.browser, `new MutationObserver((_, observer) => {
		const resume = document.querySelector("#bar [id^=resume] button");
		if (resume) [window.clicked] = [true, observer.disconnect(), resume.click()];
	}).observe(document.getElementById("bar"), {childList: true, subtree: true}); true`)
	j.stack.Must(j.t, "pause", "harbour")
	j.until("window.clicked")
	if evaluate[int](j.browser, "sent") == 0 {
		j.stack.Must(j.t, "resume", "harbour")
	} else {
		j.t.Error("Resume took a click as it appeared")
	}

	j.click("#bar button", "Pause")
	j.see("#notices", "harbour is paused")
	j.stack.Must(j.t, "resume", "harbour")
	j.see("#bar .badge", "open")
	if notice := evaluate[string](j.browser, `document.getElementById("notices").textContent`); notice != "" {
		j.t.Errorf("after the colleague's resume the page says %q", notice)
	}

	j.visit(j.home + "/vms")
	vm := j.vm()
	expires := func() time.Time {
		var vms []engagement.VM
		j.stack.JSON(j.t, &vms, "vm", "list", "harbour")
		return *vms[0].Expires
	}
	before := expires()
	j.click("#"+vm+" .actions > button", "Extend")
	j.click("#extend-"+vm+" button", "Extend")
	j.see("#notices", "lives until")
	if after := expires(); !after.After(before) {
		j.t.Errorf("the extension that was offered moved the end from %v to %v", before, after)
	}

	j.visit(j.home)
	j.click("button", "Start a run")
	j.fill("[name=command]", "echo typed")
	j.choose("[name=vm]", vm)
	j.stack.Must(j.t, "vm", "rm", vm)
	j.until(`!document.getElementById(%s)`, vm)
	form := func() string {
		return evaluate[string](j.browser, `[...document.querySelectorAll(":popover-open :is([name=command], [name=vm])")].map((e) => e.value).join(" in ")`)
	}
	if got := form(); got != "echo typed in "+vm {
		j.t.Errorf("after the colleague removed %s the form holds %q", vm, got)
	}
	j.stack.Must(j.t, "pause", "harbour")
	j.see("#bar .badge", "paused")
	j.stack.Must(j.t, "resume", "harbour")
	j.see("#bar .badge", "open")
	if got := form(); !strings.HasPrefix(got, "echo typed") {
		j.t.Fatalf("after the colleague's pause the form holds %q", got)
	}
	j.click("#start-run button", "Start")
	j.refused(vm)
	j.fill("[name=command]", "echo mended")
	j.lacks(".refusal", "")
}
