package images

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

const (
	header  = "version: 1\nname: own\n"
	someSum = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one that says %q", err, text)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadRecipe(t *testing.T) {
	want := Recipe{
		Version: 1, Name: "scanner", Description: "The web tools and our scanner.", Extends: "web",
		Packages: []string{"unzip", "g++"},
		Files: []File{
			{URL: "https://downloads.example.com/scanner_3.4.10_linux_amd64.zip", SHA256: someSum, To: "/opt/scanner.zip"},
			{Path: filepath.Join("testdata", "bin", "report.sh"), To: "/usr/local/bin/report", Executable: true},
		},
		Setup: []string{"unzip -q /opt/scanner.zip scanner -d /usr/local/bin", "scanner -version"},
	}
	if diff := cmp.Diff(want, must(ReadRecipe("testdata/scanner.yaml"))); diff != "" {
		t.Error(diff)
	}
}

func TestRecipeAsPeopleSaveIt(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/scanner.yaml")))
	want := must(ParseRecipe([]byte(clean)))
	var wide bytes.Buffer
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide.Write([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, text := range map[string]string{
		"CRLF":                     strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte order mark":          "\ufeff" + clean,
		"UTF-16":                   wide.String(),
		"document marks":           "---\n" + clean + "---\n",
		"hash as Windows gives it": strings.ReplaceAll(clean, someSum, strings.ToUpper(someSum)),
		"hash as GitHub gives it":  strings.ReplaceAll(clean, someSum, "sha256:"+someSum),
	} {
		got, err := ParseRecipe([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestRefusedRecipes(t *testing.T) {
	file := func(keys string) string { return header + "files: [{" + keys + "}]" }
	for _, c := range []struct{ recipe, want string }{
		{"", "is empty"},
		{"name: own", `"version: 1"`},
		{"version: 2\nname: own\nlayers: []", "upgrade engage"},
		{"version: '1'\nname: own", "line 1: want a number"},
		{"nmap", "line 1: a recipe needs"},
		{"version: 1\nname: ../own", "not a toolkit name"},
		{header + "package: [nmap]", `line 3: unknown key "package"`},
		{header + `"\e[2J": 1`, `unknown key "\x1b[2J"`},
		{header + "packages: [nmap]\npackages: [curl]", "already defined"},
		{header + "---\n" + header, "second YAML document"},
		{header + "#" + strings.Repeat("x", maxRecipeSize), "at most 1 MiB"},
		{"```yaml\n" + header + "```", "line 1: remove the Markdown fence"},
		{header + "packages:\n\t- nmap", "line 4: indent with spaces"},
		{"version:\u00a01\nname: own", "line 1: replace the no-break space"},
		{header + "packages:\n\u00a0\u00a0- nmap", "line 4: replace the no-break space"},
		{header + "extends: kali", "choose from recon, test, web"},
		{header + "packages: nmap curl", "line 3: want a list"},
		{header + "setup:\n- echo note: done", "line 4: want text; put quotes"},
		{header + "setup: [' ']", "setup, item 1"},
		{header + `setup: ["a\0b"]`, "NUL"},

		// Nothing but a package's name may reach apt's command line.
		{header + "packages: [--allow-unauthenticated]", "not a Debian package name"},
		{header + "packages: [./local.deb]", "not a Debian package name"},
		{header + "packages: ['?essential']", "not a Debian package name"},
		{header + "packages: ['nmap,curl']", "not a Debian package name"},
		{header + "packages: [nmap=7.93]", "without a version"},
		{header + "packages: [apt-]", "not a Debian package name"},
		{header + `packages: ["nmap\n"]`, "not a Debian package name"},

		{header + "files: [tool.sh]", "a file needs the keys"},
		{file("to: /opt/a"), "either path or url"},
		{file("path: a, url: 'https://example.com/a', to: /opt/a"), "either path or url"},
		{file("url: 'https://example.com/a', to: /opt/a"), "needs a sha256"},
		{file("url: 'file:///etc/hostname', sha256: " + someSum + ", to: /opt/a"), "must begin with https://"},
		{file("path: a, sha256: abc, to: /opt/a"), "64 hex digits"},
		{file("path: a"), "full path"},
		{file("path: a, to: opt/a"), "full path"},
		{file("path: a, to: /opt/../../a"), "full path"},
		{file("path: a, to: /opt/"), "full path"},
		{file(`path: a, to: "/opt/a\nb"`), "full path"},
		{file("path: a, to: /tmp/a"), "makes anew"},
		{file("path: a, to: /engage"), "makes anew"},
		{header + "files: [{path: a, to: /opt/a}, {path: b, to: /opt/a}]", "item 2: an earlier file"},
	} {
		_, err := ParseRecipe([]byte(c.recipe))
		wantError(t, err, c.want)
	}
}

func TestScriptsMayHoldTabs(t *testing.T) {
	r := must(ParseRecipe([]byte(header + "setup:\n- |\n  if true; then\n  \techo yes\n  fi\n")))
	if want := []string{"if true; then\n\techo yes\nfi\n"}; !slices.Equal(r.Setup, want) {
		t.Errorf("setup = %q, want %q", r.Setup, want)
	}
}

func TestBuiltinToolkits(t *testing.T) {
	for name, tools := range map[string][]string{
		Default: {"nmap", "curl", "bind9-dnsutils", "openssl", "netcat-openbsd", "git", "python3-pip"},
		"web":   {"nmap", "ffuf", "gobuster", "sqlmap"},
		"test":  {"nmap", "python3-pytest"},
	} {
		r := must(must(Find("", name)).resolve())
		for _, tool := range tools {
			if r.Name != name || !slices.Contains(r.Packages, tool) {
				t.Errorf("toolkit %s, named %s, lacks %s", name, r.Name, tool)
			}
		}
	}
}

func TestFind(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "toolkits")
	write(t, filepath.Join(dir, "recon.yaml"), "version: 1\nname: recon\nextends: recon\npackages: [masscan]")
	write(t, filepath.Join(dir, "copy.yaml"), header)
	write(t, filepath.Join(dir, "web.yml"), "version: 1\nname: web")
	write(t, filepath.Join(dir, "..", "own.yaml"), header)

	own := must(must(Find(dir, "")).resolve())
	if !slices.Contains(own.Packages, "masscan") || !slices.Contains(own.Packages, "nmap") {
		t.Errorf("a team's recon, which extends the built-in one, has %v", own.Packages)
	}
	for name, want := range map[string]string{
		"copy":   `is named "own"`,
		"web":    "web.yml to web.yaml",
		"../own": "not a toolkit name",
		"absent": "choose from copy, recon, test, web",
	} {
		_, err := Find(dir, name)
		wantError(t, err, want)
		if errors.Is(err, fs.ErrNotExist) != (name == "absent") {
			t.Errorf("%s: only an unknown toolkit may match ErrNotExist: %v", name, err)
		}
	}
}

func FuzzParseRecipe(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/scanner.yaml")))
	f.Add([]byte(header + "packages: &a [nmap]\nsetup: *a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ParseRecipe(data)
		if err != nil {
			if strings.ContainsRune(err.Error(), '\x1b') {
				t.Fatalf("the message holds an escape: %q", err)
			}
			return
		}
		for _, name := range append(r.Packages, r.Name) {
			if name[0] == '-' || strings.ContainsAny(name, " ,/=?~\n") {
				t.Fatalf("accepted the name %q", name)
			}
		}
		for _, file := range r.Files {
			if !filepath.IsLocal(file.To[1:]) {
				t.Fatalf("accepted the destination %q", file.To)
			}
		}
	})
}

func TestContentsHoldThoseOfTheBases(t *testing.T) {
	programs, packages := Recipe{Extends: "web", Packages: []string{"masscan"}, Files: []File{{To: "/opt/probe", Executable: true}, {To: "/opt/words"}}}.Contents()
	if programs[0] != "nmap" || !slices.Contains(programs, "ffuf") || programs[len(programs)-1] != "/opt/probe" || packages[0] != "nmap" || packages[len(packages)-1] != "masscan" {
		t.Errorf("it has %v, and %v", programs, packages)
	}
}
