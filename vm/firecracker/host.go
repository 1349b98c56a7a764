//go:build linux

package firecracker

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Notes says where this host departs from Firecracker's production host guide,
// and how to mend each. Jails are made below dir. None keeps a VM from running.
func (f *Firecracker) Notes(dir string) []string {
	notes := kernelNotes(os.DirFS("/"))
	if f.info.Version != testedVersion {
		notes = append(notes, fmt.Sprintf("this is Firecracker %s, and engage is tested with %s", f.info.Version, testedVersion))
	}
	for _, trusted := range []string{f.program, f.jailer, dir} {
		if weak := changeable(trusted); weak != "" {
			notes = append(notes, fmt.Sprintf("the jailer runs as root and trusts %s, but another user can change %s; give that to root alone", trusted, weak))
		}
	}
	return notes
}

func kernelNotes(root fs.FS) (notes []string) {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name) // a kernel without the file lacks the feature
		return strings.TrimSpace(string(data))
	}
	if read("sys/devices/system/cpu/smt/active") == "1" {
		notes = append(notes, "SMT is on, so a guest can share a core with another client's; boot with nosmt")
	}
	if read("sys/kernel/mm/ksm/run") == "1" {
		notes = append(notes, "same-page merging is on, which can reveal one guest's memory to another; write 0 to /sys/kernel/mm/ksm/run")
	}
	for _, swap := range strings.Split(read("proc/swaps"), "\n")[1:] {
		if device, _, _ := strings.Cut(swap, " "); !strings.HasPrefix(device, "/dev/zram") {
			notes = append(notes, "swap is on, so a guest's memory can stay behind on "+device+"; turn it off, or encrypt it")
		}
	}
	var open []string
	flaws, _ := fs.Glob(root, "sys/devices/system/cpu/vulnerabilities/*")
	for _, flaw := range flaws {
		// "Vulnerable" may also follow a partial mitigation. SMT has its own note.
		if strings.Contains(read(flaw), "Vulnerable") {
			open = append(open, path.Base(flaw))
		}
	}
	if len(open) > 0 {
		notes = append(notes, "the kernel reports the CPU as vulnerable to "+strings.Join(open, ", ")+"; update the microcode and the kernel, and leave mitigations on")
	}
	const defaultTimerPeriod = 200
	if period, err := strconv.Atoi(read("sys/module/kvm/parameters/min_timer_period_us")); err == nil && period < defaultTimerPeriod {
		notes = append(notes, fmt.Sprintf("a guest's timer may fire every %d µs, at the cost of a kernel thread outside its cgroup; raise kvm.min_timer_period_us to %d", period, defaultTimerPeriod))
	}
	return notes
}

// changeable returns the first of file and its folders that another user than
// root can change, or "".
func changeable(file string) string {
	for ; ; file = filepath.Dir(file) {
		if info, err := os.Stat(file); err == nil {
			owner, mode := info.Sys().(*syscall.Stat_t), info.Mode()
			writable := mode&0o002 != 0 || mode&0o020 != 0 && owner.Gid != 0
			if owner.Uid != 0 || writable && mode&fs.ModeSticky == 0 {
				return file
			}
		}
		if file == filepath.Dir(file) {
			return ""
		}
	}
}
