package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"engage/test/lab"
)

// Root returns the top folder of the checkout.
func Root(t lab.T) string {
	t.Helper()
	dir, err := root()
	check(t, "find the checkout", err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("no go.mod at or above the working directory"), err)
})

// Programs returns the folder that holds engage and engage-guest: the one that
// ENGAGE_TEST_BIN names, or else bin, freshly built. It also builds the default
// toolkit, which nothing in a lab could do, having no route to Debian's archive.
func Programs(t lab.T) string {
	t.Helper()
	dir, err := programs()
	check(t, "build engage", err)
	return dir
}

var programs = sync.OnceValues(func() (dir string, err error) {
	if dir = os.Getenv("ENGAGE_TEST_BIN"); dir == "" {
		if dir, err = build(); err != nil {
			return "", err
		}
	}
	image := exec.Command(filepath.Join(dir, "engage"), "image", "build")
	image.Env = append(os.Environ(), "ENGAGE_CACHE="+Cache())
	return dir, run(image)
})

func build() (string, error) {
	top, err := root()
	if err != nil {
		return "", err
	}
	// The tests of several packages may get here at once.
	lock, err := os.Open(filepath.Join(top, "Makefile"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	// `go test` repeats a cached pass until something that the test opened has
	// changed, and it does not see what the compiler opens on the test's behalf.
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != top && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(top, "bin"), run(exec.Command("make", "-C", top, "build"))
}

// install copies the programs into dir, so that a later build cannot change them
// under a running stack. Only root can enter dir, as with a checkout in /root.
func install(t lab.T, dir string) string {
	t.Helper()
	from := Programs(t)
	check(t, "install engage", os.Mkdir(dir, 0o700))
	copyPrograms(t, from, dir)
	return filepath.Join(dir, "engage")
}

func copyPrograms(t lab.T, from, to string) {
	t.Helper()
	// Another process writes them: were it this one, a concurrent fork could
	// hold a file open for writing just as it is executed.
	check(t, "install engage", run(exec.Command("cp", "--remove-destination", filepath.Join(from, "engage"), filepath.Join(from, "engage-guest"), to)))
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// Replace installs the programs in dir over those of a stack that is down.
func (s *Stack) Replace(t lab.T, dir string) {
	t.Helper()
	copyPrograms(t, dir, filepath.Dir(s.program))
}
