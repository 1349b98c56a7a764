//go:build linux

package keeper

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ownerSocket = 3
	maxOpen     = 1024
)

// ConsoleTail is how many bytes are kept of the end of a console.
const ConsoleTail = 16 << 10

// Keep is the keeper of the VM in dir. The caller must be locked to the main
// thread, which keeps that thread out of the VMM's cgroups.
func Keep(dir string) error {
	// This is also what makes signalling "every process" below safe.
	if os.Getpid() != 1 {
		return errors.New("a keeper is started by an engage worker, not by hand")
	}
	unix.CloseOnExec(ownerSocket)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM)
	signal.Ignore(unix.SIGPIPE)

	k := &keeper{dir: dir}
	console, err := k.begin()
	if err != nil {
		_, _ = unix.Write(ownerSocket, []byte(err.Error()))
		return err // the owner sweeps, or the next one
	}
	_, _ = unix.Write(ownerSocket, []byte(ok))
	go func() {
		if message, _, _ := receive(ownerSocket); string(message) != ok {
			stop <- unix.SIGTERM
		}
	}()
	tail := make(chan []byte)
	go func() { tail <- readTail(console) }()
	exited := make(chan unix.WaitStatus)
	go func() { exited <- waitForAll() }()

	reason, status := k.watch(stop, exited)
	end := End{Reason: reason, Time: time.Now().UTC(), Console: <-tail}
	if reason == "" {
		end.Reason, end.Detail = k.explain(status, end.Console)
	}
	// The sweep comes first, since a full disk may have no room for the record.
	swept := Sweep(dir)
	return errors.Join(swept, WriteRecord(filepath.Join(dir, endFile), end))
}

type keeper struct {
	dir      string
	deadline deadline
	cgroups  []cgroup
}

// begin takes the lock, starts the VMM and returns its console.
func (k *keeper) begin() (io.Reader, error) {
	// The descriptor is never closed: that would drop the lock.
	lock, err := unix.Open(filepath.Join(k.dir, lockFile), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the keeper's lock: %w", err)
	}
	if err := unix.FcntlFlock(uintptr(lock), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, fmt.Errorf("taking the keeper's lock: %w", err)
	}
	if _, err := unix.Write(ownerSocket, []byte(ok)); err != nil {
		return nil, err
	}
	message, files, err := receive(ownerSocket)
	if err != nil {
		return nil, err
	}
	var l launch
	if err := json.Unmarshal(message, &l); err != nil {
		return nil, err
	}
	if err := ReadRecord(filepath.Join(k.dir, deadlineFile), &k.deadline); err != nil {
		return nil, err
	}
	// The name holds the VM's ID for operators, after a hash that tells workers apart.
	worker := sha256.Sum256([]byte(filepath.Dir(k.dir)))
	k.cgroups = planCgroups(fmt.Sprintf("%x", worker[:6]), filepath.Base(k.dir))
	if err := WriteRecord(filepath.Join(k.dir, cgroupsFile), k.cgroups); err != nil {
		return nil, err
	}
	console, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	descriptors := []uintptr{os.Stdin.Fd(), output.Fd(), output.Fd()}
	for _, fd := range files {
		descriptors = append(descriptors, uintptr(fd))
		defer unix.Close(fd)
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread takes on the VMM's limits, and ends here
		started <- k.spawn(l, descriptors)
	}()
	return console, <-started
}

func (k *keeper) spawn(l launch, descriptors []uintptr) error {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWIPC | unix.CLONE_NEWUTS}
	if !l.Command.Root {
		attr.Credential = &syscall.Credential{Uid: uint32(l.UID), Gid: uint32(l.UID)}
	}
	for _, g := range k.cgroups {
		err := g.create(l.Limits)
		switch {
		case err != nil:
		case g.Controller != "":
			err = g.set("tasks", 0) // this thread, and so its child
		default:
			attr.UseCgroupFD = true
			attr.CgroupFD, err = unix.Open(g.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
		}
		if err != nil {
			return fmt.Errorf("limiting the VMM: %w", err)
		}
	}
	if err := k.setLimits(l); err != nil {
		return fmt.Errorf("limiting the VMM: %w", err)
	}
	if len(l.Command.Visible) > 0 {
		if err := confine(filepath.Join(k.dir, VMMDir), l.Command.Visible); err != nil {
			return fmt.Errorf("hiding the host's files from the VMM: %w", err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	argv := l.Command.Argv
	if _, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Dir: "/", Files: descriptors, Sys: attr}); err != nil {
		return fmt.Errorf("starting %s: %w", argv[0], err)
	}
	return nil
}

// setLimits binds the keeper too, which needs next to nothing.
func (k *keeper) setLimits(l launch) error {
	limits := map[int]int64{unix.RLIMIT_CORE: 0, unix.RLIMIT_FSIZE: l.Limits.FileSize}
	if !complete(k.cgroups) {
		// This counts what is mapped, threads' stacks included, and not what is used.
		limits[unix.RLIMIT_DATA], limits[unix.RLIMIT_NPROC] = l.Limits.Memory+2<<30, int64(l.Limits.Tasks)
	}
	// A jailer sets its own limit on files, and must find room for it.
	err := syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: maxOpen, Max: 4 * maxOpen})
	for resource, limit := range limits {
		err = errors.Join(err, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: uint64(limit), Max: uint64(limit)}))
	}
	return err
}

// lookAgain returns how long a keeper sleeps. A deadline can be moved, and its host can sleep
// through it, but waking every second would cost half as much as the idle VM itself.
func lookAgain(left time.Duration) time.Duration {
	if left > 2*time.Minute {
		return 5 * time.Second
	}
	return min(left, time.Second)
}

// watch returns when the VMM is gone, with a reason if the keeper ended it.
func (k *keeper) watch(stop <-chan os.Signal, exited <-chan unix.WaitStatus) (reason string, status unix.WaitStatus) {
	for reason == "" {
		select {
		case status := <-exited:
			return "", status
		case <-stop:
			reason = Destroyed
		case <-time.After(lookAgain(k.deadline.left())):
			// If the file cannot be read, the last deadline stands.
			var d deadline
			if ReadRecord(filepath.Join(k.dir, deadlineFile), &d) == nil {
				k.deadline = d
			}
			if k.deadline.left() <= 0 {
				reason = TTL
			}
		}
	}
	_ = unix.Kill(-1, unix.SIGKILL) // the rest of this PID namespace, which may be gone already
	return reason, <-exited
}

// waitForAll returns the status of the last process to end.
func waitForAll() (last unix.WaitStatus) {
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(-1, &status, 0, nil); err == nil {
			last = status
		} else if !errors.Is(err, unix.EINTR) {
			return last
		}
	}
}

// readTail keeps the end of the console in memory, so that a guest that prints
// for ever fills no disk.
func readTail(console io.Reader) []byte {
	var tail []byte
	buf := make([]byte, ConsoleTail)
	for {
		n, err := console.Read(buf)
		tail = append(tail, buf[:n]...)
		tail = tail[max(0, len(tail)-ConsoleTail):]
		if err != nil {
			return tail
		}
		// A serial port writes single bytes. Waking for each would let a guest
		// use CPU outside its cgroup.
		time.Sleep(2 * time.Millisecond)
	}
}

// explain says why a VMM ended by itself.
func (k *keeper) explain(status unix.WaitStatus, console []byte) (reason, detail string) {
	for _, g := range k.cgroups {
		if status.Signaled() && g.killedForMemory() {
			return OutOfMemory, "the host's kernel killed the VMM"
		}
	}
	if _, after, found := bytes.Cut(console, []byte("Kernel panic - not syncing: ")); found {
		line, _, _ := bytes.Cut(after, []byte("\n"))
		if bytes.Contains(line, []byte("deadlocked on memory")) || bytes.Contains(line, []byte("Out of memory")) {
			return OutOfMemory, "the guest's kernel ran out"
		}
		return Panic, string(bytes.TrimSpace(line))
	}
	switch {
	case status.Signaled():
		return Crashed, "signal: " + status.Signal().String()
	case status.ExitStatus() != 0:
		return Crashed, fmt.Sprintf("exit status %d", status.ExitStatus())
	}
	return Shutdown, ""
}

// receive reads one message, and the descriptors that came with it.
func receive(socket int) (message []byte, files []int, err error) {
	buf, control := make([]byte, maxMessage), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, controlLength, _, _, err := unix.Recvmsg(socket, buf, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	if n == 0 {
		return nil, nil, errors.New("the keeper's owner is gone")
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLength])
	if len(messages) > 0 {
		files, err = unix.ParseUnixRights(&messages[0])
	}
	return buf[:n], files, err
}
