package e2e_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"engage/test/lab"
)

// A journal is what a server was asked.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		j.mu.Lock()
		j.lines = append(j.lines, fmt.Sprint(r.Method, " ", r.Host, r.RequestURI))
		j.mu.Unlock()
		next.ServeHTTP(w, r)
	})
}

func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := j.lines
	j.lines = nil
	return strings.Join(lines, "\n")
}

// careless is an API that wants a token, and says it back in three ways.
func careless(token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")
		w.Header().Set("X-Echo", authorization)
		if authorization != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		json.NewEncoder(w).Encode(map[string]string{
			"path": r.URL.Path, "echo": authorization, "query": url.QueryEscape(authorization), "base64": base64.StdEncoding.EncodeToString([]byte(authorization)),
		})
	})
}

// toolServer has a wheel, a Debian package and a git repository. It would take a push.
func toolServer(t *testing.T) http.Handler {
	dir := lab.TempDir(t)
	setUp := exec.Command("sh", "-ec", `
		mkdir -p deb/DEBIAN deb/usr/share/labtool www/debian www/simple/labtool work
		printf 'Package: labtool\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: a tool\n' | tee www/debian/Packages >deb/DEBIAN/control
		echo 'from apt' >deb/usr/share/labtool/note
		dpkg-deb -Zgzip --build deb www/debian/labtool.deb
		echo '<a href="labtool-1-py3-none-any.whl">labtool-1-py3-none-any.whl</a>' >www/simple/labtool/index.html
		cd work; git init -q; echo 'from git' >note; git add note; git -c user.name=lab -c user.email=lab@example.org commit -qm 'Add a note'
		git clone -q --bare . ../tool.git; git -C ../tool.git config http.receivepack true`)
	setUp.Dir = dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, text := range map[string]string{
		"labtool.py":                   "print('from pip')\n",
		"labtool-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: labtool\nVersion: 1\n",
		"labtool-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"labtool-1.dist-info/RECORD":   "",
	} {
		w, _ := archive.Create(name)
		io.WriteString(w, text)
	}
	archive.Close()
	www := filepath.Join(dir, "www")
	deb, _ := os.ReadFile(filepath.Join(www, "debian/labtool.deb"))
	index, _ := os.ReadFile(filepath.Join(www, "debian/Packages"))
	for name, data := range map[string][]byte{
		"simple/labtool/labtool-1-py3-none-any.whl": wheel.Bytes(),
		"debian/Packages": fmt.Appendf(index, "Filename: labtool.deb\nSize: %d\nSHA256: %x\n", len(deb), sha256.Sum256(deb)),
	} {
		if err := os.WriteFile(filepath.Join(www, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // a worker that is killed would leave an idle one to close off the record
		if strings.HasPrefix(r.URL.Path, "/tool.git/") {
			backend.ServeHTTP(w, r)
		} else {
			http.FileServer(http.Dir(www)).ServeHTTP(w, r)
		}
	})
}
