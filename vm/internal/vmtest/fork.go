//go:build linux

package vmtest

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"engage/vm"
)

// login signs in, and leaves the cookie in a file and in a process. Asked for a page,
// that process fetches it, and adds how many it has fetched and some random bytes.
const login = `
curl -sS -d password=secret ` + target + `/login >cookie
mkfifo /run/ask /run/answer
(cookie=$(<cookie); while read page </run/ask; do
	echo "$(curl -sS -b "$cookie" ` + target + `/$page) $((++asked)) $SRANDOM$SRANDOM$SRANDOM" >/run/answer
done) &`

func webApp() http.Handler {
	session := rand.Text()
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.PostFormValue("password") == "secret" {
			fmt.Fprint(w, "session=", session)
		} else if c, err := req.Cookie("session"); err == nil && c.Value == session {
			fmt.Fprint(w, "welcome", req.URL.Path)
		} else {
			http.Error(w, "stranger", http.StatusForbidden)
		}
	})
}

func testTree(r *rig) {
	app, drawn := webApp(), map[string]bool{}
	fork := func(from *vm.Snapshot) guest {
		g := r.fork(from)
		r.serve(g.net, app)
		return g
	}
	// visit checks the process's login, and that the disk has this VM's history alone.
	visit := func(g guest, page string, history ...string) {
		r.Helper()
		got := strings.Fields(g.sh("echo " + page + " >/run/ask; cat /run/answer; echo " + page + " >>history; sync; " +
			"dd if=history iflag=nocache count=0 status=none; cat history"))
		if len(got) < 3 || drawn[got[2]] {
			r.Fatalf("%s: %q repeats another VM's random bytes", page, got)
		}
		drawn[got[2]] = true
		r.equal(page, []any{got[0], got[1], got[3:]}, []any{"welcome/" + page, len(history) + 1, append(history, page)})
	}
	parent := fork(r.template)
	parent.sh(login)
	visit(parent, "home")
	top := parent.snapshot()
	r.Logf("the snapshot paused the VM for %v, and takes %d MiB", top.Info().Pause, top.Info().Bytes>>20)

	branches := make([]guest, 10)
	for i := range branches {
		branches[i] = fork(top)
	}
	r.ok(r.host.RemoveSnapshot(top.Info().ID))
	_, err := r.restore(r.network(), vm.Spec{From: top})
	r.refused("a fork of a removed snapshot", err, fs.ErrNotExist)

	wrecked := branches[0]
	visit(wrecked, "page0", "home")
	wrecked.sh("rm cookie history /usr/bin/curl; sync; dd if=/dev/zero of=/dev/vdb bs=1M count=64 oflag=direct status=none")
	for i, g := range branches[1:] {
		visit(g, fmt.Sprint("page", i+1), "home")
	}
	visit(parent, "later", "home")

	g, history := branches[9], []string{"home", "page9"}
	for _, page := range []string{"second", "third"} {
		above := g
		g = fork(above.snapshot())
		r.ok(above.Destroy(r.ctx))
		visit(g, page, history...)
		history = append(history, page)
	}
	g.checkClock()
	for _, g := range []guest{g, branches[1], parent} {
		r.equal("the cookie in the file", g.sh(`curl -sS -b "$(<cookie)" `+target+"/file"), "welcome/file")
	}
}

func testContinuation(r *rig) {
	parent := r.fresh()
	parent.net.Serve(r, target+":7", func(c net.Conn) {
		line, _ := bufio.NewReader(c).ReadString('\n')
		fmt.Fprint(c, line)
	})
	// It notes the time as often as it can, so it would show a moment on the old clock.
	parent.sh("mkfifo /run/never; (while :; do echo $EPOCHREALTIME; read -t 0.005 <>/run/never || :; done >/run/ticks &)")
	c := shell("trap '' PIPE; exec 3<>/dev/tcp/" + target + "/7; echo connected; read; echo hello >&3 && cat <&3 || echo dropped")
	c.Stdin = true
	e := parent.start(c)
	r.until(e, "connected")

	_, err := parent.Snapshot(r.ctx, vm.SnapshotSpec{ID: "busy"})
	r.refused("a snapshot while a command runs", err, vm.ErrBusy)
	s, err := parent.Snapshot(r.ctx, vm.SnapshotSpec{ID: "busy", Continue: true})
	r.ok(err)
	saved := time.Now()
	r.equal("the commands that continue", s.Info().Continuing, []string{e.ID()})
	r.ok(e.CloseStdin(r.ctx))
	r.equal("the original's connection", r.wait(e).Stdout, "connected\nhello\n")
	r.ok(parent.Destroy(r.ctx))

	time.Sleep(time.Until(saved.Add(time.Second)))
	ns := r.network()
	sent, forked := r.listen(ns), time.Now()
	g, err := r.restore(ns, vm.Spec{From: s})
	r.ok(err)
	r.ok(g.Exec(e.ID()).CloseStdin(r.ctx))
	r.equal("the fork's connection", r.wait(g.Exec(e.ID())).Stdout, "connected\ndropped\n")
	r.equal("frames from the fork", fmt.Sprintf("%x", sent()), "[]")

	var last time.Time
	for tick := range strings.FieldsSeq(g.sh("cat /run/ticks")) {
		seconds, err := strconv.ParseFloat(tick, 64)
		r.ok(err)
		if last = time.UnixMicro(int64(seconds * 1e6)); last.After(saved) && last.Before(forked) {
			r.Fatalf("a process of the fork saw the time %v, before the fork was made at %v", last, forked)
		}
	}
	if last.Before(forked) {
		r.Error("the background process does not go on in the fork")
	}
}

// testInheritance tells by a file's inode whether it was written again.
func testInheritance(r *rig) {
	given, other := map[string][]byte{"given": []byte("given")}, map[string][]byte{"given": []byte("other")}
	const inode = "stat -c %i given"
	parent := r.fork(r.template)
	r.ok(parent.WriteFiles(r.Context(), "/engage", given))
	original, untouched := parent.sh(inode), parent.snapshot()
	parent.sh("printf spoilt >given")
	touched := parent.snapshot()

	same := r.fork(untouched)
	r.ok(same.WriteFiles(r.Context(), "/engage", given))
	r.equal("what a fork has is left", same.sh(inode), original)
	changed := r.fork(untouched)
	for _, files := range []map[string][]byte{other, given} {
		r.ok(changed.WriteFiles(r.Context(), "/engage", files))
		r.equal("other files are written", changed.sh("cat given"), string(files["given"]))
	}
	mended := r.fork(touched)
	r.ok(mended.WriteFiles(r.Context(), "/engage", given))
	r.equal("what a command has changed is written", mended.sh("cat given"), "given")
}
