package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"engage/test/lab"
)

// A Result is how a command ended.
type Result struct {
	Args           []string
	Status         int // -1 if a signal ended it
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("`engage %.200s` exited %d\n--- stdout\n%s--- stderr\n%s", strings.Join(r.Args, " "), r.Status, r.Stdout, r.Stderr)
}

// Must runs an engage command that has to succeed, and returns its standard
// output without the space around it.
func (s *Stack) Must(t lab.T, args ...string) string {
	t.Helper()
	r := s.Try(t, args...)
	if r.Status != 0 {
		t.Fatalf("%s", r)
	}
	return strings.TrimSpace(r.Stdout)
}

// Try runs an engage command that may fail.
func (s *Stack) Try(t lab.T, args ...string) Result {
	t.Helper()
	return s.Start(t, s.Command(args...)).Wait(t)
}

// JSON runs a listing with --json, and decodes what it prints into v.
func (s *Stack) JSON(t lab.T, v any, args ...string) {
	t.Helper()
	out := s.Must(t, append(args[:len(args):len(args)], "--json")...)
	if err := json.Unmarshal([]byte(out), v); err != nil {
		t.Fatalf("rig: the JSON of %q: %v\n%s", args, err, out)
	}
}

// Command prepares an engage command for [Stack.Start]. Its input, outputs and
// folder are the caller's to set.
func (s *Stack) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, args...)
	cmd.Env = s.environment()
	// A daemon that kept the command's pipes would hang a user's pipeline too.
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Shell prepares bash, in which engage is this stack's, for [Stack.Start].
func (s *Stack) Shell(args ...string) *exec.Cmd {
	cmd := exec.Command("bash", args...)
	cmd.Env = append(s.environment(), "PATH="+filepath.Dir(s.program)+":"+os.Getenv("PATH"))
	return cmd
}

// A Process is a command that has started.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr buffer
	ended          chan struct{}
	err            error // set before ended is closed
}

// Start starts cmd on the stack's machine, and keeps each output that cmd sends
// nowhere else. The process is killed at cleanup.
func (s *Stack) Start(t lab.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	if s.machine == nil {
		check(t, "start engage", cmd.Start())
	} else {
		check(t, "start engage", s.machine.Start(cmd))
	}
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *Process) kill() {
	_ = p.cmd.Process.Kill() // it has usually ended
	<-p.ended
}

func (p *Process) result() Result {
	return Result{p.cmd.Args[1:], p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// Wait waits for the process to end.
func (p *Process) Wait(t lab.T) Result {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.kill()
		t.Fatalf("rig: killed after %s: %s", Patience, p.result())
	}
	if p.err != nil && p.cmd.ProcessState.Success() {
		t.Fatalf("rig: %v: %s", p.err, p.result())
	}
	return p.result()
}

// WaitWithoutLimit waits for a process that may rightly take longer than Patience.
func (p *Process) WaitWithoutLimit() { <-p.ended }

// Await waits until the process has written text to its standard output.
func (p *Process) Await(t lab.T, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q from `engage %s`", text, p.cmd.Args[1]), func() bool {
		ended := p.Ended()
		found := strings.Contains(p.stdout.String(), text)
		if ended && !found {
			t.Fatalf("rig: it never printed %q: %s", text, p.result())
		}
		return found
	})
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Interrupt does what Ctrl-C does.
func (p *Process) Interrupt(t lab.T) {
	t.Helper()
	check(t, "interrupt engage", p.cmd.Process.Signal(os.Interrupt))
}

// A buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
