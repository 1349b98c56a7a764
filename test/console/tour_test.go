//go:build linux

package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save each page in this `folder`: light, dark and narrow")

// inspect checks what must hold on every page, as it is now.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.until(`document.querySelector("h1")`)
	for _, fault := range evaluate[[]string](b, `[
		document.querySelector("#planted") && "a banner became markup",
		/[\u202e\u001b]/.test(document.body.textContent) && "a banner's control characters are not spelled out",
		...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")]
			.map((e) => !e.labels.length && !e.ariaLabel && "the field " + e.name + " has no label"),
		...[...document.querySelectorAll("[id]")].map((e) => document.getElementById(e.id) !== e && "the id " + e.id + " is used twice"),
	].filter(Boolean)`) {
		b.t.Errorf("%s: %s", name, fault)
	}
	b.shoot(name, "light")
	b.shoot(name, "dark")
	b.resize(390, 844)
	if evaluate[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
		b.t.Errorf("%s: the page is wider than a narrow screen", name)
	}
	for _, row := range evaluate[[]string](b, `[...document.querySelectorAll(".app .scroll > table")]
		.filter((e) => e.checkVisibility() && e.parentNode.scrollWidth > e.parentNode.clientWidth).map((e) => e.rows[0].innerText)`) {
		b.t.Errorf("%s: the table that begins %q is wider than a narrow screen", name, row)
	}
	b.shoot(name, "narrow")
	b.resize(1440, 900)
	b.quiet()
}

func (b *browser) shoot(name, look string) {
	if *screenshots == "" {
		return
	}
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: strings.Replace(look, "narrow", "light", 1)}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}})
	b.check(err)
	evaluate[bool](b, `scrollTo(0, 0); true`)
	if evaluate[bool](b, `Boolean(document.querySelector("iframe"))`) {
		time.Sleep(2 * time.Second) // a sandboxed frame has a process of its own, which lays out and paints later
	}
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	b.check(err)
	b.check(os.WriteFile(filepath.Join(*screenshots, name+"-"+look+".png"), image, 0o644))
}

// tour inspects the pages at some paths.
func (b *browser) tour(prefix, base string, paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		b.visit(base + path)
		name, _, _ := strings.Cut(prefix+path, "?")
		b.inspect(strings.ReplaceAll(name, "/", "-"))
	}
}
