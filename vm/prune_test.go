//go:build linux

package vm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"engage/vm/internal/keeper"
)

func TestPruningSeesEveryHostOfACache(t *testing.T) {
	cache := t.TempDir()
	own, other := &Host{config: Config{Dir: t.TempDir(), Cache: cache}}, &Host{config: Config{Dir: t.TempDir(), Cache: cache}}
	gone := &Host{config: Config{Dir: filepath.Join(t.TempDir(), "gone"), Cache: cache}}
	saved := func(image string) manifest { return manifest{SnapshotInfo: SnapshotInfo{Image: image, Bytes: 7}} }
	err := errors.Join(other.enlist(), other.enlist(), gone.enlist())
	for path, v := range map[string]any{
		filepath.Join(own.machineDir("vm"), recordFile):       record{Info: Info{Image: "running"}},
		filepath.Join(other.snapshotDir("s"), manifestFile):   saved("forked"),
		filepath.Join(own.templateDir("kept"), manifestFile):  saved("running"),
		filepath.Join(own.templateDir("stale"), manifestFile): saved("old"),
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), keeper.WriteRecord(path, v))
	}
	if err != nil {
		t.Fatal(err)
	}
	used, err := ImagesInUse(own.config)
	if slices.Sort(used); err != nil || !slices.Equal(used, []string{"forked", "running"}) {
		t.Errorf("in use are %q: %v", used, err)
	}
	freed, err := RemoveTemplates(cache, []string{"old"})
	if left, _ := children(own.templateDir("")); err != nil || freed != 7 || !slices.Equal(left, []string{own.templateDir("kept")}) {
		t.Errorf("it freed %d bytes, and left %q: %v", freed, left, err)
	}
}
