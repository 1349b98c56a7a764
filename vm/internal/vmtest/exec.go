//go:build linux

package vmtest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing/fstest"
	"testing/iotest"

	"engage/vm"
)

func testExec(r *rig) {
	g := r.fresh()
	for _, row := range []struct {
		command vm.Command
		want    result
	}{
		{shell("echo out; echo err >&2; exit 3"), result{vm.Exit{Code: 3}, "out\n", "err\n"}},
		{shell("kill -SEGV $$"), result{Exit: vm.Exit{Code: 139, Signal: 11}}},
		{shell("cat; pwd; kill 1"), result{Stdout: "/engage\n"}},
		{vm.Command{Argv: []string{"printf", "%s|", "", "a b", "\xff"}}, result{Stdout: "|a b|\xff|"}},
		{vm.Command{Argv: []string{"printenv", "HOME", "A"}, Env: []string{"A=1", "HOME=/x", "A=b=c"}}, result{Stdout: "/x\nb=c\n"}},
		{vm.Command{Argv: []string{"./pwd"}, Dir: "/bin"}, result{Stdout: "/usr/bin\n"}},
		{vm.Command{Argv: []string{"nmapp"}}, result{vm.Exit{Code: 127}, "", "engage: nmapp: command not found\n"}},
		{vm.Command{Argv: []string{"/etc/hosts"}}, result{vm.Exit{Code: 126}, "", "engage: /etc/hosts: permission denied\n"}},
		{vm.Command{Argv: []string{"ls"}, Dir: "/no"}, result{vm.Exit{Code: 126}, "", "engage: ls: there is no folder /no to run in\n"}},
		{vm.Command{Argv: []string{"sh", "-c", "echo $USER $HOME >/dev/stdout; id -G; touch out/mine; cat /etc/shadow"}, User: "nobody"},
			result{vm.Exit{Code: 1}, "nobody /nonexistent\n65534\n", "cat: /etc/shadow: Permission denied\n"}},
		{vm.Command{Argv: []string{"id"}, User: "4321:shadow"}, result{Stdout: "uid=4321 gid=42(shadow) groups=42(shadow)\n"}},
		{vm.Command{Argv: []string{"id"}, User: "nobbody"}, result{vm.Exit{Code: 126}, "", "engage: id: there is no user nobbody\n"}},
		{vm.Command{Argv: []string{"id"}, User: "4294967295"}, result{vm.Exit{Code: 126}, "", "engage: id: there is no user 4294967295\n"}},
		{vm.Command{Argv: []string{"id"}, User: "1:none"}, result{vm.Exit{Code: 126}, "", "engage: id: there is no group none\n"}},
		{vm.Command{Argv: []string{"printf", "12345"}, OutputLimit: 5}, result{Stdout: "12345"}},
		{vm.Command{Argv: []string{"printf", "123456"}, OutputLimit: 5}, result{vm.Exit{Cut: true}, "12345", ""}},
	} {
		r.equal(fmt.Sprintf("%q", row.command.Argv), r.wait(g.start(row.command)), row.want)
	}
	for _, test := range []func(guest){startsOnce, reattaches, takesInput, hasTerminal, isKilled, leavesBackground, takesLongCommands, opensFilesAsUsers} {
		test(g)
	}
}

func takesLongCommands(g guest) {
	c := shell(`echo $# ${#15}`)
	c.Argv = append(c.Argv, slices.Repeat([]string{strings.Repeat("x", 100_000)}, 20)...)
	g.r.equal("a command of 2 MB", g.r.wait(g.start(c)), result{Stdout: "19 100000\n"})
}

func opensFilesAsUsers(g guest) {
	r := g.r
	g.sh(`cd /tmp; echo private >private; chown :staff private; chmod 640 private; ln -s private link; mkfifo pipe; sed -i '/^staff:/s/$/daemon/' /etc/group`)
	var got bytes.Buffer
	r.ok(g.ReadAs(r.ctx, "daemon", "/tmp/link", &got))
	r.equal("a file that a second group may read", got.String(), "private\n")
	for name, want := range map[string]error{"/tmp/link": fs.ErrPermission, "/etc": vm.ErrNotFile, "/tmp/pipe": vm.ErrNotFile, "/root/a/b": fs.ErrPermission} {
		r.refused("reading "+name, g.ReadAs(r.ctx, "nobody", name, io.Discard), want)
		r.refused("writing "+name, g.WriteAs(r.ctx, "nobody", name, strings.NewReader("x")), want)
	}
	r.refused("a missing file", g.ReadAs(r.ctx, "", "missing", io.Discard), fs.ErrNotExist)
	r.ok(g.WriteAs(r.ctx, "nobody", "/tmp/new/file", strings.NewReader("mine")))
	r.ok(g.WriteAs(r.ctx, "", "/tmp/link", strings.NewReader("new")))
	r.equal("owners and modes", g.sh(`cd /tmp; stat -c '%U:%G %a %s' new/file private`), "nobody:nogroup 644 4\nroot:staff 640 3")
	r.equal("the agent's threads", g.sh(`until [ "$(cat /proc/1/task/*/status | grep ^Uid | sort -u | wc -l)" = 1 ]; do sleep 0.1; done; id -u`), "0")
}

func startsOnce(g guest) {
	r := g.r
	for range 2 {
		e, err := g.Start(r.ctx, "once", shell("echo x >>count; cat count"))
		r.ok(err)
		r.equal("a command started twice", r.wait(e).Stdout, "x\n")
	}
	r.ok(g.Exec("once").Release(r.ctx))
	for _, id := range []string{"once", "never"} {
		_, err := g.Exec(id).Attach(r.ctx, vm.Offsets{}, nil, nil)
		r.refused("the output of "+id, err, fs.ErrNotExist)
	}
	_, err := g.Start(r.ctx, "once", shell("echo x >>count"))
	r.ok(err)
	r.equal("a released command started again", g.sh("cat count"), "x")
}

func reattaches(g guest) {
	r := g.r
	var want strings.Builder
	for i := range 50_000 {
		fmt.Fprintln(&want, i+1)
	}
	c := shell("seq 25000; echo err >&2; read; seq 25001 50000")
	c.Stdin = true
	e := g.start(c)
	var got bytes.Buffer
	_, err := e.Attach(r.ctx, vm.Offsets{}, writerFunc(func(p []byte) (int, error) {
		if got.Len() == 0 {
			g.net.Run(r, "ss", "--kill", "dport", "1024")
			r.ok(e.CloseStdin(r.ctx))
		}
		return got.Write(p)
	}), nil)
	r.ok(err)
	r.equal("output across a broken connection", got.String() == want.String(), true)

	var stdout, stderr bytes.Buffer
	_, err = e.Attach(r.ctx, vm.Offsets{Stdout: 100_001, Stderr: 2}, &stdout, &stderr)
	r.ok(err)
	r.equal("output from offsets", []any{stdout.String() == want.String()[100_001:], stderr.String()}, []any{true, "r\n"})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func takesInput(g guest) {
	r, data := g.r, noise(300_000)
	e := g.start(vm.Command{Argv: []string{"sha256sum"}, Stdin: true})
	r.ok(errors.Join(e.WriteStdin(r.ctx, data[:7]), e.WriteStdin(r.ctx, data[7:]), e.CloseStdin(r.ctx)))
	r.equal("input", r.wait(e).Stdout, fmt.Sprintf("%x  -\n", sha256.Sum256(data)))

	e = g.start(vm.Command{Argv: []string{"head", "-c1"}, Stdin: true})
	r.ok(e.WriteStdin(r.ctx, data))
	r.equal("input that is not all read", r.wait(e), result{Stdout: string(data[:1])})
}

func hasTerminal(g guest) {
	r := g.r
	c := shell("stty size; read line; stty size >&2; echo got $line; exec sleep 1000")
	c.TTY, c.Rows, c.Cols = true, 30, 100
	e := g.start(c)
	r.until(e, "30 100\r\n")
	r.ok(errors.Join(e.Resize(r.ctx, 50, 132), e.WriteStdin(r.ctx, []byte("hi\r"))))
	r.until(e, "got hi\r\n")
	r.ok(e.WriteStdin(r.ctx, []byte{3}))
	got := r.wait(e)
	got.Stdout = strings.TrimSuffix(got.Stdout, "^C") // its echo races with the end
	r.equal("a terminal, and Ctrl-C", got, result{vm.Exit{Code: 130, Signal: 2}, "30 100\r\nhi\r\n50 132\r\ngot hi\r\n", ""})
}

const countSleepers = "cat /proc/[0-9]*/comm 2>/dev/null | grep -c '^sleep$' || :"

func isKilled(g guest) {
	r := g.r
	e := g.start(shell("trap '' TERM INT HUP; (setsid sleep 1000 &); trap 'echo no' TERM; echo ready; while :; do :; done"))
	r.until(e, "ready")
	r.ok(e.Signal(r.ctx, syscall.SIGTERM))
	r.until(e, "no")
	running, err := g.Running(r.ctx)
	r.ok(err)
	r.equal("running", running, []string{e.ID()})
	r.ok(e.Kill(r.ctx))
	got := r.wait(e)
	r.equal("a command that ignores signals", []any{got.Exit, got.Stdout}, []any{vm.Exit{Code: 137, Signal: 9}, "ready\nno\n"})
	r.equal("processes that escaped", g.sh(countSleepers), "0")
}

func leavesBackground(g guest) {
	r := g.r
	e := g.start(shell("mkfifo go; (read <go; seq 100000; echo alive >go; exec sleep 1000) & echo done"))
	r.equal("a command with a background process", r.wait(e), result{Stdout: "done\n"})
	r.equal("which can still print", g.sh("echo >go; cat go"), "alive")
	r.ok(e.Kill(r.ctx))
	r.equal("and be killed", g.sh(countSleepers), "0")
}

func testFiles(r *rig) {
	g, data := r.fresh(), noise(1<<20)
	r.ok(g.WriteFile(r.ctx, "/opt/new/tool", 0o750, strings.NewReader("#!/bin/sh\necho ran")))
	broken := errors.New("broken")
	err := g.WriteFile(r.ctx, "/opt/new/tool", 0o750, io.MultiReader(bytes.NewReader(data), iotest.ErrReader(broken)))
	r.refused("a write whose source fails", err, broken)
	r.equal("the file after it", g.sh("/opt/new/tool; stat -c %a /opt/new/tool"), "ran\n750")

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	r.ok(errors.Join(w.AddFS(fstest.MapFS{"a/b/data": {Data: data, Mode: 0o600}, "é é": {Mode: 0o755}}), w.Close()))
	r.ok(g.CopyIn(r.ctx, vm.OutDir, &archive))
	g.sh(`cd out; ln -s /etc/shadow link; mkfifo pipe; touch $'\e[2Jx' 'c:\x'`)

	list := func(name string, limits vm.Limits) (found, skipped []string, err error) {
		left, err := g.Files(r.ctx, name, limits, func(f vm.File, contents io.Reader) error {
			got, err := io.ReadAll(contents)
			if found = append(found, f.Name); len(got) > 0 && (!bytes.Equal(got, data) || f.Mode != 0o600) {
				r.Errorf("%s has changed", f.Name)
			}
			return err
		})
		for _, o := range left {
			skipped = append(skipped, o.Name)
		}
		return found, skipped, err
	}
	found, skipped, err := list(vm.OutDir, vm.Limits{})
	r.ok(err)
	r.equal("a folder", []any{found, skipped}, `[[a a/b a/b/data é é] [\x1b[2Jx c:\x link pipe]]`)
	found, _, err = list("out/a/b/data", vm.Limits{Bytes: 1 << 20})
	r.ok(err)
	r.equal("one file", found, "[data]")
	found, skipped, err = list(vm.OutDir, vm.Limits{Bytes: 1<<20 - 1})
	r.ok(err)
	r.equal("too many bytes", []any{found, slices.Contains(skipped, "a/b/data")}, "[[a a/b é é] true]")
	found, skipped, err = list(vm.OutDir, vm.Limits{Files: 1})
	r.ok(err)
	r.equal("too many files", []any{found, slices.Contains(skipped, "é é")}, "[[a a/b a/b/data] true]")
	_, _, err = list("/nowhere", vm.Limits{})
	r.refused("a missing folder", err, fs.ErrNotExist)

	// A guest's clock may be anywhere, and a resume then sets it back.
	g.sh(`date -s '1 hour'; rm -r out/link out/pipe; sleep 0.1`)
	writer := g.start(shell(`touch out/first; echo waiting; until [ -e /tmp/go ]; do sleep 0.1; done; touch out/second`))
	r.until(writer, "waiting")
	found, _, err = list(vm.OutDir, vm.Limits{Since: writer.ID()})
	r.ok(err)
	r.equal("the files since a command", found, "[a a/b first]")
	r.ok(errors.Join(g.Pause(r.ctx), g.Resume(r.ctx), g.WriteFile(r.ctx, "/tmp/go", 0o600, nil)))
	r.wait(writer)
	found, _, err = list(vm.OutDir, vm.Limits{Since: writer.ID()})
	r.ok(err)
	r.equal("and after the clock is set back", found, "[a a/b first second]")

	archive.Reset()
	w = tar.NewWriter(&archive)
	_, err = g.Files(r.ctx, vm.OutDir+"/a", vm.Limits{}, vm.Pack(w))
	r.ok(errors.Join(err, w.Close(), g.CopyIn(r.ctx, "/tmp/again", &archive)))
	g.sh("cmp out/a/b/data /tmp/again/b/data")

	archive.Reset()
	w = tar.NewWriter(&archive)
	r.ok(errors.Join(w.WriteHeader(&tar.Header{Name: "../escaped"}), w.Close()))
	if g.CopyIn(r.ctx, "/tmp/again", &archive) == nil {
		r.Error("an archive wrote outside its folder")
	}

	g.sh("rm -r /engage; mkdir /engage")
	r.ok(g.WriteFile(r.ctx, "again", 0o600, strings.NewReader("here")))
	r.equal("a relative name, in a folder that was made again", g.sh("cat /engage/again"), "here")
}
