package images

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseMirror(t *testing.T) {
	for mirror, want := range map[string]archive{
		"https://m.example/debian/":                      {"https://m.example/debian", "https://m.example/debian-security"},
		" http://m.example/debian http://s.example/sec ": {"http://m.example/debian", "http://s.example/sec"}, //nolint:gocritic // the spaces are the point
	} {
		if got := must(parseMirror(mirror)); *got != want {
			t.Errorf("%q = %v, want %v", mirror, got, want)
		}
	}
	for _, mirror := range []string{" ", "m.example/debian", "ftp://me:hunter2@m.example", "[trusted=yes] http://m.example", "http://a http://b http://c"} {
		_, err := parseMirror(mirror)
		wantError(t, err, "not an http or https URL")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the message gives away a password: %v", err)
		}
	}
}

func TestHostArchive(t *testing.T) {
	list := write(t, filepath.Join(t.TempDir(), "debian.list"), "# the cloud's own\nhttps://cloud.example/debian\tpriority:1\n")
	const thirdParty = "Docker|Docker CE|https://third.example/debian/\n"
	for targets, want := range map[string]archive{
		thirdParty + "Debian|Debian|http://m.example/debian/\nDebian|Debian-Security|http://s.example/\n": {"http://m.example/debian", "http://s.example"},
		"Debian|Debian|cdrom://[Debian]/\nDebian|Debian|mirror+file:" + list + "/\n":                      {"https://cloud.example/debian", "https://cloud.example/debian-security"},
	} {
		if got := must(hostArchive(targets)); *got != want {
			t.Errorf("%q = %v, want %v", targets, got, want)
		}
	}
	_, err := hostArchive(thirdParty + "Kali|Kali|http://k.example/kali/\n")
	wantError(t, err, "set ENGAGE_MIRROR")
}

func TestScrubLeavesNothingOfTheHost(t *testing.T) {
	tree := t.TempDir()
	for _, name := range []string{"etc/apt/sources.list", "etc/apt/sources.list.d/0000sources.list", "etc/apt/apt.conf.d/99mmdebstrap", "etc/resolv.conf", "etc/hostname", "var/log/apt/history.log"} {
		write(t, filepath.Join(tree, name), "hunter2")
	}
	must(0, scrub(tree, must(parseMirror("https://me:hunter2@m.example/debian"))))
	must(0, filepath.WalkDir(tree, func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "hunter2") {
			t.Errorf("%s still holds %q", path, data)
		}
		return err
	}))
	if got := string(must(os.ReadFile(filepath.Join(tree, "etc/apt/sources.list")))); !strings.Contains(got, "https://m.example/debian bookworm main") {
		t.Errorf("the guest's sources are %q", got)
	}
}
