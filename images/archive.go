package images

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	suite        = "bookworm"
	guestKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// archiveKeys are the public keys of Debian 12, which older hosts such as Ubuntu
// 22.04 lack. They are the files debian-archive-bookworm-*.gpg of the package
// debian-archive-keyring 2023.3+deb12u2, joined in the order of their names.
//
//go:embed bookworm.gpg
var archiveKeys []byte

// An archive is where Debian's packages come from. Its URLs may hold
// credentials. Whatever it serves must be signed by Debian's own keys.
type archive struct{ main, security string }

var errNoArchive = errors.New("this host's apt knows no Debian archive; on Debian run `apt-get update`, " +
	"and on Ubuntu, Kali and others set ENGAGE_MIRROR to the URL of a Debian mirror")

// findArchive returns the mirror if one is set, or else the host's own.
func findArchive(ctx context.Context, mirror string) (*archive, error) {
	if mirror != "" {
		return parseMirror(mirror)
	}
	out, err := output(tool(ctx, "apt-get", "indextargets", "--format", "$(ORIGIN)|$(LABEL)|$(REPO_URI)", "Identifier: Packages"))
	if err != nil {
		return nil, errors.Join(errNoArchive, err)
	}
	return hostArchive(string(out))
}

func parseMirror(mirror string) (*archive, error) {
	urls := strings.Fields(mirror)
	for i, u := range urls {
		urls[i] = strings.TrimRight(u, "/")
	}
	if len(urls) == 1 {
		urls = append(urls, urls[0]+"-security")
	}
	if len(urls) != 2 || !isWebURL(urls[0]) || !isWebURL(urls[1]) {
		return nil, fmt.Errorf("mirror %q is not an http or https URL, or two of them: the archive and its security archive", withoutCredentials(mirror))
	}
	return &archive{urls[0], urls[1]}, nil
}

// hostArchive picks Debian's own from apt's sources, given as lines of
// ORIGIN|LABEL|URL. It goes by origin because third parties name their suites
// after Debian's. Any release will do, as one archive holds them all.
func hostArchive(targets string) (*archive, error) {
	byLabel := map[string]string{}
	for line := range strings.Lines(targets) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 3)
		if len(fields) != 3 || fields[0] != "Debian" || byLabel[fields[1]] != "" {
			continue
		}
		if u := firstMirror(strings.TrimRight(fields[2], "/")); isWebURL(u) {
			byLabel[fields[1]] = u
		}
	}
	if byLabel["Debian"] == "" {
		return nil, errNoArchive
	}
	return parseMirror(byLabel["Debian"] + " " + byLabel["Debian-Security"])
}

// firstMirror follows a source that names a list of mirrors, as those of
// Debian's cloud images do. Any other source is returned as it is.
func firstMirror(source string) string {
	path, ok := strings.CutPrefix(source, "mirror+file:")
	if !ok {
		return source
	}
	list, _ := os.ReadFile(path) // an unreadable list names no mirror
	for line := range strings.Lines(string(list)) {
		if fields := strings.Fields(line); len(fields) > 0 && isWebURL(fields[0]) {
			return fields[0]
		}
	}
	return ""
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && !strings.ContainsAny(s, " \t\r\n\"")
}

var credentials = regexp.MustCompile(`://[^/\s]*@`)

func withoutCredentials(s string) string { return credentials.ReplaceAllString(s, "://") }

// sources returns the archive as a sources.list.
func (a *archive) sources(keyring string) string {
	// apt undoes the escapes, which a path with a space or a bracket needs.
	deb := "deb [signed-by=" + (&url.URL{Path: keyring}).EscapedPath() + "]"
	return fmt.Sprintf("%[1]s %[2]s %[4]s main\n%[1]s %[2]s %[4]s-updates main\n%[1]s %[3]s %[4]s-security main\n", deb, a.main, a.security, suite)
}

// settings returns, in apt.conf's syntax, how this host reaches the archive:
// its proxies and where it keeps its logins. None of that stays in an image.
func (a *archive) settings(ctx context.Context) (string, error) {
	var conf strings.Builder
	conf.WriteString(`Acquire::Languages "none";
Acquire::Retries "3";
Dir::Etc::netrc "/etc/apt/auth.conf";
Dir::Etc::netrcparts "/etc/apt/auth.conf.d";
`)
	if u, err := url.Parse(a.main); err == nil {
		if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); proxy != nil {
			fmt.Fprintf(&conf, "Acquire::%s::Proxy %q;\n", u.Scheme, proxy)
		}
	}
	out, err := output(tool(ctx, "apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https"))
	conf.Write(out)
	return conf.String(), err
}

// prepareApt checks the host and writes the sources and settings that both
// apt and mmdebstrap are given, once for each build. They are files because
// any user can read a command line.
func (b *build) prepareApt(ctx context.Context) error {
	if b.apt != nil {
		return nil
	}
	a, err := b.checkBuild(ctx)
	if err != nil {
		return err
	}
	settings, err := a.settings(ctx)
	if err != nil {
		return err
	}
	b.apt = a
	// Outside the scratch space, which apt's own account cannot enter.
	keyring := filepath.Join(b.store.dir, suite+".gpg")
	return errors.Join(
		b.store.write(keyring, archiveKeys),
		os.WriteFile(b.store.work("sources.list"), []byte(a.sources(keyring)), 0o600),
		os.WriteFile(b.store.work("settings.conf"), []byte(settings), 0o600),
	)
}
