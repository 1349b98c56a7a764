package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"engage/internal/sleep"
)

// A process names one process for good: an ID alone may be used again.
type process struct {
	PID int `json:"pid"`
	// Birth is the boot's ID and the process' start time within it.
	Birth string `json:"birth"`
}

// statOf returns the fields that follow a process' name, which may hold anything.
// They start with the third of proc_pid_stat(5).
func statOf(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}

// birthOf returns "" for a process that has ended.
func birthOf(pid int) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	fields := statOf(pid)
	if len(fields) < 20 || fields[0] == "Z" && fields[17] == "1" { // a zombie, whose threads have all gone
		return ""
	}
	return strings.TrimSpace(string(boot)) + "/" + fields[19]
}

func (p process) alive() bool { return p.Birth != "" && birthOf(p.PID) == p.Birth }

// dying reports whether the process has been killed, and the kernel is still taking it apart.
func (p process) dying() bool {
	const exiting, killed = 0x4, 1 << (syscall.SIGKILL - 1) // PF_EXITING, and the signal's bit
	fields := statOf(p.PID)
	if len(fields) < 29 {
		return false
	}
	flags, _ := strconv.ParseUint(fields[6], 10, 64)
	pending, _ := strconv.ParseUint(fields[28], 10, 64)
	return p.alive() && (flags&exiting != 0 || pending&killed != 0)
}

// endPatience is how long a process has to end in good order.
const endPatience = 2 * time.Minute

// end signals the process, and waits until it has gone.
func (p process) end(ctx context.Context, signal syscall.Signal) error {
	handle, err := os.FindProcess(p.PID) // a pidfd, which pins the process that is checked next
	if err != nil || !p.alive() {
		return err
	}
	defer handle.Release() //nolint:errcheck // it only closes the descriptor
	if err := errors.Join(handle.Signal(signal), handle.Signal(syscall.SIGCONT)); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	defer time.AfterFunc(endPatience, func() { _ = handle.Kill() }).Stop()
	for p.alive() {
		if err := sleep.For(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// maxLog is the size at which a log is set aside when its process starts.
const maxLog = 16 << 20

// launch starts a command in the background, notes it in *p, and waits until
// ready returns nil. If it ends first, the error holds the end of its log.
func (s *session) launch(ctx context.Context, name string, cmd *exec.Cmd, p *process, ready func() error) error {
	path := s.path("logs", name+".log")
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".1") // or else it only grows
	}
	log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before, err := log.Stat()
	if err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, s.Home
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the %s: %w", name, err)
	}
	*p = process{cmd.Process.Pid, birthOf(cmd.Process.Pid)}
	go cmd.Wait() //nolint:errcheck // it is reaped here if it ends early, and its log says why
	if err := s.save(); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}

	for deadline := time.Now().Add(5 * time.Minute); ; {
		err := ready()
		switch {
		case err == nil:
			return nil
		case !p.alive():
			text, _ := os.ReadFile(path)
			text = text[min(max(before.Size(), int64(len(text))-2000), int64(len(text))):]
			return fmt.Errorf("the %s ended as it started:\n%s", name, strings.TrimSpace(string(text)))
		case time.Now().After(deadline):
			return fmt.Errorf("the %s did not get ready (see %s): %w", name, path, err)
		}
		if err := sleep.For(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
