//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// An execution is one command.
type execution struct {
	id     string
	group  cgroup
	output *output
	exited chan unix.WaitStatus
	// began is no later than the stamp of any file that changes after its start.
	began atomic.Int64

	tty, main bool
	stdin     *os.File // nil if it takes no input
	writing   sync.Mutex
}

// start runs the command and returns its PID. A program that cannot be run is no
// error: as in a shell, it ends at once with a message and a status.
func (e *execution) start(c *wire.Command, maxTasks int64) (int, error) {
	if err := errors.Join(os.Mkdir(string(e.group), 0o755), e.group.set("pids.max", maxTasks)); err != nil {
		return 0, err
	}
	group, err := os.Open(string(e.group))
	if err != nil {
		return 0, err
	}
	defer group.Close()
	s, err := openStreams(c)
	if err != nil {
		return 0, err
	}
	defer closeAll(s.child[:])
	e.tty, e.main, e.stdin = c.TTY, c.Main, s.input

	wasFull := diskIsFull()
	pid, err := spawn(c, s.child, group)
	if err != nil {
		closeAll(append(s.outputs, s.input))
		exit := wire.Exit{Code: 126}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotFound) {
			exit.Code = 127
		}
		e.output.add(len(s.outputs)-1, fmt.Appendf(nil, "engage: %s: %v\n", c.Argv[0], err))
		e.endOthers()
		e.output.finish(exit)
		return 0, nil
	}
	go e.supervise(s.outputs, wasFull)
	return pid, nil
}

func spawn(c *wire.Command, streams [3]*os.File, group *os.File) (int, error) {
	who, err := findAccount(c.User)
	if err != nil {
		return 0, err
	}
	argv, env, dir := text(c.Argv), environment(c, who), cmp.Or(c.Dir, home)
	program, err := findProgram(argv[0], dir, env)
	if err != nil {
		return 0, err
	}
	if err := who.own(streams[:]); err != nil {
		return 0, err
	}
	return syscall.ForkExec(program, argv, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: []uintptr{streams[0].Fd(), streams[1].Fd(), streams[2].Fd()},
		Sys: &syscall.SysProcAttr{Credential: who.ids, Setsid: true, Setctty: c.TTY, UseCgroupFD: true, CgroupFD: int(group.Fd())},
	})
}

func text(list [][]byte) (out []string) {
	for _, item := range list {
		out = append(out, string(item))
	}
	return out
}

// environment lets a later entry replace an earlier one.
func environment(c *wire.Command, who account) (env []string) {
	defaults := []string{defaultPath, "HOME=" + who.home, "USER=" + who.name, "LANG=C.UTF-8"}
	if c.TTY {
		defaults = append(defaults, "TERM=xterm-256color")
	}
	index := map[string]int{}
	for _, entry := range slices.Concat(defaults, text(c.Env)) {
		key, _, _ := strings.Cut(entry, "=")
		if i, seen := index[key]; seen {
			env[i] = entry
		} else {
			index[key], env = len(env), append(env, entry)
		}
	}
	return env
}

var errNotFound = errors.New("command not found")

// findProgram searches the command's PATH, which is first in env, not the agent's.
func findProgram(name, dir string, env []string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s to run in", dir)
	}
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, folder := range filepath.SplitList(strings.TrimPrefix(env[0], "PATH=")) {
		path := filepath.Join(folder, name)
		from := path
		if !filepath.IsAbs(path) {
			from = filepath.Join(dir, path)
		}
		if info, err := os.Stat(from); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", errNotFound
}

// input passes data to the command, and then perhaps the end of its input.
func (e *execution) input(data io.Reader, end bool) error {
	if e.stdin == nil {
		return errors.New("the command was started without input")
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	_, err := io.Copy(e.stdin, data)
	if end && e.tty {
		_, err = e.stdin.WriteString("\x04")
	} else if end {
		e.stdin.Close()
	}
	// As in a pipeline, a command need not read all that it is sent.
	if errors.Is(err, os.ErrClosed) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EIO) {
		return nil
	}
	return err
}

func (e *execution) resize(rows, cols uint16) error {
	if !e.tty {
		return errors.New("the command has no terminal")
	}
	if _, ended := e.output.state(); ended {
		return nil
	}
	return setSize(e.stdin, rows, cols)
}
