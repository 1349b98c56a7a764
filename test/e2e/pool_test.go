package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"engage/test/rig"
)

// spares returns the names of the networks that were made for the pool, claimed or not.
func (b bench) spares() (names []string) {
	paths, _ := filepath.Glob(filepath.Join(b.Home, "worker/net/networks/spare-*")) // the pattern is well formed
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

// newSpare waits until the pool holds a VM other than the given ones, and returns its name.
func (b bench) newSpare(t *testing.T, old ...string) string {
	t.Helper()
	var names []string
	rig.Eventually(t, "a new VM in the pool", func() bool {
		names = slices.DeleteFunc(b.spares(), func(name string) bool { return slices.Contains(old, name) })
		return len(names) == 1 && b.Worker(t).Pooled == 1
	})
	return names[0]
}

// keeps reports whether a process runs the VM of this name.
func (b bench) keeps(name string) bool {
	return slices.ContainsFunc(b.Processes(), func(pid int) bool {
		line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline") // empty if it has ended
		return strings.Contains(string(line), name)
	})
}

func TestPool(t *testing.T) {
	b := onNamespaceUplink(t)
	b.Open(t, "pool", b.via()+"targets: ["+rig.Web+"]")
	first := b.newSpare(t)

	t.Run("a pooled VM has no way out", func(t *testing.T) {
		ns := filepath.Join(b.Home, "worker/net/networks", first, "ns")
		links := b.machine.Run(t, "nsenter", "--net="+ns, "ls", "/proc/sys/net/ipv4/conf")
		if want := []string{"all", "default", "lo", "tap0"}; !slices.Equal(strings.Fields(links), want) {
			t.Errorf("its namespace has the links %q", links)
		}
	})

	// The second VM is of another size, and so is what a run gets without a pool.
	const look = "find /engage /tmp /root /run/secrets -printf '%p %m\n' | sort; cat /engage/targets.txt; touch /tmp/used; "
	t.Run("it is as a fresh VM, is on record, and is used once", func(t *testing.T) {
		pooled := b.sh(t, "pool", look+"curl -sS -o /dev/null http://"+rig.Web+"/; curl -s -m 0.5 http://"+rig.Decoy+"/; true")
		expect(t, pooled, 0, rig.Web)
		if slices.Contains(b.spares(), first) || b.keeps(first) {
			t.Fatalf("%s outlived the run", first)
		}
		b.checkProof(t, "pool")
		if sent, arrived := b.sent(t, "pool"), len(b.site.AtDMZ.Packets(t)); sent == 0 || sent != int64(arrived) {
			t.Errorf("%d packets are on record, and %d arrived", sent, arrived)
		}

		second := b.newSpare(t, first)
		fresh := b.Must(t, "run", "pool", "--disk", "1024", "--", "bash", "-c", look)
		if fresh != strings.TrimSpace(pooled.Stdout) {
			t.Errorf("a pooled VM holds\n%s\nand a fresh one\n%s", pooled.Stdout, fresh)
		}
		if now := b.newSpare(t); now != second {
			t.Errorf("a run of another size took %s", second)
		}
	})

	t.Run("only a claimed one outlives its worker", func(t *testing.T) {
		kill := func() {
			pid := b.Worker(t).PID
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			rig.Eventually(t, "the worker's end", func() bool { return !slices.Contains(b.Processes(), pid) })
		}
		claimed := b.newSpare(t)
		vm := b.Must(t, "vm", "create", "pool")
		b.Must(t, "vm", "exec", vm, "--", "touch", "/tmp/kept")
		waiting := b.newSpare(t, claimed)
		if !b.keeps(waiting) {
			t.Fatalf("no process runs %s", waiting)
		}
		kill()
		rig.Eventually(t, "the end of the pooled VM's time to live", func() bool { return !b.keeps(waiting) })

		b.Must(t, "resume", "pool") // which starts the worker again
		next := b.newSpare(t, claimed, waiting)
		kill()
		b.Must(t, "resume", "pool")
		if left := b.spares(); b.keeps(next) || slices.Contains(left, next) || slices.Contains(left, waiting) {
			t.Errorf("after a restart there are %v", left)
		}
		b.Must(t, "vm", "exec", vm, "--", "bash", "-c", "test -e /tmp/kept && curl -sS http://"+rig.Web+"/")
		b.Must(t, "vm", "rm", vm)
		b.checkProof(t, "pool")
		b.newSpare(t) // for the rig's `engage down` to remove
	})
}
