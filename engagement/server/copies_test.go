package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/depot"
	"engage/engagement/internal/wire"
)

const sameMachine = "qemu on a test CPU"

// A maker is a worker with a running VM of the engagement e, of which it makes snapshots.
type maker struct {
	*puppet
	vm string
}

func newMaker(t *testing.T, c SnapshotStore) maker {
	s := openStage(t, Config{SnapshotStore: c})
	s.begin("e", "")
	m := maker{puppet: s.compatible("one", sameMachine)}
	answerWith(m.puppet, wire.TakeSnapshot, func() wire.SnapshotMade { return wire.SnapshotMade{Bytes: 1} })
	m.vm = must(s.CreateVMs(t.Context(), owner, "e", engagement.VMRequest{}))[0].ID
	m.win()
	m.report(m.vm, wire.Batch{Number: 1, VMStarted: &wire.VMStarted{Expires: time.Now().Add(time.Hour)}})
	return m
}

func (s stage) compatible(name, compatibility string) *puppet {
	p := s.puppet(name, 10)
	p.offer.Compatibility = compatibility
	p.say(wire.Beat{})
	return p
}

func (m maker) snapshot() string {
	return must(m.Snapshot(m.t.Context(), owner, m.vm, engagement.SnapshotRequest{})).ID
}

func (m maker) info(id string) engagement.Snapshot {
	return must(m.SnapshotInfo(m.t.Context(), owner, id))
}

func (m maker) toldToStore(ids ...string) []string {
	return m.say(wire.Beat{VMs: []wire.Holding{{VM: m.vm}}, Snapshots: ids}).StoreSnapshots
}

func (p *puppet) beginCopy(id string) (wire.Copy, error) {
	return bus.Ask(p.t.Context(), p.conn, wire.BeginCopy, wire.CopyOffer{Snapshot: id, Compatibility: sameMachine, Image: "sha256:1", Template: "t-1"})
}

func (p *puppet) put(parcel string, part int, data []byte, last bool) error {
	return failure(bus.Ask(p.t.Context(), p.conn, wire.PutPart, wire.ParcelPart{Parcel: parcel, Part: part, Data: data, Last: last}))
}

// contents is what the tests put in a part: a kilobyte that no other part has.
func contents(p wire.Parcel, part int) []byte {
	return bytes.Repeat([]byte(p.ID+" part "+strconv.Itoa(part)), 40)[:1000]
}

// store sends two parts of each parcel that is lacking, and returns those parcels.
func (m maker) store(id string) []wire.Parcel {
	m.t.Helper()
	lacking := must(m.beginCopy(id)).Parcels
	for _, p := range lacking {
		m.ok(errors.Join(m.put(p.ID, 0, contents(p, 0), false), m.put(p.ID, 1, contents(p, 1), true)))
	}
	return lacking
}

func (s stage) tryFork(id string) error {
	return failure(s.CreateVMs(s.t.Context(), owner, "e", engagement.VMRequest{Machine: engagement.Machine{Snapshot: id}}))
}

// fork has the worker win a fork, and returns that VM.
func (p *puppet) fork(id string) string {
	p.t.Helper()
	p.ok(p.tryFork(id))
	job, _ := p.win()
	return job.VM
}

func (p *puppet) get(vm, parcel string, part int) ([]byte, error) {
	return bus.Ask(p.t.Context(), p.conn, wire.GetPart, wire.ParcelRef{VM: vm, Parcel: parcel, Part: part})
}

func (s stage) refusedWith(what string, err error, code engagement.Code, words ...string) {
	s.t.Helper()
	if engagement.CodeOf(err) != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		s.t.Errorf("%s: got %v (%s), want %s with %q", what, err, engagement.CodeOf(err), code, words)
	}
}

func (s stage) awaitRemoval(parcel string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); slices.Contains(must(s.depot.Store.List(s.t.Context())), parcel); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s is still in the store", parcel)
		}
	}
}

func TestCopiesInJetStream(t *testing.T) { testCopies(t, depot.S3{}) }

func TestCopiesInS3(t *testing.T) { testCopies(t, startS3(t)) }

func testCopies(t *testing.T, s3 depot.S3) {
	t.Run("a copy reaches only a worker that forks it", func(t *testing.T) { testCopyTravels(newMaker(t, SnapshotStore{S3: s3})) })
	t.Run("the store is not trusted", func(t *testing.T) { testStoreFails(newMaker(t, SnapshotStore{S3: s3})) })
	t.Run("a full store says so, and what ends leaves it", func(t *testing.T) { testStoreFills(newMaker(t, SnapshotStore{S3: s3, Limit: 8 << 10})) })
}

func testCopyTravels(m maker) {
	t, ctx := m.t, m.t.Context()
	first, second := m.snapshot(), m.snapshot()
	other := m.compatible("other", "qemu on another CPU")
	if told := m.toldToStore(first, second); !slices.Equal(told, []string{first, second}) || len(other.say(wire.Beat{Snapshots: told}).StoreSnapshots) > 0 {
		t.Fatalf("the maker alone must be told to store both, and was told %v", told)
	}
	m.refusedWith("a copy by a worker that does not hold the snapshot", failure(other.beginCopy(first)), engagement.CodeNotFound)
	open := must(m.beginCopy(first)).Parcels[0].ID
	m.refusedWith("a part of another's parcel", other.put(open, 0, nil, true), engagement.CodeNotFound)
	m.refusedWith("a part out of turn", m.put(open, 1, nil, true), engagement.CodeInvalid)
	m.ok(errors.Join(m.put(open, 0, []byte("once"), false), m.put(open, 0, []byte("once"), false)))

	m.ok(m.DrainWorker(ctx, owner, "one", true))
	m.refusedWith("a fork before there is a copy", m.tryFork(first), engagement.CodeNoWorker, "one is draining", "not in the store")
	parcels := m.store(first) // anew, as after a restart
	m.awaitRemoval(open)
	m.refusedWith("a part after the last", m.put(parcels[2].ID, 2, nil, true), engagement.CodeInvalid)
	m.report(m.vm, wire.Batch{Number: 2, Traffic: &wire.Traffic{Counters: &engagement.Counters{}, Final: true}}, wire.Batch{Number: 3, VMEnded: &wire.VMEnded{}})
	if w := must(m.Workers(ctx, owner))[0]; w.Drained || w.VMs != 0 || w.Unstored != 1 {
		t.Errorf("with one snapshot yet to store, the worker is %+v", w)
	}
	own := m.store(second)
	if len(parcels) != 3 || len(own) != 1 || own[0].Kind != wire.SnapshotParcel {
		t.Fatalf("the image and the template must be sent once, but the first copy took %v and the second %v", parcels, own)
	}
	if w, s := must(m.Workers(ctx, owner))[0], m.info(first); !w.Drained || !s.Stored || s.StoredBytes < 2000 || s.StoredBytes > 2100 {
		t.Errorf("with both stored, the worker is %+v and a snapshot %+v", w, s)
	}
	if stored := must(m.depot.Store.Get(ctx, own[0].ID, 0)); bytes.Contains(stored, []byte(" part ")) {
		t.Errorf("the store holds %q", stored)
	}

	other.say(wire.Beat{})
	m.refusedWith("a fork with no worker of its kind", m.tryFork(first), engagement.CodeNoWorker, "other runs qemu on another CPU, and the snapshot needs "+sameMachine)
	taker := m.compatible("taker", sameMachine)
	vm := taker.fork(first)
	for i, p := range must(bus.Ask(ctx, taker.conn, wire.FindCopy, vm)).Parcels {
		if got := must(taker.get(vm, p.ID, 1)); p.ID != parcels[i].ID || p.Parts != 2 || !bytes.Equal(got, contents(p, 1)) {
			t.Errorf("%+v ends with %q", p, got)
		}
	}
	m.refusedWith("the list for another's fork", failure(bus.Ask(ctx, other.conn, wire.FindCopy, vm)), engagement.CodeForbidden)
	m.refusedWith("a part for another's fork", failure(other.get(vm, parcels[2].ID, 0)), engagement.CodeForbidden)
	m.refusedWith("a part of another snapshot", failure(taker.get(vm, own[0].ID, 0)), engagement.CodeForbidden)
	taker.report(vm, wire.Batch{Number: 1, VMStarted: &wire.VMStarted{Expires: time.Now().Add(time.Hour)}})
	m.refusedWith("a part once the fork runs", failure(taker.get(vm, parcels[2].ID, 0)), engagement.CodeForbidden)

	m.ok(m.DrainWorker(ctx, owner, "taker", true))
	m.ok(m.RemoveWorker(ctx, owner, "taker"))
	if unreached := must(m.db.Holders(ctx, must(m.db.EngagementNamed(ctx, "e")).ID, time.Time{})); !slices.Contains(unreached, "taker") {
		t.Errorf("a purge would not name the worker that fetched a snapshot, only %v", unreached)
	}
}

func testStoreFails(m maker) {
	t, ctx, store := m.t, m.t.Context(), m.depot.Store
	id := m.snapshot()
	own := m.store(id)[2]
	m.ok(m.DrainWorker(ctx, owner, "one", true))
	taker := m.compatible("taker", sameMachine)
	vm := taker.fork(id)
	for what, change := range map[string]func(part []byte) []byte{
		"a changed bit": func(part []byte) []byte { part[100] ^= 1; return part },
		"another part":  func([]byte) []byte { return must(store.Get(ctx, own.ID, 0)) },
	} {
		m.ok(store.Put(ctx, own.ID, 1, change(must(store.Get(ctx, own.ID, 1)))))
		m.refusedWith(what, failure(taker.get(vm, own.ID, 1)), engagement.CodeConflict, "damaged")
		if m.info(id).Stored || len(m.toldToStore(id)) != 1 {
			t.Fatalf("after %s the copy still counts", what)
		}
		damaged := own.ID
		own = m.store(id)[0]
		m.ok(m.depot.Audit(ctx))
		m.awaitRemoval(damaged)
	}

	// A store that is away for a while costs no key.
	parts := [][]byte{must(store.Get(ctx, own.ID, 0)), must(store.Get(ctx, own.ID, 1))}
	m.ok(errors.Join(store.Remove(ctx, own.ID), m.depot.Audit(ctx)))
	if _, err := store.Get(ctx, own.ID, 1); !errors.Is(err, fs.ErrNotExist) || m.info(id).Stored {
		t.Errorf("a copy that the store has lost still counts, or is there: %v", err)
	}
	m.ok(errors.Join(store.Put(ctx, own.ID, 0, parts[0]), store.Put(ctx, own.ID, 1, parts[1])))
	m.ok(errors.Join(store.Put(ctx, "parcel-unknown", 0, []byte("from after the backup")), m.depot.Audit(ctx)))
	if got := must(taker.get(vm, own.ID, 1)); !bytes.Equal(got, contents(own, 1)) {
		t.Errorf("the copy that came back ends with %q", got)
	}
	m.awaitRemoval("parcel-unknown")
}

func testStoreFills(m maker) {
	t, ctx := m.t, m.t.Context()
	first, second := m.snapshot(), m.snapshot()
	parcels := m.store(first)
	p := must(m.beginCopy(second)).Parcels[0]
	m.ok(m.put(p.ID, 0, contents(p, 0), false))
	err := m.put(p.ID, 1, contents(p, 1), true)
	m.refusedWith("a part past the limit", err, engagement.CodeBudget, "store is full", "8.0 KiB")
	must(bus.Ask(ctx, m.conn, wire.FailCopy, wire.CopyFailure{Snapshot: second, Problem: err.Error() + "\x00"}))
	if s := m.info(second); s.Stored || !strings.Contains(s.StoreProblem, "store is full") || !m.info(first).Stored {
		t.Errorf("the snapshot that did not fit is %+v", s)
	}

	keyGone := func(after string, p wire.Parcel) {
		t.Helper()
		if row, err := m.db.Parcels().Get(ctx, p.ID); err == nil {
			t.Errorf("after %s there is still %+v", after, row)
		}
		m.awaitRemoval(p.ID)
	}
	m.ok(m.DestroySnapshot(ctx, owner, first))
	keyGone("its snapshot's removal", parcels[2])
	own := m.store(second)
	if s := m.info(second); !s.Stored || s.StoreProblem != "" || len(own) != 1 {
		t.Errorf("with room again, the snapshot is %+v, and took %v", s, own)
	}
	m.report(m.vm, wire.Batch{Number: 2, Traffic: &wire.Traffic{Counters: &engagement.Counters{}, Final: true}}, wire.Batch{Number: 3, VMEnded: &wire.VMEnded{}})
	must(m.Purge(ctx, owner, "e", ""))
	keyGone("a purge", own[0])

	// The image and the template stay for the next snapshot, until their room is needed.
	m.ok(m.depot.Audit(ctx))
	if left := must(m.depot.Store.List(ctx)); len(left) != 2 {
		t.Errorf("the store holds %v", left)
	}
	m.ok(m.db.Parcels().EndUnneeded(ctx, 0))
	keyGone("the need for room", parcels[0])
	keyGone("the need for room", parcels[1])
}

func TestOneMachineKeepsNoCopyForNothing(t *testing.T) {
	m := newMaker(t, SnapshotStore{OneMachine: true})
	id := m.snapshot()
	told := func() bool { return len(m.toldToStore(id)) > 0 }
	alone := told()
	m.ok(m.DrainWorker(t.Context(), owner, "one", true))
	draining := told()
	m.ok(m.DrainWorker(t.Context(), owner, "one", false))
	m.puppet.puppet("two", 1)
	if joined := told(); alone || !draining || !joined {
		t.Errorf("told to store: alone %v, draining %v, beside another %v", alone, draining, joined)
	}
}

func TestABadSnapshotStoreIsRefused(t *testing.T) {
	for _, s3 := range []depot.S3{
		{URL: "s3://bucket/folder", AccessKey: "a", SecretKey: "b"},
		{URL: "https://s3.example.com/", AccessKey: "a", SecretKey: "b"},
		{URL: "https://a:hidden@s3.example.com/bucket", AccessKey: "a", SecretKey: "b"},
		{URL: "https://s3.example.com/bucket"},
	} {
		if _, err := depot.New(nil, nil, nil, [32]byte{}, SnapshotStore{S3: s3}); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: %v", s3.URL, err)
		}
	}
}

// startS3 starts SeaweedFS on loopback, with a bucket that only one key opens.
func startS3(t *testing.T) depot.S3 {
	weed := os.Getenv("ENGAGE_TEST_WEED")
	if weed == "" {
		t.Skip("this needs SeaweedFS; `make test-s3` installs it, and runs this")
	}
	ports := map[string]string{}
	args := []string{"server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + t.TempDir(), "-master.volumeSizeLimitMB=64", "-master.telemetry=false", "-s3.port.iceberg=0"}
	var held []net.Listener
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{part + ".port", part + ".port.grpc"} {
			l := must(net.Listen("tcp", "127.0.0.1:0"))
			ports[flag] = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
			args, held = append(args, "-"+flag+"="+ports[flag]), append(held, l)
		}
	}
	for _, l := range held {
		l.Close()
	}
	s3 := depot.S3{URL: "http://127.0.0.1:" + ports["s3.port"] + "/copies/of/a/team", AccessKey: "engage", SecretKey: rand.Text()}
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	server := exec.Command(weed, args...)
	server.Env = []string{"AWS_ACCESS_KEY_ID=" + s3.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3.SecretKey}
	server.Stdout, server.Stderr, server.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait() // reports the kill
		for _, port := range ports {
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-" + port + ".sock")
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
	})
	client := must(minio.New("127.0.0.1:"+ports["s3.port"], &minio.Options{Creds: credentials.NewStaticV4(s3.AccessKey, s3.SecretKey, ""), MaxRetries: 1}))
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err := client.MakeBucket(t.Context(), "copies", minio.MakeBucketOptions{}); err == nil {
			return s3
		} else if time.Now().After(deadline) {
			t.Fatalf("%v; SeaweedFS said:\n%s", err, must(os.ReadFile(log.Name())))
		}
	}
}
