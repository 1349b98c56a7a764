package impact

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"engage/scope"
)

func TestJudge(t *testing.T) {
	for class, lines := range map[scope.Impact][]string{
		scope.Ordinary: {
			"nmap -sV -sC -A -p- $HOST", "nmap --script default,http-title.nse,+ssl-cert 192.0.2.1", "nmap --script-help dos",
			"nmap --script 'default and safe' --script-args dos=1", "nmap --script /usr/share/nmap/scripts/banner.nse",
			"nmap --script 'http-* and not (intrusive or brute or dos or exploit or fuzzer)'",
			"echo 'next: nmap --script dos' >> notes", "grep -r 'sqlmap --os-shell' .", "cat > notes <<END\nnmap --script dos\nEND",
			"nmap -p 22 192.0.2.1; other --script dos", "# nmap --script dos", "ls /usr/share/nmap",
			"sqlmap -u 'http://a.example/?id=1' --batch --dump --os Linux --risk=2 -r request -p id --privileges",
			"sqlmap --sql-query 'SELECT 1;'",
		},
		scope.Intrusive: {
			"nmap --script ssh-brute", "nmap -script=default,ssl-enum-ciphers", "nmap --script 'vuln and not dos'", "nmap --script 'ssh-*'",
			"nmap --script ./own.nse", "nmap --script $UNSET", `for s in a b; do nmap --script "safe and not $s"; done`,
			"nmap --script clamav-exec", "sqlmap -c saved.ini", "sqlmap -z flu,bat",
		},
		scope.Destructive: {
			"nmap --script dos", "nmap --script=vuln", "nmap --script all", "nmap --script 'not safe'", "nmap --script banner --script DOS",
			"nmap --script 'safe or http-slowloris'", "nmap --script +http-slowloris.nse", `nmap --script d\os`,
			"cd out && sudo timeout 60 /usr/bin/nmap --script dos | tee log", `sh -c "bash -lc 'nmap --script dos'"`, "x=$(nmap --script dos)",
			"S=dos; nmap --script $S", `O="--script dos"; nmap $O`, "nmap --script $GIVEN", "T=nmap; $T --script dos", "eval 'nmap --script dos'",
			"echo 'nmap --script dos' | sh", "bash <<END\nnmap --script dos\nEND", "nmap --script dos\nif (", "nmap \\\n --script dos",
			"sh /engage/given.sh", `python3 -c 'import subprocess; subprocess.run(["nmap", "--script", "dos"])'`,
			"sqlmap --os-shell", "sqlmap --os-sh", "sqlmap -os-cmd=id", "python3 sqlmap.py --file-write a --file-dest b", "sqlmap --risk 3",
			"sqlmap --sql-query 'DELETE FROM t'", "sqlmap --sql-query='select 1; drop table t'", "sqlmap --sql-query 'select 1 into t'",
		},
	} {
		for _, line := range lines {
			got := Judge(Command{
				Argv: []string{"bash", "-c", line}, Env: map[string]string{"GIVEN": "dos"},
				Files: map[string][]byte{"given.sh": []byte("#!/bin/sh\nnmap --script dos\n")},
			})
			if got.Class != class || (class == scope.Ordinary) != (len(got.Calls) == 0) {
				t.Errorf("%s: got %+v, want %s", line, got, class)
			}
		}
	}
}

func TestWhatMultipliesIsCutShort(t *testing.T) {
	for _, line := range []string{
		"a='nmap x'; " + strings.Repeat("a=$a$a; ", 100) + "$a",
		`a='eval "$a" nmap'; eval "$a"`,
		"nmap --script " + strings.Repeat("safe,", 1<<18),
	} {
		if got := Judge(Command{Argv: []string{"sh", "-c", line}}); got.Class != scope.Intrusive {
			t.Errorf("%.40s: got %s", line, got.Class)
		}
	}
	if got := Judge(Command{Input: strings.Repeat("(", 1<<20) + "\nnmap --script dos"}); got.Class != scope.Destructive {
		t.Errorf("after a line too deep to read: got %s", got.Class)
	}
}

var update = flag.Bool("update", false, "write nmap-scripts.txt from the nmap that is installed")

// The toolkits and the tests both have Debian's nmap.
func TestTheTableIsNmaps(t *testing.T) {
	db, err := os.ReadFile("/usr/share/nmap/scripts/script.db")
	if err != nil && testing.Short() {
		t.Skip("nmap is not installed")
	} else if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	for line := range strings.Lines(string(db)) {
		words := strings.Join(regexp.MustCompile(`"[^"]+"`).FindAllString(line, -1), " ")
		want.WriteString(strings.NewReplacer(`.nse"`, "", `"`, "").Replace(words) + "\n")
	}
	if *update {
		if err := os.WriteFile("nmap-scripts.txt", []byte(want.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if scriptTable != want.String() {
		t.Error("nmap-scripts.txt differs from nmap's own list; run go generate")
	}
	if c := worst(judgeRule("default"), judgeRule("version")); c != (concern{}) {
		t.Errorf("-sC and -sV are not looked at, but %s", c.why)
	}
}
