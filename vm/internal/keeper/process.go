//go:build linux

package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
	"engage/vm/internal/link"
)

// firstUID starts a range that neither useradd nor systemd hands out.
const firstUID = 0x7000_0000

// A Process is a keeper, as its owner sees it.
type Process struct {
	pid    int
	pidfd  *os.File
	socket *net.UnixConn // nil if adopted
	done   chan struct{}
}

// Start runs program as the keeper of dir, inside a network namespace.
func Start(ctx context.Context, program, dir string, namespace *os.File) (*Process, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "owner")
	defer ours.Close()
	defer theirs.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	socket, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	var pid, pidfd int
	err = link.Do(namespace, func() (err error) {
		pid, err = syscall.ForkExec(program, []string{program, Argument, dir}, &syscall.ProcAttr{
			Dir:   "/",
			Env:   []string{"GOMAXPROCS=1"},
			Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), theirs.Fd()},
			Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID, PidFD: &pidfd},
		})
		return err
	})
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("starting the keeper %s: %w", program, err)
	}
	theirs.Close()
	p := watch(pid, pidfd)
	p.socket = socket.(*net.UnixConn)
	if err := p.expectOK(ctx); err != nil {
		p.Stop()
		p.Close()
		return nil, fmt.Errorf("%s did not start as a keeper; install it from the same release as engage: %w", program, err)
	}
	return p, nil
}

// Adopt returns the keeper of dir, or nil if it is gone.
func Adopt(dir string) (*Process, error) {
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	pid, err := holder(lock)
	if pid == 0 {
		return nil, err
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// If it holds the lock still, the number was not reused in between.
	if again, err := holder(lock); again != pid {
		unix.Close(pidfd)
		return nil, err
	}
	return watch(pid, pidfd), nil
}

func holder(lock *os.File) (int, error) {
	query := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &query); err != nil || query.Type == unix.F_UNLCK {
		return 0, err
	}
	if query.Pid <= 0 {
		return 0, fmt.Errorf("%s is held from another PID namespace; start the worker where it ran before", lock.Name())
	}
	return int(query.Pid), nil
}

// watch waits in the runtime's poller, so that a VM costs its owner no thread.
func watch(pid, pidfd int) *Process {
	_ = unix.SetNonblock(pidfd, true) // fails only for a bad descriptor
	p := &Process{pid: pid, pidfd: os.NewFile(uintptr(pidfd), "pidfd"), done: make(chan struct{})}
	raw, _ := p.pidfd.SyscallConn()
	go func() {
		err := raw.Read(func(fd uintptr) bool {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			for errors.Is(err, unix.EINTR) {
				n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			}
			if n > 0 {
				_ = unix.Waitid(unix.P_PIDFD, int(fd), nil, unix.WEXITED, nil) // an adopted keeper is not our child
			}
			return n > 0
		})
		if err == nil {
			close(p.done)
		}
	}()
	return p
}

// Done is closed when the keeper and its VMM are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// UID returns the user for this keeper's VMM. It derives from the keeper's PID,
// so no two live VMMs share one, even those of different workers.
func (p *Process) UID() int { return firstUID + p.pid }

// Namespace opens the network namespace that the keeper is in.
func (p *Process) Namespace() (*os.File, error) {
	f, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", p.pid))
	if err != nil {
		return nil, err
	}
	if err := p.signal(0); err != nil { // the number may be another's by now
		f.Close()
		return nil, err
	}
	return f, nil
}

// Launch has the keeper start its VMM.
func (p *Process) Launch(ctx context.Context, command backend.Command, limits Limits) error {
	message, err := json.Marshal(launch{command, p.UID(), limits})
	if err != nil {
		return err
	}
	var fds []int
	for _, f := range command.Files {
		fds = append(fds, int(f.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	if _, _, err := p.socket.WriteMsgUnix(message, rights, nil); err != nil {
		return err
	}
	return p.expectOK(ctx)
}

func (p *Process) expectOK(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.socket.SetDeadline(time.Now()) })()
	buf := make([]byte, maxMessage)
	n, err := p.socket.Read(buf)
	if err == nil && string(buf[:n]) != ok {
		return errors.New(string(buf[:n]))
	}
	return err
}

// Commit lets the VM outlive this process.
func (p *Process) Commit() error {
	_, err := p.socket.Write([]byte(ok))
	return errors.Join(err, p.socket.Close())
}

func (p *Process) signal(sig unix.Signal) error {
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	return errors.Join(closed, err)
}

// Stop ends the VM, by force if the keeper is stuck. Done tells when it is over.
func (p *Process) Stop() {
	if p.socket != nil {
		p.socket.Close()
	}
	_ = p.signal(unix.SIGTERM) // it may be gone already
	select {
	case <-p.done:
	case <-time.After(3 * time.Second):
		_ = p.signal(unix.SIGKILL)
	}
}

// Close lets go of the keeper. A VM that was committed goes on.
func (p *Process) Close() {
	if p.socket != nil {
		p.socket.Close()
	}
	p.pidfd.Close()
}
