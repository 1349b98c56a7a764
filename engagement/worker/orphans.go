package worker

import (
	"os"
	"path/filepath"
	"slices"
)

func (w *Worker) orphansDir() string { return filepath.Join(w.config.Dir, "orphans") }

// orphans returns the folders of evidence that no server would take, by engagement.
func (w *Worker) orphans() map[string][]string {
	entries, _ := os.ReadDir(w.orphansDir()) // there are usually none
	found := map[string][]string{}
	for _, entry := range entries {
		dir := filepath.Join(w.orphansDir(), entry.Name())
		if r, err := readRecord(dir); err == nil && r.Order.Engagement != "" {
			found[r.Order.Engagement] = append(found[r.Order.Engagement], dir)
		}
	}
	return found
}

// erase removes the orphans of purged engagements. A VM that outlived its
// engagement's purge is ended as unknown, and its spool then ends up here.
func (w *Worker) erase(orphans map[string][]string, purged []string) {
	for id, dirs := range orphans {
		if !slices.Contains(purged, id) {
			continue
		}
		for _, dir := range dirs {
			// The record goes last, since it says whose the rest is.
			err := os.RemoveAll(filepath.Join(dir, "spool"))
			if err == nil {
				err = os.RemoveAll(dir)
			}
			if err != nil {
				w.log.Error("cannot erase a purged engagement's evidence", "folder", dir, "error", err)
			}
		}
	}
}
