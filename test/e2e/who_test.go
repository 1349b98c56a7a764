package e2e_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestWhoReadsAWebServersLog(t *testing.T) {
	b := onNamespaceUplink(t)
	const shop, words = "203.0.113.30", 150
	dir := lab.TempDir(t)
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	log := write("access.log", "")
	nginx := exec.Command("nginx", "-e", "stderr", "-c", write("nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid %[1]s/pid; events {}
		http {
			access_log %[1]s/access.log;
			client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
			server { listen %[2]s:80; location / { return 404; } location = /admin { return 200; } }
		}`, dir, shop)))
	nginx.Stderr = t.Output()
	if err := b.site.DMZ.Start(nginx); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = nginx.Process.Kill(), nginx.Wait() })
	other := b.site.DMZ // the router forwards for engage alone
	rig.Eventually(t, "nginx", func() bool {
		conn, err := other.Dial(t.Context(), "tcp", shop+":80")
		return err == nil && conn.Close() == nil
	})

	list := "admin\nmy files\ncafé\nsearch?q=a+b\n" + strings.Repeat("long", 200) + "\n"
	for i := range words - 5 {
		list += fmt.Sprintf("word%d\n", i)
	}
	b.Open(t, "shop", b.via()+"targets: ["+shop+"]")
	// The default toolkit has no gobuster, and this machine's is the same Debian's.
	b.Must(t, "run", "shop", "--file", "/usr/bin/gobuster", "--file", write("words.txt", list), "--", "./gobuster", "dir", "-q", "-u", "http://"+shop, "-w", "words.txt")
	run := b.LastRun(t, "shop")
	// Within moments, another client asks for the same pages with the same program.
	other.Run(t, "gobuster", "dir", "-q", "-u", "http://"+shop, "-w", filepath.Join(dir, "words.txt"))

	var answer engagement.WhoLogAnswer
	rig.Eventually(t, "an answer for every line", func() bool {
		answer = engagement.WhoLogAnswer{}
		b.JSON(t, &answer, "who", log)
		return answer.Unknown == 0
	})
	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if len(answer.Lines) != len(lines) || answer.Yes < words || answer.No < words {
		t.Fatalf("of %d lines, %d have answers: %d yes and %d no", len(lines), len(answer.Lines), answer.Yes, answer.No)
	}
	ours := map[netip.Addr]bool{}
	for _, p := range rig.To(shop, b.site.AtDMZ.Packets(t)) {
		ours[p.Src] = true
	}
	visitors, _, _ := strings.Cut(lines[len(lines)-1], " ")
	delete(ours, netip.MustParseAddr(visitors))
	for i, l := range answer.Lines {
		from, _, _ := strings.Cut(lines[i], " ")
		if want := ours[netip.MustParseAddr(from)]; want != (l.Answer == engagement.WhoYes && l.Run == run.ID && l.Basis == engagement.ByRequest) || !want && l.Answer != engagement.WhoNo {
			t.Errorf("%s\nis answered with %+v", lines[i], l)
		}
	}
	expect(t, b.Try(t, "who", log), 0, fmt.Sprint(answer.Yes, " yes, ", answer.No, " no"), run.ID, "./gobuster dir")
	expect(t, b.Try(t, "who", lines[0]), 0, "1 yes", run.ID, "by its request")
	expect(t, b.Try(t, "who", "Jan 12 14:07:31 gw kernel: SRC=192.0.2.1 DST="+shop), 1, "does not say its time zone", "--zone")
}
