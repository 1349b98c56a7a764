//go:build linux

package console_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"engage/test/lab"
	"engage/test/rig"
)

// A browser is headless Chromium, used as a person would use it. It lives in
// the stack's network namespace, which holds only loopback.
type browser struct {
	t         *testing.T
	ctx       context.Context
	downloads string

	mu       sync.Mutex
	messages []string
}

func newBrowser(t *testing.T, machine *lab.Namespace, more ...chromedp.ExecAllocatorOption) *browser {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1440, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost, EXCLUDE "+front),
		chromedp.Flag("disable-back-forward-cache", true), // which costs a process for each page
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.Args = append([]string{nsenter, "--net=" + machine.Path(), cmd.Path}, cmd.Args[1:]...)
			cmd.Path, cmd.SysProcAttr = nsenter, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))
	b := &browser{t: t, downloads: t.TempDir()}
	allocator, end := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(end)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	b.ctx = ctx
	b.check(chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == "debug" || message.Type == "info" { // Chromium's hints and remarks, which vary with its version and with timing
				continue
			}
			b.mu.Lock()
			b.messages = append(b.messages, fmt.Sprintf("%v", message))
			b.mu.Unlock()
		}
	}()
	_, err = chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads})
	b.check(err)
	b.resize(1440, 900)
	return b
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

func (b *browser) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

func (b *browser) visit(url string) { b.do(chromedp.Navigate(url)) }

// abandon visits a page, and says yes when the present one asks whether to leave what was typed.
func (b *browser) abandon(url string) {
	dialogs := chromedp.Events(b.ctx, page.JavascriptDialogOpening)
	go func() {
		for _, err := range dialogs {
			if err == nil {
				_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // or the visit fails
			}
			return
		}
	}()
	b.visit(url)
}

// complaints returns what the browser's console has said since the last call.
func (b *browser) complaints() (messages []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages, b.messages = b.messages, nil
	return messages
}

// script fills each %s of a script with a string.
func script(format string, texts ...string) string {
	var literals []any
	for _, text := range texts {
		literal, _ := json.Marshal(text) // text always can be
		literals = append(literals, literal)
	}
	return fmt.Sprintf(format, literals...)
}

func evaluate[T any](b *browser, format string, texts ...string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, texts...)))
	b.check(err)
	return result
}

// until waits for a condition in the page, across any navigation. A refusal on
// the screen will not go away by waiting.
func (b *browser) until(format string, texts ...string) {
	b.t.Helper()
	condition := script(format, texts...)
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.ctx, 20*time.Second)
		state, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`document.readyState !== "complete" ? "" : (`+condition+`) ? "met" :
			document.querySelector(".refusal, #notices .bad, .message") ? "refused" : ""`)) // it fails while a page is replaced
		cancel()
		if state == "met" {
			return
		}
		if state == "refused" || time.Now().After(deadline) {
			b.t.Fatalf("never saw %s\nthe browser said %q, and the page says:\n%s", condition, b.complaints(), evaluate[string](b, "document.body.innerText"))
		}
	}
}

// find is the first element in sight that has a selector, and holds some text.
const find = `[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && !e.disabled && e.textContent.includes(%s))`

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.until(find, selector, text)
}

// click clicks with the mouse, so what is covered or out of reach is not clicked.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.aim(selector, text)))
}

// aim returns the middle of an element, or of a link's first line, once a person could have seen it.
func (b *browser) aim(selector, text string) (x, y float64) {
	b.t.Helper()
	b.until(`document.readyState === "complete" && ((e) => e && !window.isNew?.(e))(`+find+`)`, selector, text)
	at := evaluate[[2]float64](b, `{ const e = `+find+`; e.scrollIntoView({block: "center"});
		const [box] = e.getClientRects(); [box.x + box.width / 2, box.y + box.height / 2] }`, selector, text)
	return at[0], at[1]
}

// write types where the focus is, over what is selected.
func (b *browser) write(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	b.check(err)
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.see(selector, "")
	evaluate[bool](b, `{ const e = `+find+`; e.focus(); e.select(); true }`, selector, "")
	b.write(text)
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.until(`(document.querySelector(%s).value = %s) === document.querySelector(%[1]s).value`, selector, value)
}

// pasteScreenshot pastes a picture of the page as it is.
func (b *browser) pasteScreenshot() {
	b.t.Helper()
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	b.check(err)
	evaluate[bool](b, `{ const clipboardData = new DataTransfer();
		clipboardData.items.add(new File([Uint8Array.from(atob(%s), (c) => c.charCodeAt(0))], "image.png", {type: "image/png"}));
		document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true})); true }`, base64.StdEncoding.EncodeToString(picture))
	b.see(".pasted canvas", "")
}

// upload chooses files in a field.
func (b *browser) upload(selector string, paths ...string) {
	b.t.Helper()
	b.until(`document.querySelector(%s)`, selector)
	b.do(chromedp.SetUploadFiles(chromedp.CSS(selector), paths))
}

// saved waits for a download, and returns its path.
func (b *browser) saved(name string) string {
	path := filepath.Join(b.downloads, name)
	rig.Eventually(b.t, "the download of "+name, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
	return path
}

// refused waits for a refusal, which is then all that the browser's console may have noted.
func (b *browser) refused(text string) {
	b.t.Helper()
	b.see(".notice.bad", text)
	var said []string
	rig.Eventually(b.t, "the browser to note the refusal", func() bool {
		said = b.complaints()
		return len(said) > 0
	})
	if len(said) != 1 || !strings.Contains(said[0], "status of 4") {
		b.t.Errorf("the browser should note the one refusal, and said %q", said)
	}
}

// lacks fails if an element with a selector and some text is in sight.
func (b *browser) lacks(selector, text string) {
	b.t.Helper()
	if evaluate[bool](b, "Boolean("+find+")", selector, text) {
		b.t.Errorf("the page has %s with %q", selector, text)
	}
}

// filter searches the page's table, and waits for the answer.
func (b *browser) filter(text string) {
	b.t.Helper()
	b.fill("[role=search] [name=text]", text)
	b.click("button", "Filter")
	b.until(`new URLSearchParams(location.search).get("text") === %s`, text)
}

// quiet fails if the browser's console has said anything.
func (b *browser) quiet() {
	b.t.Helper()
	if messages := b.complaints(); len(messages) > 0 {
		b.t.Errorf("the browser complained:\n%s", strings.Join(messages, "\n"))
	}
}
