//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An account is whom a command runs as, or a file is opened as.
type account struct {
	name, home string
	// ids is nil for the agent's own account.
	ids *syscall.Credential
}

// findAccount reads USER[:GROUP] as Docker does, since images are made for that. Each
// is a name or a number. A user has the groups of /etc/group unless one is given, and
// a number that /etc/passwd lacks has group 0 and the home /.
func findAccount(spec string) (account, error) {
	if spec == "" {
		return account{name: "root", home: "/root"}, nil
	}
	name, group, _ := strings.Cut(spec, ":")
	u, err := user.Lookup(name)
	if _, isNumber := parseID(name); isNumber {
		if u, err = user.LookupId(name); err != nil {
			u, err = &user.User{Username: name, Uid: name, Gid: "0"}, nil
		}
	} else if name == "root" && err != nil { // an image need have no /etc/passwd
		u, err = &user.User{Username: name, Uid: "0", Gid: "0", HomeDir: "/root"}, nil
	}
	if err != nil {
		return account{}, fmt.Errorf("there is no user %s", name)
	}
	groups := []string{u.Gid}
	if _, isNumber := parseID(group); isNumber {
		groups[0] = group
	} else if group == "" {
		others, _ := u.GroupIds() // without /etc/group there are none
		groups = append(groups, others...)
	} else if g, err := user.LookupGroup(group); err == nil {
		groups[0] = g.Gid
	} else {
		return account{}, fmt.Errorf("there is no group %s", group)
	}

	var ids []uint32
	for _, text := range append([]string{u.Uid}, groups...) {
		id, ok := parseID(text)
		if !ok {
			return account{}, fmt.Errorf("the user %s has the ID %q, which is out of range", name, text)
		}
		ids = append(ids, id)
	}
	return account{u.Username, cmp.Or(u.HomeDir, "/"), &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: slices.Compact(ids[1:])}}, nil
}

// parseID refuses the highest number, which to the kernel means "stay as you are".
func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil && id != math.MaxUint32
}

// own gives the account a command's pipes or terminal, so that it can open /dev/stdout.
func (a account) own(files []*os.File) (err error) {
	for _, f := range files {
		if a.ids != nil && f.Name() != os.DevNull {
			err = errors.Join(err, f.Chown(int(a.ids.Uid), -1))
		}
	}
	return err
}

// do runs f with the account's rights, on a thread that ends with it. The calls
// are raw ones, since package syscall would change every thread of the agent.
func (a account) do(f func() error) error {
	if a.ids == nil {
		return f()
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- a.become(f)
	}()
	return <-done
}

func (a account) become(f func() error) error {
	var groups []int
	for _, id := range a.ids.Groups {
		groups = append(groups, int(id))
	}
	if err := unix.Setgroups(groups); err != nil {
		return fmt.Errorf("taking the groups of %s: %w", a.name, err)
	}
	const same = ^uintptr(0)
	for _, call := range [][2]uintptr{{unix.SYS_SETRESGID, uintptr(a.ids.Gid)}, {unix.SYS_SETRESUID, uintptr(a.ids.Uid)}} {
		if _, _, errno := unix.RawSyscall(call[0], same, call[1], same); errno != 0 {
			return fmt.Errorf("becoming %s: %w", a.name, errno)
		}
	}
	return f()
}
