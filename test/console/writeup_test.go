//go:build linux

package console_test

import (
	"strings"

	"engage/test/rig"
)

// writeUp edits the finding that is open, while somebody else does too.
func (j *journey) writeUp() {
	id := strings.TrimPrefix(evaluate[string](j.browser, "location.pathname"), "/findings/")
	j.click("a", "Edit")
	j.fill("[name=cvss]", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N")
	j.fill("[name=impact]", "Old clients send **passwords** over it: "+markup+"\n\n1. Open `/login`.\n2. Sign in.\n\n| Client | Version |\n|---|---|\n| Till | 1.0 |")
	j.fill("[name=target]", "https://"+rig.Web+"/login?next=cart")
	j.see("[data-shows=cvss]", "7.5, which is high")
	j.see("[data-shows=impact] strong", "passwords")
	j.inspect("edit")

	j.stack.Must(j.t, "findings", "edit", id, "--impact", "The tills use it.", "--steps", "Connect with TLS 1.0.")
	j.click("button", "Save")
	j.see(".refusal", "The tills use it.")
	j.complaints() // the browser notes the refusal
	j.inspect("crossed")
	j.click("button", "Save")
	j.see("#words strong", "passwords")
	j.see("#words", "Connect with TLS 1.0.")

	j.pasteScreenshot()
	j.fill("#attach [name=caption]", "The page "+markup)
	j.click("#attach button", "Attach")
	j.until(`document.querySelector("#attachments img")?.naturalWidth > 0`)
	j.inspect("written")

	j.click("#places label", "next=cart")
	j.click("button", "Split off the ticked")
	j.see("#notices", "Split off 1 finding")
	j.click("nav a", "Findings")
	j.click("#list tbody tr:nth-child(1) .tick", "")
	j.click("#list tbody tr:nth-child(2) .tick", "")
	j.inspect("ticked")
	j.click("button", "Merge the ticked")
	j.see("#places", "merged:")
	j.inspect("merged")
	j.tour("harbour", j.home, "/library", "/findings/new?writeup=served-git")
}
