package main

import (
	"os"
	"path/filepath"
	"runtime"
)

// homeDir is where engage keeps its state.
func homeDir() (string, error) {
	return chooseDir("ENGAGE_HOME", "/var/lib/engage", os.UserConfigDir)
}

// cacheDir is where engage keeps toolkit images and their templates.
func cacheDir() (string, error) {
	return chooseDir("ENGAGE_CACHE", "/var/cache/engage", os.UserCacheDir)
}

// chooseDir prefers the environment. Root gets a system folder and not one
// under /root, which the unprivileged accounts of Postgres and the VMM cannot
// traverse.
func chooseDir(variable, system string, user func() (string, error)) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Abs(dir)
	}
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		return system, nil
	}
	base, err := user()
	return filepath.Join(base, "engage"), err
}
