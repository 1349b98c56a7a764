// Package install_test holds what is shipped to work away from the checkout.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"engage/test/lab"
	"engage/test/rig"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CHECKOUT="+rig.Root(t))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestPackages(t *testing.T) {
	lab.NeedLong(t)
	lab.NeedRoot(t)
	dir := lab.TempDir(t)
	sh(t, dir, `make -C "$CHECKOUT" package DIST="$PWD"
		sha256sum -c SHA256SUMS
		mkdir tarball && tar -C tarball --strip-components=1 -xf engage-*.tar.gz
		dpkg-deb -x engage_*.deb deb`)
	prefixes := map[string]string{"deb": filepath.Join(dir, "deb/usr")}
	if lab.Long() {
		sh(t, dir, `git clone -q "file://$CHECKOUT" clone && make -C clone install PREFIX="$PWD/made" && rm -rf clone`)
		prefixes["tarball"], prefixes["make install"] = filepath.Join(dir, "tarball"), filepath.Join(dir, "made")
	}

	// The two differ only in where their units look for the program.
	sh(t, dir, `diff -r -x '*.service' tarball deb/usr
		grep -q '^ExecStart=/usr/local/bin/engage worker' tarball/lib/systemd/system/engage-worker.service
		grep -q '^ExecStart=/usr/bin/engage server' deb/usr/lib/systemd/system/engage-server.service
		grep -q '^LoadCredential=tls-key:' deb/usr/lib/systemd/system/engage-server.service
		test -f deb/usr/lib/systemd/system/engage-server-tls.path`)
	if page := sh(t, prefixes["deb"], "zcat share/man/man1/engage-evidence-verify.1.gz"); !strings.Contains(page, "engage evidence verify") {
		t.Errorf("the manual page lacks a command:\n%s", page)
	}
	sh(t, prefixes["deb"], `bash -c '. share/bash-completion/completions/engage; complete -p engage'`)

	for name, prefix := range prefixes {
		t.Run(name, func(t *testing.T) {
			site, s := rig.NewSite(t), rig.New(t, lab.NewNamespace(t))
			s.Must(t, "uplink", "add", "lab", "--namespace", site.Path())
			start := s.Command("start", "share/doc/engage/demo-scope.yaml")
			start.Path, start.Dir = filepath.Join(prefix, "bin/engage"), prefix
			if r := s.Start(t, start).Wait(t); r.Status != 0 || !strings.Contains(r.Stdout, "Verdict: in scope") {
				t.Fatal(r)
			}
			if found := s.Findings(t, "demo").Ports(); !slices.Equal(found, rig.OpenPorts()) {
				t.Errorf("it found %v, and the lab has %v", found, rig.OpenPorts())
			}
			site.CheckUntouched(t)
			if name == "deb" {
				t.Run("backup", func(t *testing.T) { testBackup(t, s) })
			}
		})
	}
}

func testBackup(t *testing.T, old *rig.Stack) {
	dir := t.TempDir()
	backup, backupKey, bundle := filepath.Join(dir, "backup"), filepath.Join(dir, "backup-key"), filepath.Join(dir, "bundle")
	key, checkpoint := old.File(t, "key", old.Must(t, "evidence", "key")), old.File(t, "checkpoint", old.Must(t, "evidence", "checkpoint", "demo")+"\n")
	old.Must(t, "backup", backup, "--key", backupKey)

	fresh := rig.New(t, lab.NewNamespace(t))
	fresh.Must(t, "restore", backup, "--key", backupKey)
	for _, listing := range [][]string{{"runs", "demo"}, {"findings", "list", "demo"}, {"flows", "demo"}} {
		if args := append(listing, "--json"); fresh.Must(t, args...) != old.Must(t, args...) { //nolint:gocritic // a copy is meant
			t.Errorf("%v differs after the restore", listing)
		}
	}
	fresh.Must(t, "evidence", "export", "demo", "-o", bundle)
	fresh.Must(t, "evidence", "verify", bundle, "--key", key, "--checkpoint", checkpoint)
}
