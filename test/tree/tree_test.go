// Package tree_test drives VMs that stay, snapshots and forks through the engage command.
package tree_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/attacktree"
	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

const (
	app   = "http://" + rig.Web + ":8080"
	other = "203.0.113.20"
	scope = "uplink: lab\ntargets: [203.0.113.0/24]\nexclude: [" + rig.Excluded + "]"
)

type bench struct {
	*rig.Stack
	site    *rig.Site
	machine *lab.Namespace
}

func newBench(t *testing.T) bench {
	lab.NeedRoot(t)
	b := bench{site: rig.NewSite(t), machine: lab.NewNamespace(t)}
	b.Stack = rig.New(t, b.machine)
	b.Env = []string{"ENGAGE_POOL=0"} // these tests count VMs, and find them by their IDs
	b.Must(t, "uplink", "add", "lab", "--namespace", b.site.Path())
	return b
}

func (b bench) sh(t *testing.T, vm, script string) string {
	t.Helper()
	return b.Must(t, "vm", "exec", vm, "--", "sh", "-c", script)
}

func (b bench) tree(t *testing.T, name string) map[string]attacktree.Node {
	t.Helper()
	var tree engagement.Tree
	b.JSON(t, &tree, "tree", name)
	nodes := map[string]attacktree.Node{}
	for _, node := range tree.Nodes {
		nodes[node.ID] = node
	}
	return nodes
}

func fails(t *testing.T, r rig.Result, status int, words string) {
	t.Helper()
	if r.Status != status || !strings.Contains(r.Stderr, words) {
		t.Errorf("want status %d and %q, got %v", status, words, r)
	}
}

// A login is a web application that gives out one session, once.
type login struct {
	sync.Mutex
	logins int
	pages  []string
}

func (l *login) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.Lock()
	defer l.Unlock()
	if r.URL.Path == "/login" {
		l.logins++
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "s" + strconv.Itoa(l.logins)})
	} else if cookie, err := r.Cookie("session"); err != nil || cookie.Value != "s1" {
		http.Error(w, "who?", http.StatusForbidden)
	} else {
		l.pages = append(l.pages, r.URL.Path)
		fmt.Fprintln(w, "page", r.URL.Path)
	}
}

// logIn keeps the session in a file, and in a process that tells it to whoever reads a pipe.
const logIn = `curl -sSf -c jar ` + app + `/login && mkfifo pipe &&
	(session=$(awk '/session/ { print $7 }' jar); while :; do echo $session > pipe; sleep 0.2; done) >/dev/null 2>&1 &
	until [ -p pipe ]; do sleep 0.1; done`

// visit uses both copies of the session, and prints 16 random bytes.
const visit = `curl -sSf -b jar ` + app + `/file/$ENGAGE_VALUE && curl -sSf -b session=$(head -1 pipe) ` + app + `/process/$ENGAGE_VALUE &&
	od -An -N16 -tx1 /dev/urandom`

func TestAttackTree(t *testing.T) {
	b := newBench(t)
	application := &login{}
	b.site.DMZ.HTTP(t, ":8080", application)
	b.Open(t, "tree", scope)
	parent := b.Must(t, "vm", "create", "tree", "--label", "role=parent")
	b.sh(t, parent, logIn)
	snapshot := b.Must(t, "snapshot", parent, "--note", "logged in")

	var branches []string
	t.Run("ten branches use one login", func(t *testing.T) {
		args := []string{"matrix", snapshot, "--keep", "--json"}
		for i := range 10 {
			args = append(args, "--value", strconv.Itoa(i))
		}
		var cases []struct {
			Value, Stdout string
			Run           engagement.Run
		}
		if err := json.Unmarshal([]byte(b.Must(t, append(args, "--", "sh", "-c", visit)...)), &cases); err != nil {
			t.Fatal(err)
		}
		random := map[string]bool{}
		for _, c := range cases {
			bytes, ok := strings.CutPrefix(c.Stdout, fmt.Sprintf("page /file/%s\npage /process/%[1]s\n", c.Value))
			if !ok {
				t.Errorf("branch %s printed %q", c.Value, c.Stdout)
			}
			random[bytes], branches = true, append(branches, c.Run.VM)
		}
		if len(random) != 10 || application.logins != 1 || len(application.pages) != 20 {
			t.Errorf("%d distinct random strings, %d logins and %d pages; want 10, 1 and 20", len(random), application.logins, len(application.pages))
		}
	})
	if len(branches) != 10 {
		t.FailNow()
	}

	t.Run("one wrecks its disk", func(t *testing.T) {
		b.Try(t, "vm", "exec", branches[0], "--", "sh", "-c", "rm -rf /engage/jar /usr/bin/curl /etc")
		if r := b.Try(t, "vm", "exec", branches[0], "--", "curl", "--version"); r.Status != 127 {
			t.Errorf("the wrecked branch still has curl: %v", r)
		}
		for _, vm := range []string{parent, branches[1]} {
			if page := b.sh(t, vm, "curl -sSf -b jar "+app+"/after"); page != "page /after" {
				t.Errorf("%s got %q", vm, page)
			}
		}
	})

	deepest := branches[1]
	t.Run("three levels deep", func(t *testing.T) {
		for level := 2; level <= 3; level++ {
			b.sh(t, deepest, fmt.Sprintf("echo %d >> levels", level))
			deepest = b.Must(t, "fork", b.Must(t, "snapshot", deepest))
		}
		if got := b.sh(t, deepest, "cat levels; curl -sSf -b session=$(head -1 pipe) "+app+"/deep"); got != "2\n3\npage /deep" {
			t.Errorf("the deepest branch has %q", got)
		}
		now, err := strconv.ParseInt(b.sh(t, deepest, "date +%s"), 10, 64)
		if lag := time.Since(time.Unix(now, 0)); err != nil || lag.Abs() > 10*time.Second {
			t.Errorf("its clock is off by %v (%v)", lag, err)
		}
	})

	t.Run("a finding shows the commands that led to it", func(t *testing.T) {
		b.sh(t, deepest, `echo '{"template-id":"lab","info":{"name":"Open admin page","severity":"high"},"host":"`+app+`","matched-at":"`+app+`/admin"}' > out/found.jsonl`)
		found := b.tree(t, "tree")[deepest].Findings
		if len(found) != 1 || found[0].Title != "Open admin page" {
			t.Fatalf("the deepest branch has the findings %v", found)
		}
		shown := b.Must(t, "findings", "show", found[0].ID)
		for _, command := range []string{"/login", "echo 2 >> levels", "echo 3 >> levels"} {
			if !strings.Contains(shown, command) {
				t.Errorf("the path lacks %q:\n%s", command, shown)
			}
		}
	})

	t.Run("keep one and prune the others", func(t *testing.T) {
		fails(t, b.Try(t, "snapshot", "rm", snapshot), 1, "still needs")
		b.Must(t, "mark", branches[1], "--note", "<b>admin</b> reachable")
		b.Must(t, "keep", branches[1])
		nodes := b.tree(t, "tree")
		for i, id := range branches {
			if n := nodes[id]; n.Parent != snapshot || len(n.Runs) == 0 || (i == 1) != (n.Outcome == attacktree.Kept) || (i == 1) == n.Freed {
				t.Errorf("branch %d is %+v", i, n)
			}
		}
		var alive []engagement.VM
		if b.JSON(t, &alive, "vm", "ls", "tree"); len(alive) != 4 {
			t.Errorf("%d VMs are alive, want the parent and the kept line of three", len(alive))
		}
		for flag, want := range map[string]string{"--svg": "&lt;b&gt;admin", "--dot": "digraph", "--json=false": "logged in"} {
			if drawing := b.Must(t, "tree", "tree", flag); !strings.Contains(drawing, want) {
				t.Errorf("tree %s lacks %q:\n%s", flag, want, drawing)
			}
		}
		b.Must(t, "vm", "rm", deepest, branches[1])
	})

	t.Run("a running command goes on only on request", func(t *testing.T) {
		waiting := b.Start(t, b.Command("vm", "exec", parent, "--", "sh", "-c", "echo waiting; until [ -e go ]; do sleep 0.2; done; cat go"))
		waiting.Await(t, "waiting")
		fails(t, b.Try(t, "snapshot", parent), 1, "--with-running")
		fork := b.Must(t, "fork", b.Must(t, "snapshot", parent, "--with-running"))
		var runs []engagement.Run
		if b.JSON(t, &runs, "runs", "tree", "--vm", fork); len(runs) != 1 {
			t.Fatalf("the branch has the runs %v, want the one continuation", runs)
		}
		b.sh(t, fork, "echo branch > next; mv next go")
		b.sh(t, parent, "echo parent > next; mv next go")
		if got := b.Must(t, "logs", runs[0].ID, "-f"); got != "waiting\nbranch" {
			t.Errorf("the continuation printed %q", got)
		}
		if got := waiting.Wait(t); got.Stdout != "waiting\nparent\n" {
			t.Errorf("the original printed %v", got)
		}
	})

	t.Run("a fork has today's scope, or less", func(t *testing.T) {
		reach := func(extra ...string) (reached []string) {
			b.site.AtDMZ.Take(t)
			probes := fmt.Sprintf("for host in %s %s %s; do nc -zw1 $host 80; done; true", rig.Web, other, rig.Decoy)
			b.Must(t, slices.Concat([]string{"run", "tree", "--snapshot", snapshot}, extra, []string{"--", "sh", "-c", probes})...)
			for _, address := range []string{rig.Web, other} {
				if len(rig.To(address, b.site.AtDMZ.Packets(t))) > 0 {
					reached = append(reached, address)
				}
			}
			return reached
		}
		if got := reach(); len(got) != 2 {
			t.Errorf("before the amendment it reached %v", got)
		}
		if got := reach("--scope", b.Scope(t, "narrow", "targets: ["+other+", "+rig.Decoy+"]")); !slices.Equal(got, []string{other}) {
			t.Errorf("narrowed, it reached %v", got)
		}
		b.Must(t, "amend", "tree", b.Scope(t, "tree", strings.Replace(scope, "exclude: [", "exclude: ["+other+", ", 1)))
		if got := reach(); !slices.Equal(got, []string{rig.Web}) {
			t.Errorf("after the amendment it reached %v", got)
		}
		b.site.CheckUntouched(t)
	})

	t.Run("snapshots outlast a stop, and not a close", func(t *testing.T) {
		b.Must(t, "stop", "tree")
		b.Down(t)
		b.Must(t, "resume", "tree")
		if page := b.Must(t, "run", "tree", "--snapshot", snapshot, "--", "curl", "-sSf", "-b", "jar", app+"/again"); page != "page /again" {
			t.Errorf("going back to the snapshot got %q", page)
		}
		b.Must(t, "close", "tree")
		rig.Eventually(t, "the snapshots' files to go", func() bool { return len(b.snapshotFiles()) == 0 })
		fails(t, b.Try(t, "fork", snapshot), 1, "closed")
		if v := b.Verdict(t, "tree"); v.Result != engagement.InScope || v.Unaccounted != 0 {
			t.Errorf("the verdict is %+v", v)
		}
	})
}
