//go:build linux

package vmtest

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"engage/test/lab"
	"engage/vm"
	"engage/vm/internal/wire"
)

// listen returns a function that yields the frames that the guest has sent since the
// last call, but for ARP's answers and those of the agent.
func (r *rig) listen(ns *lab.Namespace) func() [][]byte {
	r.Helper()
	const everything = unix.ETH_P_ALL << 8 // in network byte order
	var socket int
	r.ok(ns.Do(func() error {
		tap, err := net.InterfaceByName(wire.Tap)
		if err == nil {
			socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		}
		if err != nil {
			return err
		}
		return unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: tap.Index})
	}))
	r.Cleanup(func() { unix.Close(socket) })
	r.ok(unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20))
	return func() (frames [][]byte) {
		for buf := make([]byte, 1<<17); ; {
			n, from, err := unix.Recvfrom(socket, buf, 0)
			if err != nil {
				return frames
			}
			field := func(at int) uint16 { return binary.BigEndian.Uint16(buf[at:]) }
			switch {
			case from.(*unix.SockaddrLinklayer).Pkttype == unix.PACKET_OUTGOING:
			case field(12) == unix.ETH_P_ARP && field(20) == 2:
			case field(12) == unix.ETH_P_IP && buf[23] == unix.IPPROTO_TCP && field(34) == 1024 && net.IP(buf[30:34]).String() == wire.Host4:
			default:
				frames = append(frames, append([]byte(nil), buf[:n]...))
			}
		}
	}
}

// checkClock allows for the time that the command itself takes.
func (g guest) checkClock() {
	g.r.Helper()
	before := time.Now()
	nanoseconds, err := strconv.ParseInt(g.sh("date +%s%N"), 10, 64)
	g.r.ok(err)
	if now := time.Unix(0, nanoseconds); now.Before(before.Add(-2*time.Second)) || now.After(time.Now().Add(time.Second)) {
		g.r.Errorf("the guest's clock says %v at %v", now, before)
	}
}

func testGuest(r *rig) {
	ns := r.network()
	sent := r.listen(ns)
	g, err := r.restore(ns, vm.Spec{ID: "first", From: r.template})
	r.ok(err)
	info := g.Info()
	r.equal("info", []any{info.ID, info.Image, info.Size, info.Backend},
		[]any{"first", r.config.Image.Digest, small, r.host.Backend()})
	g.checkClock()
	r.equal("file systems", g.sh("stat -f -c %T / /proc /sys /dev/pts /run /run/secrets /tmp /engage/out | xargs"),
		"overlayfs proc sysfs devpts tmpfs tmpfs overlayfs overlayfs")
	r.equal("names", g.sh("cat /etc/resolv.conf; grep -c localhost /etc/hosts; uname -n"), "nameserver 240.0.0.1\n2\nengage")
	r.equal("what the template's warm-up has left", g.sh("ls -A /engage"), "out")
	if r.config.Backend == "qemu-emulated" {
		r.equal("the kernel's use of cmpxchg16b, which QEMU 7 gets wrong", g.sh("grep -cw cx16 /proc/cpuinfo || :"), "0")
		r.equal("what programs may use", g.sh("ld.so --help | grep -c 'x86-64-v2 (supported'"), "1")
		r.equal("a tick that stops when idle", g.sh("grep -c 'event_handler: *hrtimer_interrupt' /proc/timer_list"), "1")
	}
	g.sh("sleep 2")
	r.equal("frames that no command asked for", fmt.Sprintf("%x", sent()), "[]")

	r.serve(ns, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		host, _, _ := net.SplitHostPort(req.RemoteAddr)
		fmt.Fprintln(w, host, n)
	}))
	ns.Run(r, "ip", "addr", "add", "2001:db8::7", "dev", "lo")
	r.equal("both default routes", g.sh("head -c 300000 /dev/zero >f; curl -sS --data-binary @f "+target+" '[2001:db8::7]'"),
		wire.Guest4+" 300000\n"+wire.Guest6+" 300000")
	frames := sent()
	for _, frame := range frames {
		if len(frame) > 1514 {
			r.Fatalf("a frame of %d bytes: an offload is on", len(frame))
		}
	}
	if len(frames) < 400 {
		r.Errorf("600 kB went out in %d frames", len(frames))
	}

	r.equal("a command that takes the link down", g.sh("ip addr flush dev eth0; ip link set eth0 down; echo heard"), "heard")

	_, err = r.restore(r.network(), vm.Spec{ID: "first", From: r.template})
	r.refused("an ID that is taken", err, fs.ErrExist)
	if _, err = r.restore(lab.NewNamespace(r), vm.Spec{From: r.template}); err == nil || !strings.Contains(err.Error(), wire.Tap) {
		r.Errorf("a namespace without the tap: %v", err)
	}
	r.equal("the first VM, after both", g.sh("echo well"), "well")
	r.ok(g.Destroy(r.ctx))
	r.ok(g.Destroy(r.ctx))
	r.equal("reason", g.End().Reason, vm.Destroyed)
	_, err = g.Start(r.ctx, "late", shell("true"))
	r.refused("a command in a destroyed VM", err, vm.ErrEnded)
	r.nothingLeft()
}

func testConfinement(r *rig) {
	uids := map[string]bool{"0": true}
	for _, g := range []guest{r.fresh(), r.fresh()} {
		_, vmm := g.pids()
		uid, _, _ := strings.Cut(status(vmm, "Uid"), " ")
		if uids[uid] {
			r.Errorf("a VMM runs as %s, like root or another VMM", uid)
		}
		uids[uid] = true
		all := strings.TrimSpace(strings.Repeat(uid+" ", 4))
		for field, want := range map[string]string{"Uid": all, "Gid": all, "CapEff": "0000000000000000", "NoNewPrivs": "1", "Seccomp": "2"} {
			r.equal(field, status(vmm, field), want)
		}
		same := func(a, b string) bool {
			x, _ := os.Stat(a)
			y, _ := os.Stat(b)
			return os.SameFile(x, y)
		}
		r.equal("in the VM's network namespace", same(fmt.Sprintf("/proc/%d/ns/net", vmm), g.net.Path()), true)
		r.equal("in the host's PID namespace", same(fmt.Sprintf("/proc/%d/ns/pid", vmm), "/proc/self/ns/pid"), false)
		r.equal("in a cgroup of its own", strings.Contains(read("/proc/%d/cgroup", vmm), "/engage-"), true)

		for _, path := range []string{"/etc/passwd", "/tmp", "/run", "/var", "/dev/shm"} {
			r.equal("sees the host's "+path, same(fmt.Sprintf("/proc/%d/root%s", vmm, path), path), false)
		}

		// A VMM that could write to a template could change every later VM.
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", vmm))
		for _, path := range descriptors {
			name, _ := os.Readlink(path)
			info, err := os.Lstat(path)
			if err == nil && info.Mode()&0o200 != 0 && strings.HasPrefix(name, r.config.Cache) {
				r.Errorf("the VMM can write to %s", name)
			}
		}
	}
	if len(r.cgroups()) == 0 {
		r.Error("the suite does not find the VMs' cgroups, so it would miss any that are left")
	}
}

func testDial(r *rig) {
	g := r.fresh()
	g.net.DNS(r, wire.Host4+":53", "app.example.com. 60 A "+target)
	g.net.Serve(r, target+":7", func(c net.Conn) {
		fmt.Fprint(c, c.RemoteAddr().(*net.TCPAddr).IP, " ")
		n, _ := io.Copy(io.Discard, c)
		fmt.Fprint(c, n)
	})
	ctx, cancel := context.WithCancel(r.ctx)
	conn, err := g.Dial(ctx, "app.example.com:7")
	cancel() // which bounds only the dial
	r.ok(err)
	defer conn.Close()
	_, err = conn.Write(make([]byte, 200_000))
	r.ok(err)
	r.ok(conn.(interface{ CloseWrite() error }).CloseWrite())
	answer, err := io.ReadAll(conn)
	r.ok(err)
	r.equal("what the target saw", string(answer), wire.Guest4+" 200000")

	if _, err := g.Dial(r.ctx, target+":8"); err == nil || !strings.Contains(err.Error(), "refused") {
		r.Errorf("a closed port: %v", err)
	}
}

func testPause(r *rig) {
	g := r.fresh()
	seen := g.net.Capture(r)
	e := g.start(shell("echo going; until [ -e stop ]; do echo >/dev/udp/" + target + "/9; sleep 0.1; done; echo stopped"))
	r.until(e, "going")
	attached := make(chan error)
	go func() {
		_, err := e.Attach(r.ctx, vm.Offsets{}, nil, nil)
		attached <- err
	}()
	r.ok(g.Pause(r.ctx))
	r.ok(g.Pause(r.ctx))
	time.Sleep(300 * time.Millisecond)
	seen.Take(r)
	time.Sleep(3 * time.Second)
	r.equal("packets from a paused guest", seen.Take(r), "[]")
	_, err := g.Start(r.ctx, "early", shell("true"))
	r.refused("a command in a paused VM", err, vm.ErrPaused)
	_, err = g.Snapshot(r.ctx, vm.SnapshotSpec{ID: "early", Continue: true})
	r.refused("a snapshot of a paused VM", err, vm.ErrPaused)

	r.ok(g.Resume(r.ctx))
	r.ok(g.Resume(r.ctx))
	g.checkClock()
	g.sh("touch stop")
	r.ok(<-attached)
	r.equal("output", r.wait(e).Stdout, "going\nstopped\n")

	// A caller that gives up leaves no guest frozen while its record says that it runs.
	r.ok(g.Pause(r.ctx))
	gaveUp, cancel := context.WithCancel(r.ctx)
	cancel()
	r.eventually("a Resume gets under way", func() bool {
		_ = g.Resume(gaveUp) // whether it fails before or after that is chance
		return !g.Info().Paused
	})
	g.sh("true")

	// A guest that has gone silent holds up neither a pause nor its own end.
	silenced := g.start(shell("sleep 0.5; ip link set eth0 down; sleep 1000"))
	r.eventually("the guest is silent", func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		return silenced.Signal(ctx, 0) != nil
	})
	started := make(chan error)
	go func() {
		_, err := g.Start(r.ctx, "unheard", shell("true"))
		started <- err
	}()
	time.Sleep(100 * time.Millisecond)
	r.ok(g.Pause(r.ctx))
	r.refused("a command that a pause overtakes", <-started, vm.ErrPaused)
	r.ok(g.Destroy(r.ctx))
}
