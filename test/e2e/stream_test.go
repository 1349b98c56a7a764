package e2e_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/test/lab"
	"engage/test/rig"
)

const (
	streamPort = "5001"
	tick       = 20 * time.Millisecond
)

// streamer keeps one TCP connection to each host busy. A TCP sender soon backs
// off and falls silent by itself, so a datagram goes with every write.
const streamer = `
import socket, sys, time
socks = []
for host in sys.argv[3:]:
    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
        s = socket.socket(socket.AF_INET, kind)
        s.connect((host, int(sys.argv[1])))
        s.setblocking(False)
        socks.append(s)
print("streaming", flush=True)
while True:
    for s in socks:
        try:
            s.send(b"x")
        except OSError:
            pass
    time.sleep(float(sys.argv[2][:-2]) / 1000)
`

// A target is an address that takes streams, and the capture that watches it.
type target struct {
	address string
	capture *lab.Capture
}

func newTarget(t *testing.T, host *lab.Host, capture *lab.Capture, address string) target {
	host.Sink(t, address+":"+streamPort)
	host.ListenUDP(t, address+":"+streamPort)
	return target{address, capture}
}

// stream starts a run that sends to the targets until it is ended.
func (b bench) stream(t *testing.T, name string, targets ...target) *rig.Process {
	t.Helper()
	return b.streamBy(t, []string{"run", name}, targets...)
}

// streamBy is stream for any command that takes a command line.
func (b bench) streamBy(t *testing.T, command []string, targets ...target) *rig.Process {
	t.Helper()
	args := slices.Concat(command, []string{"--", "python3", "-c", streamer, streamPort, tick.String()})
	for _, to := range targets {
		args = append(args, to.address)
	}
	p := b.Start(t, b.Command(args...))
	p.Await(t, "streaming")
	for _, to := range targets {
		to.awaitTraffic(t)
	}
	return p
}

// since returns what has arrived after a moment.
func (to target) since(t *testing.T, moment time.Time) []lab.Packet {
	t.Helper()
	return slices.DeleteFunc(rig.To(to.address, to.capture.Packets(t)), func(p lab.Packet) bool { return !p.Time.After(moment) })
}

func (to target) awaitTraffic(t *testing.T) {
	t.Helper()
	now := time.Now()
	rig.Eventually(t, "traffic at "+to.address, func() bool {
		return slices.ContainsFunc(to.since(t, now), func(p lab.Packet) bool { return p.Protocol == unix.IPPROTO_UDP })
	})
}

// cutOffBy checks that act ends a live stream within limit of being begun, and
// returns when act did.
func (to target) cutOffBy(t *testing.T, limit time.Duration, act func()) (returned time.Time) {
	t.Helper()
	to.awaitTraffic(t)
	began := time.Now()
	act()
	returned = time.Now()
	to.checkEnded(t, began, limit)
	return returned
}

// checkEnded watches for a second past the limit: fifty ticks of the stream.
func (to target) checkEnded(t *testing.T, from time.Time, limit time.Duration) {
	t.Helper()
	time.Sleep(time.Until(from.Add(limit + time.Second)))
	var took time.Duration
	if late := to.since(t, from); len(late) > 0 {
		took = late[len(late)-1].Time.Sub(from).Round(time.Millisecond)
	}
	t.Logf("the last packet reached %s after %s", to.address, took)
	if took > limit {
		t.Errorf("the limit is %s", limit)
	}
}

// cutOffByCommand also checks that the command did not return too soon.
func (b bench) cutOffByCommand(t *testing.T, to target, args ...string) {
	t.Helper()
	returned := to.cutOffBy(t, time.Second, func() { b.Must(t, args...) })
	if late := to.since(t, returned); len(late) > 0 {
		t.Errorf("%d packets arrived after `engage %s` had returned", len(late), args[0])
	}
}
