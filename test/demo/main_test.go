package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"engage/test/lab"
	"engage/test/rig"
)

func TestMain(m *testing.M) {
	if os.Getenv("ENGAGE_TEST_BE_DEMO") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestOnATerminal(t *testing.T) {
	lab.NeedRoot(t)
	terminal, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	demo := exec.Command(os.Args[0])
	demo.Env = append(os.Environ(), "ENGAGE_TEST_BE_DEMO=1", "ENGAGE_TEST_BIN="+rig.Programs(t))
	demo.Stdin, demo.Stdout, demo.Stderr = tty, tty, tty
	demo.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	machine := lab.NewNamespace(t)
	if err := machine.Start(demo); err != nil {
		t.Fatal(err)
	}
	tty.Close()

	var shown string
	for lines := bufio.NewScanner(terminal); !strings.Contains(shown, "Ctrl-C ends the demo") && lines.Scan(); {
		shown += lines.Text() + "\n"
	}
	t.Log("\n" + shown)
	find := func(pattern string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(shown)
		if match == nil {
			t.Fatalf("the demo did not print %s", pattern)
		}
		return match[len(match)-1]
	}
	find(`in scope`)
	find(`the decoy +0 packets`)

	jar, _ := cookiejar.New(nil) // it never fails
	browser := http.Client{Jar: jar, Transport: &http.Transport{DialContext: machine.Dial, DisableKeepAlives: true}}
	page, err := browser.Get(find(`http://127\.0\.0\.1:\S+`))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	if page.StatusCode != http.StatusOK || page.Request.URL.Path == "/signin" || len(jar.Cookies(page.Request.URL)) == 0 {
		t.Errorf("the sign-in link led to %s: %s", page.Request.URL.Path, page.Status)
	}

	if _, err := terminal.WriteString("\x03"); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(terminal) // ends with an error, once the demo has closed its end
	if err := demo.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v\n%s", err, rest)
	}
	if _, err := os.Stat(find(`ENGAGE_HOME=(\S+)`)); !os.IsNotExist(err) {
		t.Errorf("the demo's folder is still there: %v", err)
	}
}
