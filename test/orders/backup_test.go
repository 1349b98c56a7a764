package orders_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// releaseBackup was made by 0.1.0, in the clear. Its engagement is open, with a plan that waits for the window.
const releaseBackup = "testdata/0.1.0.backup"

func fails(t *testing.T, r rig.Result, words string) {
	t.Helper()
	if r.Status != 1 || !strings.Contains(r.Stderr, words) {
		t.Fatalf("want a failure that says %q, but %s", words, r)
	}
}

func TestBackups(t *testing.T) {
	lab.NeedRoot(t)
	old, dir := rig.New(t, lab.NewNamespace(t)), t.TempDir()

	// A killed restore leaves nothing that is used.
	restore := old.Command("restore", releaseBackup)
	process := old.Start(t, restore)
	rig.Eventually(t, "an empty database", func() bool {
		_, err := os.Stat(filepath.Join(old.Home, "postgres", "data"))
		return err == nil || process.Ended()
	})
	if err := restore.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	process.Wait(t)
	fails(t, old.Try(t, "list"), "was interrupted")

	// The release's backup restores, paused.
	old.Must(t, "restore", releaseBackup)
	if status := old.Status(t, "kept"); status.State != engagement.Paused || status.Runs[engagement.RunLost] != 1 || status.VMs != 0 {
		t.Fatalf("it is %s, with the runs %v and %d VMs", status.State, status.Runs, status.VMs)
	}
	fails(t, old.Try(t, "restore", releaseBackup), "never replaces")

	backup, key := filepath.Join(dir, "backup"), filepath.Join(dir, "key")
	if r := old.Try(t, "backup", backup, "--key", key); r.Status != 0 || !strings.Contains(r.Stderr, "keep a copy") {
		t.Fatal(r)
	}
	whole := must(os.ReadFile(backup))(t)
	if !bytes.HasPrefix(whole, []byte("age-encryption.org/v1\n")) || bytes.Contains(whole, []byte("keys/")) {
		t.Fatalf("the backup is not encrypted: %.40q", whole)
	}

	fresh, other := rig.New(t, lab.NewNamespace(t)), must(age.GenerateHybridIdentity())(t)
	otherKey := fresh.File(t, "other", "\ufeff# mine\r\n"+other.String()+"\r\n")
	fails(t, fresh.Try(t, "restore", backup, "--key", otherKey), "another key")
	fails(t, fresh.Try(t, "restore", backup, "--key", key+".gone"), "--key")
	flipped := bytes.Clone(whole)
	flipped[len(whole)/4] ^= 1
	for _, bad := range [][]byte{flipped, whole[:len(whole)/2]} {
		fails(t, fresh.Try(t, "restore", fresh.File(t, "damaged", string(bad)), "--key", key), "damaged")
	}

	old.Must(t, "backup", backup, "--recipient", other.Recipient().String())
	fresh.Must(t, "restore", backup, "--key", otherKey)
	if fresh.Must(t, "runs", "kept", "--json") != old.Must(t, "runs", "kept", "--json") {
		t.Error("the runs differ after the restore")
	}
}
