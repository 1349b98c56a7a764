// Package rig drives the built engage command as a user would, and checks
// afterwards that it left nothing behind.
//
//	site := rig.NewSite(t)                   // a client's network, in the lab
//	s := rig.New(t, lab.NewNamespace(t))     // engage, on a machine of its own
//	s.Must(t, "uplink", "add", "lab", "--namespace", site.Path())
//	s.Open(t, "demo", "uplink: lab\ntargets: [203.0.113.10]")
//	page := s.Must(t, "run", "demo", "--", "curl", "-sS", "http://203.0.113.10/")
//
// It reaches the product only through its commands.
package rig

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"engage/test/lab"
)

// Patience bounds every wait. It is sized for emulated guests on a loaded
// machine, and is no claim about speed.
const Patience = 4 * time.Minute

// A Stack is one installation of engage: a state folder, and the local server
// and worker that the first command starts there.
type Stack struct {
	// Home is ENGAGE_HOME.
	Home string
	// Env is added to the environment of each command.
	Env []string

	dir      string // holds Home, the programs and the test's files
	program  string
	machine  *lab.Namespace
	network  []string // the machine's, before engage touched it
	watchdog *exec.Cmd
}

// New installs engage on machine, with the default toolkit built and nothing
// running. At cleanup it calls [Stack.Down].
//
// A nil machine is the caller's own namespace, where a browser can reach the
// console. Such a stack must use only uplinks that are namespaces.
func New(t lab.T, machine *lab.Namespace) *Stack {
	t.Helper()
	s := &Stack{dir: lab.TempDir(t), machine: machine}
	s.Home = filepath.Join(s.dir, "home")
	s.program = install(t, filepath.Join(s.dir, "bin"))
	if machine != nil {
		s.network = networkState(t, machine)
	}
	s.watch(t)
	t.Cleanup(func() {
		if machine != nil { // elsewhere, a person's own shell may be in the folder
			defer s.kill()
		}
		defer s.checkRaces(t)
		s.Down(t)
	})
	return s
}

// checkRaces fails with what the race detector has found, in programs built with it.
func (s *Stack) checkRaces(t lab.T) {
	t.Helper()
	reports, err := filepath.Glob(filepath.Join(s.dir, "race.*"))
	check(t, "look for races", err)
	for _, path := range reports {
		report, err := os.ReadFile(path)
		check(t, "read a race's report", err)
		t.Fatalf("%s", report)
	}
}

// watch takes the stack down if this process dies without its cleanups, as it
// does when `go test` times out. The stack is a daemon, and would live on.
func (s *Stack) watch(t lab.T) {
	t.Helper()
	s.watchdog = exec.Command("sh", "-c", `read -r _; "$0" down && rm -rf "$1"`, s.program, s.dir)
	s.watchdog.Env = s.environment()
	s.watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := s.watchdog.StdinPipe()
	check(t, "start the watchdog", err)
	if s.machine == nil {
		err = s.watchdog.Start()
	} else {
		err = s.machine.Do(s.watchdog.Start)
	}
	check(t, "start the watchdog", err)
	t.Cleanup(func() {
		_ = s.watchdog.Process.Kill()
		_ = s.watchdog.Wait() // reports the kill
	})
}

// environment leaves out the caller's own settings, such as ENGAGE_SERVER, which
// would aim a test at a real installation.
func (s *Stack) environment() []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "ENGAGE_HOME=" + s.Home, "ENGAGE_CACHE=" + Cache(),
		"ENGAGE_BACKEND=" + cmp.Or(os.Getenv("ENGAGE_TEST_BACKEND"), "any"), "ENGAGE_POSTGRES_BIN=" + os.Getenv("ENGAGE_POSTGRES_BIN"),
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(s.dir, "race"),
	}, s.Env...)
}

// Cache is the ENGAGE_CACHE that all stacks share.
func Cache() string { return cmp.Or(os.Getenv("ENGAGE_CACHE"), "/var/cache/engage") }

// Down runs `engage down`, and fails if any process, mount, VM file or change
// to the machine's network is left. The next command starts the stack again.
func (s *Stack) Down(t lab.T) {
	t.Helper()
	s.Must(t, "down")
	settle(t, "`engage down` left behind", func() []string { return s.Leftovers(t) })
}

// File writes a file for a command to read, and returns its path.
func (s *Stack) File(t lab.T, name, text string) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	check(t, "write "+name, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Scope writes a scope file that has a name, an authorization and then body,
// from its third line on. It returns the path.
func (s *Stack) Scope(t lab.T, name, body string) string {
	t.Helper()
	if body = strings.TrimSpace(body); strings.Contains(body, "uplink:") && !strings.Contains(body, "limits:") {
		body += "\n" + Sturdy
	}
	return s.File(t, name+".yaml", "name: "+name+"\nauthorization: {reference: LAB-1}\n"+body+"\n")
}

// Sturdy are the limits of a [Stack.Scope] that has an uplink, as a VM's own has not, and
// no limits. The lab's hosts need no care, and tests wait less.
const Sturdy = "limits: {per_target: {packets_per_second: 1000}}"

// Open starts an engagement from a [Stack.Scope], and waits for its plan.
func (s *Stack) Open(t lab.T, name, body string) {
	t.Helper()
	s.Must(t, "start", s.Scope(t, name, body))
}

// Eventually waits until done reports true.
func Eventually(t lab.T, what string, done func() bool) {
	t.Helper()
	pause := 10 * time.Millisecond
	for deadline := time.Now().Add(Patience); !done(); pause = min(2*pause, 500*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("rig: gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func check(t lab.T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("rig: %s: %v", what, err)
	}
}
