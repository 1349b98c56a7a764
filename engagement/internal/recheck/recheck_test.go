package recheck

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"engage/engagement/internal/store/inventory"
	"engage/findings"
	"engage/findings/library"
)

func TestEngagesOwnChecksHaveOne(t *testing.T) {
	// Only the scanner that reported one of these can judge it.
	without := []string{"known-by-version", "mysql-no-password", "sql-injection", "ssh-policy", "ssh-terrapin", "tls-ccs-injection", "tls-robot"}
	for _, w := range library.WithShipped(nil) {
		f := library.Check(w.Name)
		f.Asset, f.Location = findings.Locate("https://203.0.113.7/.git/HEAD")
		if w.Name == "no-password" {
			f.Weakness = "no-password-redis"
		}
		c := Of(&inventory.Finding{Doc: f})[0]
		if c.Own == slices.Contains(without, w.Name) || c.Own && c.Report == nil && c.Validate() != nil {
			t.Errorf("%s has the check %+v", w.Name, c)
		}
	}
}

func TestTheURLIsNeverGuessed(t *testing.T) {
	for _, c := range []struct{ kind, weakness, location, evidence, want string }{
		{"git", "served-git /a/", "http://h/a/.git/", "", "http://h/a/.git/"},
		{"git", "served-git /a/", "https://h:8443/a/.git/config", "", "https://h:8443/a/.git/"},
		{"git", "served-git /a/", "", "", "//h:80/a/.git/"},
		{"git", "served-git /cut-sho", "", "", ""},
		{"git", "", "", "203.0.113.7:80/shop/.git/\n  Git repository found!", "//h:80/shop/.git/"},
		{"git", "", "", "", ""},
		{"file", "served-backup /b.sql", "http://h/b.sql", "", "http://h/b.sql"},
		{"file", "served-backup /b.sql", "/b.sql", "", ""},
		{"file", "served-repository /", "http://h/.svn", "", "http://h/.svn/"},
		{"listing", "folder-listing /files/", "http://h/files", "", "http://h/files/"},
		{"trace", "http-trace", "", "", "//h:80/"},
	} {
		if got := urlOf(c.kind, "//h:80", findings.Finding{Weakness: c.weakness, Location: c.location, Evidence: c.evidence}); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

// An answer is what a site gives for a path, or with "*" for all others.
type answer struct {
	status int
	body   string
}

func TestTheWebCheck(t *testing.T) {
	missing, page := answer{404, "none"}, answer{200, "<h1>Shop</h1>"}
	for name, c := range map[string]struct {
		kind, path string
		site       map[string]answer
		want       findings.Verdict
	}{
		"a file is served":             {"file", "/b.sql", map[string]answer{"/b.sql": {200, "INSERT"}, "*": missing}, findings.Present},
		"a large file is served":       {"file", "/b.sql", map[string]answer{"/b.sql": {200, strings.Repeat("x", 5<<20)}, "*": missing}, findings.Present},
		"it was removed":               {"file", "/b.sql", map[string]answer{"*": missing}, findings.Fixed},
		"it is denied":                 {"file", "/b.sql", map[string]answer{"/b.sql": {403, ""}, "*": missing}, findings.Fixed},
		"everything is denied":         {"file", "/b.sql", map[string]answer{"*": {403, ""}}, findings.Unverified},
		"everything is one page":       {"file", "/b.sql", map[string]answer{"*": page}, findings.Fixed},
		"everything is some page":      {"file", "/b.sql", map[string]answer{"/b.sql": {200, "other"}, "*": page}, findings.Unverified},
		"it is redirected":             {"file", "/b.sql", map[string]answer{"*": {301, ""}}, findings.Unverified},
		"the site is down":             {"file", "/b.sql", map[string]answer{"*": {502, ""}}, findings.Unverified},
		"a repository behind one page": {"git", "/.git/", map[string]answer{"/.git/HEAD": {200, "ref: refs/heads/main\n"}, "*": page}, findings.Present},
		"only its HEAD is hidden":      {"git", "/.git/", map[string]answer{"/.git/config": {200, "repositoryformatversion = 0"}, "*": missing}, findings.Present},
		"the repository was removed":   {"git", "/.git/", map[string]answer{"*": missing}, findings.Fixed},
		"a folder is listed":           {"listing", "/f/", map[string]answer{"/f/": {200, "<title>Index of /f/"}, "*": missing}, findings.Present},
		"a folder has a page":          {"listing", "/f/", map[string]answer{"/f/": page, "*": missing}, findings.Fixed},
		"TRACE is echoed":              {"trace", "/", map[string]answer{"*": {200, "TRACE / HTTP/1.1\r\n"}}, findings.Present},
		"TRACE is refused":             {"trace", "/", map[string]answer{"*": {405, ""}}, findings.Fixed},
	} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a, ok := c.site[r.URL.Path]
			if !ok {
				a = c.site["*"]
			}
			w.WriteHeader(a.status)
			_, _ = io.WriteString(w, a.body)
		}))
		var check Check
		check.Env = map[string]string{}
		web(c.kind)(&check, findings.Finding{Location: site.URL + c.path})
		run := exec.CommandContext(t.Context(), "sh", "web.sh", c.kind)
		run.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "URL=" + strings.TrimPrefix(site.URL, "http:") + c.path}
		output, err := run.Output()
		if got, _ := check.Judge(string(output), 0); err != nil || got != c.want || Explain(string(output), "") == "" {
			t.Errorf("%s: got %s from %q (%v), want %s", name, got, output, err, c.want)
		}
		site.Close()
	}
}
