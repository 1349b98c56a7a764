package tree_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"engage/engagement"
	"engage/images"
	"engage/test/rig"
)

// A screen is what a process has written so far.
type screen struct {
	mu   sync.Mutex
	text []byte
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, p...)
	return len(p), nil
}

func (s *screen) await(t *testing.T, pattern string) (match string) {
	t.Helper()
	rig.Eventually(t, pattern, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		match = string(regexp.MustCompile(pattern).Find(s.text))
		return match != ""
	})
	return match
}

func TestKeptVM(t *testing.T) {
	b := newBench(t)
	b.Open(t, "kept", scope)
	vm := b.Must(t, "vm", "create", "kept", "--name", "box", "--label", "job=web", "--ttl", "1h")

	t.Run("listed by label", func(t *testing.T) {
		for label, want := range map[string]int{"job=web": 1, "job=other": 0} {
			var vms []engagement.VM
			if b.JSON(t, &vms, "vm", "ls", "kept", "--label", label); len(vms) != want {
				t.Errorf("%s lists %v", label, vms)
			}
		}
	})

	t.Run("standard input", func(t *testing.T) {
		input := make([]byte, 700_000)
		rand.Read(input)
		cmd := b.Command("vm", "exec", vm, "-i", "--", "sha256sum")
		cmd.Stdin = bytes.NewReader(input)
		if got := b.Start(t, cmd).Wait(t); got.Stdout != fmt.Sprintf("%x  -\n", sha256.Sum256(input)) {
			t.Error(got)
		}
	})

	t.Run("each run has its own artifacts", func(t *testing.T) {
		for _, name := range []string{"first", "second"} {
			b.sh(t, vm, "echo hello > out/"+name)
			if got := b.LastRun(t, "kept").Artifacts; len(got) != 1 || got[0].Name != name || got[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte("hello\n"))) {
				t.Errorf("the %s run has %v", name, got)
			}
		}
	})

	t.Run("cp both ways", func(t *testing.T) {
		large := make([]byte, 1<<20+1)
		rand.Read(large)
		files := map[string][]byte{"deep/er/large": large, "empty": {}, "with space": []byte("text")}
		here := t.TempDir()
		for name, data := range files {
			path := filepath.Join(here, "tools", name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, data, 0o755) != nil {
				t.Fatal("cannot write", path)
			}
		}
		b.Must(t, "vm", "cp", filepath.Join(here, "tools"), "box:/opt/")
		b.sh(t, vm, "test -x /opt/tools/empty && ln -s /etc/passwd /opt/tools/link")
		b.Must(t, "vm", "cp", vm+":/opt/tools", filepath.Join(here, "back"))
		for name, want := range files {
			if got, err := os.ReadFile(filepath.Join(here, "back", name)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s came back with %d bytes of %d (%v)", name, len(got), len(want), err)
			}
		}
		if _, err := os.Lstat(filepath.Join(here, "back", "link")); err == nil {
			t.Error("a guest's link reached the host")
		}
		b.Must(t, "vm", "cp", vm+":/opt/tools/with space", here)
		if got, _ := os.ReadFile(filepath.Join(here, "with space")); string(got) != "text" {
			t.Errorf("one file came back as %q", got)
		}
		fails(t, b.Try(t, "vm", "cp", vm+":/opt/tools/with space", here), 1, "overwrite nothing")
		fails(t, b.Try(t, "vm", "cp", vm+":/missing", here), 1, "/missing")
	})

	t.Run("the programs that the toolkit names are there", func(t *testing.T) {
		recipe, _ := images.Builtin(images.Default)
		b.Must(t, "vm", "exec", vm[:8], "--", "bash", "-c", "type python "+strings.Join(recipe.Programs, " "))
	})

	t.Run("a shell is a terminal, outlasts its window, and is recorded", func(t *testing.T) {
		enter := func(columns uint16) (keyboard *os.File, seen *screen, shell *rig.Process) {
			keyboard, terminal, err := pty.Open()
			if err != nil || pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: columns}) != nil {
				t.Fatal("cannot open a terminal:", err)
			}
			t.Cleanup(func() { keyboard.Close(); terminal.Close() })
			seen = &screen{}
			go io.Copy(seen, keyboard) //nolint:errcheck // it ends when the terminal closes
			cmd := b.Command("vm", "shell", "box")
			cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
			return keyboard, seen, b.Start(t, cmd)
		}
		keyboard, seen, shell := enter(97)
		run := seen.await(t, `run-\w+`)
		seen.await(t, `# $`)
		fmt.Fprint(keyboard, `kept=7; stty size; printf '\033]52;c;aGk=\007d''one\n'`+"\r")
		seen.await(t, `31 97\r\ndone`)
		fmt.Fprint(keyboard, "\x1d")
		seen.await(t, run+" goes on")
		if got := shell.Wait(t); got.Status != 0 {
			t.Error(got)
		}

		keyboard, seen, shell = enter(120)
		seen.await(t, `(?s)back in `+run+`.*31 97\r\ndone`)
		fmt.Fprint(keyboard, "stty size; exit $kept\r")
		seen.await(t, `31 120`)
		if got := shell.Wait(t); got.Status != 7 {
			t.Error(got)
		}
		var header struct{ Version, Width, Height int }
		first, events, _ := strings.Cut(b.Must(t, "logs", run, "--cast"), "\n")
		if err := json.Unmarshal([]byte(first), &header); err != nil || header.Version != 2 || header.Width != 97 || header.Height != 31 || !strings.Contains(events, "31 97") {
			t.Errorf("the recording is %s\n%s", first, events)
		}
	})

	t.Run("the proxy's port is guarded and recorded", func(t *testing.T) {
		var said screen
		cmd := b.Command("vm", "proxy", vm)
		cmd.Stdout = &said
		proxy := b.Start(t, cmd)
		address, _ := url.Parse(strings.TrimSpace(said.await(t, `socks5h://\S+\n`)))
		fetch := func(via *url.URL, host string) error {
			browser := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via), DialContext: b.machine.Dial, DisableKeepAlives: true}}
			resp, err := browser.Get("http://" + host + "/")
			if err == nil {
				_, err = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
			return err
		}
		if err := fetch(address, rig.Web); err != nil {
			t.Error(err)
		}
		if fetch(&url.URL{Scheme: address.Scheme, Host: address.Host, User: url.UserPassword("engage", "guess")}, rig.Web) == nil {
			t.Error("a wrong password was let in")
		}
		web := http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: address.Host, User: address.User}), DialContext: b.machine.Dial, DisableKeepAlives: true}
		for host, want := range map[string]string{rig.Excluded: `^engage: line \d+ of the scope refuses it: .* is excluded`, "other.example.net": "^engage: the scope refuses it: no target covers it"} {
			resp, err := (&http.Client{Transport: &web}).Get("http://" + host + "/")
			if err != nil {
				t.Fatal(err)
			}
			page, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			if resp.StatusCode != http.StatusForbidden || !regexp.MustCompile(want).Match(page) {
				t.Errorf("%s: %s %q", host, resp.Status, page)
			}
		}

		var told screen
		cmd = b.Command("vm", "forward", vm, rig.Web+":80")
		cmd.Stdout = &told
		forward := b.Start(t, cmd)
		if err := fetch(nil, strings.TrimSpace(told.await(t, `127.0.0.1:\d+\n`))); err != nil {
			t.Errorf("through the forwarded port: %v", err)
		}
		forward.Interrupt(t)
		forward.Wait(t)
		rig.Eventually(t, "both flows", func() bool {
			flows := b.Flows(t, "kept")
			return slices.ContainsFunc(flows, func(f rig.Flow) bool { return f.Address == rig.Web && f.Verdict == "allowed" }) &&
				slices.ContainsFunc(flows, func(f rig.Flow) bool { return f.Address == rig.Excluded && f.Verdict == "blocked" })
		})
		proxy.Interrupt(t)
		proxy.Wait(t)
		b.site.CheckUntouched(t)
	})

	t.Run("a restarted worker adopts the VM and its run", func(t *testing.T) {
		run := b.Start(t, b.Command("vm", "exec", vm, "--", "sh", "-c", "echo before; until [ -e go ]; do sleep 0.2; done; echo after"))
		run.Await(t, "before")
		b.Kill(t, b.Worker(t).PID)
		b.Must(t, "resume", "kept")
		b.sh(t, vm, "touch go")
		if got := run.Wait(t); got.Status != 0 || got.Stdout != "before\nafter\n" || !strings.Contains(got.Stderr, "worker restarted") {
			t.Error(got)
		}
	})

	t.Run("the time to live holds with the server and the worker dead", func(t *testing.T) {
		fails(t, b.Try(t, "vm", "extend", vm, "9h"), 1, "vm_ttl")
		worker, server := b.Worker(t).PID, b.ServerPID(t)
		b.Must(t, "vm", "extend", vm, "3s", "--shorten")
		b.Kill(t, worker, server)
		rig.Eventually(t, "the VM to end", func() bool {
			return !slices.ContainsFunc(b.Processes(), func(pid int) bool {
				line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
				return bytes.Contains(line, []byte(vm))
			})
		})
		b.Must(t, "resume", "kept")
		b.Verdict(t, "kept")
		fails(t, b.Try(t, "vm", "exec", vm, "--", "true"), 125, "has ended")
	})
}
