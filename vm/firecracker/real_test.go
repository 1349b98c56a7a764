//go:build linux && firecracker

package firecracker_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"engage/images"
	"engage/test/lab"
	"engage/vm"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A guest is a VM, and its VMM as the host's kernel sees it.
type guest struct {
	*vm.Machine
	proc string
}

func restore(t *testing.T, host *vm.Host, dir, id string, from *vm.Snapshot) guest {
	namespace := must(link.Closed())
	defer namespace.Close()
	m := must(host.Restore(t.Context(), vm.Spec{ID: id, From: from, Namespace: link.Path(namespace), Tap: wire.Tap, TTL: time.Hour}))
	t.Cleanup(func() { must(0, m.Destroy(context.Background())) })
	jail := must(filepath.Glob(filepath.Join(dir, "machines", id, "vmm", "*", "vm", "root")))[0]
	for _, proc := range must(filepath.Glob("/proc/[0-9]*")) {
		if root, err := os.Stat(proc + "/root"); err == nil && os.SameFile(root, must(os.Stat(jail))) {
			return guest{m, proc}
		}
	}
	t.Fatalf("no process has %s as its root", jail)
	return guest{}
}

func (g guest) sh(t *testing.T, id, script string) string {
	t.Helper()
	var out bytes.Buffer
	e := must(g.Start(t.Context(), id, vm.Command{Argv: []string{"sh", "-ec", script}}))
	if exit := must(e.Attach(t.Context(), vm.Offsets{}, &out, &out)); exit.Code != 0 {
		t.Fatalf("%s: status %d: %s", script, exit.Code, &out)
	}
	return out.String()
}

// field returns the words after "name:" in a file of /proc.
func field(path, name string) []string {
	return strings.Fields(regexp.MustCompile(`(?m)^ *` + name + `:(.*)$`).FindStringSubmatch(string(must(os.ReadFile(path))))[1])
}

// TestJail looks from outside at two forks of a live VM on the real Firecracker.
// What guests can do is the conformance suite's matter.
func TestJail(t *testing.T) {
	lab.NeedRoot(t)
	dir, cache := lab.TempDir(t), cmp.Or(os.Getenv("ENGAGE_CACHE"), "/var/cache/engage")
	agent := filepath.Join(os.Getenv("ENGAGE_TEST_BIN"), "engage-guest")
	image := must(images.Builder{Cache: cache, Guest: agent, Mirror: os.Getenv("ENGAGE_MIRROR")}.Build(t.Context(), must(images.Find("", ""))))
	host := must(vm.Open(t.Context(), vm.Config{Dir: dir, Cache: cache, Guest: agent, Backend: "firecracker"}))
	t.Cleanup(func() { host.Close() })
	t.Log(host.Backend())

	parent := restore(t, host, dir, "parent", must(host.Template(t.Context(), image, vm.Size{MemoryMiB: 256})))
	parent.sh(t, "fill", "head -c 32M /dev/zero | tr '\\0' x >/dev/shm/filled")
	snapshot := must(parent.Snapshot(t.Context(), vm.SnapshotSpec{ID: "live"}))
	a, b := restore(t, host, dir, "a", snapshot), restore(t, host, dir, "b", snapshot)

	t.Run("user", func(t *testing.T) {
		for _, name := range []string{"Uid", "Gid"} {
			ids := slices.Compact(field(a.proc+"/status", name))
			if len(ids) != 1 || ids[0] == "0" || ids[0] == field(b.proc+"/status", name)[0] {
				t.Errorf("%s = %v, want one of its own", name, ids)
			}
		}
		for name, want := range map[string]string{"CapPrm": "0000000000000000", "NoNewPrivs": "1", "Groups": ""} {
			if got := strings.Join(field(a.proc+"/status", name), " "); got != want {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
	})
	t.Run("namespaces", func(t *testing.T) {
		for _, kind := range []string{"mnt", "pid", "net", "ipc", "uts"} {
			own := must(os.Readlink(a.proc + "/ns/" + kind))
			if own == must(os.Readlink(b.proc+"/ns/"+kind)) || own == must(os.Readlink("/proc/self/ns/"+kind)) {
				t.Errorf("it shares %s", own)
			}
		}
		if pids := field(a.proc+"/status", "NSpid"); pids[len(pids)-1] != "1" {
			t.Errorf("its PIDs are %v, so it can see its keeper", pids)
		}
	})
	t.Run("seccomp", func(t *testing.T) {
		var filtered []string
		for _, status := range must(filepath.Glob(a.proc + "/task/*/status")) {
			if field(status, "Seccomp")[0] == "2" {
				filtered = append(filtered, field(status, "Name")[0])
			}
		}
		if !slices.Contains(filtered, "fc_api") || !slices.Contains(filtered, "fc_vcpu") || field(a.proc+"/status", "Seccomp")[0] != "2" {
			t.Errorf("only the threads %q have a filter", filtered)
		}
	})
	t.Run("cgroup", func(t *testing.T) {
		groups := string(must(os.ReadFile(a.proc + "/cgroup")))
		if !regexp.MustCompile(`(?m)^(0:|\d+:pids):.*/engage-[0-9a-f]+/a\.vm$`).MatchString(groups) || groups == string(must(os.ReadFile(b.proc+"/cgroup"))) {
			t.Errorf("its cgroups are %q, want its own", groups)
		}
	})
	t.Run("mounts", func(t *testing.T) {
		var got []string
		for line := range strings.Lines(string(must(os.ReadFile(a.proc + "/mountinfo")))) {
			got = append(got, fmt.Sprintf("%s %.2s", strings.Fields(line)[4], strings.Fields(line)[5]))
		}
		slices.Sort(got)
		if want := []string{"/ rw", "/memory ro", "/outbox rw", "/root-disk ro", "/state ro"}; !slices.Equal(got, want) {
			t.Errorf("its mounts are %q, want %q", got, want)
		}
		if bytes.Contains(must(os.ReadFile("/proc/self/mountinfo")), []byte(dir)) {
			t.Error("the host sees a mount of a jail")
		}
	})
	t.Run("forks share memory", func(t *testing.T) {
		for _, g := range []guest{a, b} {
			if got := g.sh(t, "read", "wc -l </dev/shm/filled; stat -c %s /dev/shm/filled"); got != "0\n33554432\n" {
				t.Fatalf("a fork reads %q", got)
			}
		}
		kib := func(name string) int { return must(strconv.Atoi(field(a.proc+"/smaps_rollup", name)[0])) }
		if shared := kib("Shared_Clean") + kib("Shared_Dirty"); shared < 32<<10 {
			t.Errorf("after both read the same 32 MiB, they share %d KiB", shared)
		}
	})
	t.Run("frames pass the plain device", func(t *testing.T) {
		sent := func() int { return must(strconv.Atoi(field(a.proc+"/net/dev", "plain0")[1])) }
		before := sent()
		if out := a.sh(t, "send", "head -c 1460000 /dev/zero"); len(out) != 1460000 || sent()-before < 1000 {
			t.Errorf("%d bytes from the guest counted as %d packets, want 1,000 or more", len(out), sent()-before)
		}
	})
}
