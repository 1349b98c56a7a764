package logfile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var now = time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC)

// brief writes what was read of a log, an entry a line, with the usual time and source left out.
func brief(log, zoneName string) string {
	zone, err := ParseZone(zoneName)
	if err != nil {
		return err.Error()
	}
	entries, err := Read([]byte(log), zone, now)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, e := range entries {
		text := fmt.Sprintf("%d: %s %s %d > %s %d %s %s %s %s via %s", e.Line, e.At.Format(time.RFC3339), e.Source, e.SourcePort, e.Destination, e.Port, e.Protocol, e.Host, e.Method, e.Path, e.Forwarded)
		if e.Problem != "" {
			text = fmt.Sprintf("%d: %s", e.Line, e.Problem)
		}
		text = strings.NewReplacer("via invalid IP", "", "> invalid IP 0", "", "2027-01-12T13:07:31Z", "T", "192.0.2.1 ", "S ").Replace(text)
		lines = append(lines, strings.Join(strings.Fields(text), " "))
	}
	return strings.Join(lines, "\n")
}

const (
	combined = `192.0.2.1 - - [12/Jan/2027:14:07:31 +0100] "GET /a?b=1 HTTP/1.1" 404 153 "-" "gobuster/3.5"`
	packet   = ` gw kernel: [ 81.5] [UFW BLOCK] IN=eth0 OUT= MAC=00:00 SRC=192.0.2.1 DST=203.0.113.7 LEN=44 TTL=50 PROTO=TCP SPT=50000 DPT=22 WINDOW=1024 SYN URGP=0`
	toSSH    = "T S 50000 > 203.0.113.7 22 tcp"
)

func TestForms(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(combined + "\r\n")
	for _, c := range []struct{ name, log, zone, want string }{
		{"combined", combined, "", "1: T S 0 GET /a?b=1"},
		{"from PowerShell", wide, "", "1: T S 0 GET /a?b=1"},
		{"with a virtual host", "Shop.example.com:443 " + combined, "", "1: T S 0 shop.example.com GET /a?b=1"},
		{"through syslog", "Jan 12 14:07:31 web nginx[7]: " + combined, "", "1: T S 0 GET /a?b=1"},
		{"forwarded", combined + ` "10.0.0.1, 198.51.100.3"`, "", "1: T S 0 GET /a?b=1 via 198.51.100.3"},
		{"escapes", `2001:db8::1 - ann lee [12/Jan/2027:13:07:31 +0000] "GET /\x22\"\xC3\xA9 x HTTP/1.1" 400 0`, "", `1: T 2001:db8::1 0 GET /""é x`},
		{"no request", `::ffff:192.0.2.1 - - [12/Jan/2027:13:07:31 +0000] "\x16\x03 \x01" 400 0`, "", "1: T S 0"},
		{"a visitor's text stays text", strings.Replace(combined, "gobuster/3.5", "SRC=198.51.100.9 DST=203.0.113.7", 1), "", "1: T S 0 GET /a?b=1"},
		{"a user's name stays text", `192.0.2.1 - 198.51.100.9 - x [12/Jan/2027:13:07:31 +0000] "GET / HTTP/1.1" 401 0`, "", "1: T S 0 GET /"},
		{"IIS", "#Software: IIS\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port c-ip\n2027-01-12 13:07:31 10.0.0.5 GET /a b=1 443 192.0.2.1\n" +
			"#Fields: date time c-ip cs-uri-stem\n2027-01-12 13:07:31 192.0.2.1 /b\n", "Asia/Tokyo", "3: T S 0 > 10.0.0.5 443 GET /a?b=1\n5: T S 0 /b"},
		{"IIS, pasted", "2027-01-12 13:07:31 10.0.0.5 GET /a - 80 - 192.0.2.1 curl/8 - 200 0 0 15", "", "1: T S 0 > 10.0.0.5 80 GET /a"},
		{"Windows Firewall", "#Time Format: Local\n#Fields: date time action protocol src-ip dst-ip src-port dst-port path\n\n2027-01-12 14:07:31 DROP TCP 192.0.2.1 203.0.113.7 50000 22 RECEIVE", "+01:00", "4: " + toSSH},
		{"Zeek", "#separator \\x09\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\n1799759251.25\tC1\t192.0.2.1\t50000\t203.0.113.7\t22\ttcp", "", "3: " + toSSH},
		{"ufw", "2027-01-12T14:07:31.123456+01:00" + packet, "", "1: " + toSSH},
		{"journalctl", "2027-01-12T14:07:31+0100" + packet, "", "1: " + toSSH},
		{"syslog", "Jan 12 14:07:31" + packet, "Europe/Berlin", "1: " + toSSH},
		{"syslog of last year", "Dec  3 14:07:31" + packet, "UTC", "1: 2026-12-03T14:07:31Z S 50000 > 203.0.113.7 22 tcp"},
		{"dmesg", "[Tue Jan 12 13:07:31 2027]" + packet, "utc", "1: " + toSSH},
		{"an ICMP error", "1799759251.5 SRC=192.0.2.1 DST=203.0.113.7 PROTO=ICMP TYPE=3 [SRC=203.0.113.7 DST=192.0.2.1 PROTO=UDP SPT=53 DPT=99 ]", "", "1: T S 0 > 203.0.113.7 0 icmp"},
		{"FortiGate", `date=2027-01-12 time=14:07:31 devname="fw 1" tz="+0100" srcip=192.0.2.1 srcport=50000 dstip=203.0.113.7 dstport=22 proto=6`, "", "1: " + toSSH},
		{"Caddy", `{"ts":1799759251.5,"request":{"remote_ip":"192.0.2.1","remote_port":"50000","method":"GET","host":"shop.example.com:8443","uri":"/a?b=1"}}`, "", "1: T S 50000 shop.example.com GET /a?b=1"},
		{"Suricata", `{"timestamp":"2027-01-12T14:07:31.000001+0100","src_ip":"192.0.2.1","src_port":50000,"dest_ip":"203.0.113.7","dest_port":22,"proto":"TCP"}`, "", "1: " + toSSH},
		{"a JSON array", "[\n {\n  \"TimeGenerated\": \"2027-01-12T13:07:31Z\",\n  \"SourceIp\": \"192.0.2.1\"\n },\n {\"ts\": 1799759251000, \"ip\": \"192.0.2.1\"}]", "", "2: T S 0\n6: T S 0"},
		{"through grep and a mail", "Jan\u00a012 13:07:31" + strings.Replace(packet, "192.0.2.1", "\x1b[01;31m\x1b[K192.0.2.1\x1b[m\x1b[K", 1), "UTC", "1: " + toSSH},
		{"CSV", "Firewall export\n\nTime (UTC);Source IP;Source Port;Destination IP;Destination Port;Protocol;Note\r\n12.01.2027 13:07:31;192.0.2.1;50000;203.0.113.7;22;TCP;\"two\nlines\"\n;;;\n" +
			"12.01.2027 13:07:31;192.0.2.1;50000;203.0.113.7;22;TCP;5\" disk\n12.01.2027 13:07:31;192.0.2.1;50000;203.0.113.7;22;TCP;3\" disk", "", "4: " + toSSH + "\n7: " + toSSH + "\n8: " + toSSH},
		{"Splunk", "_time,source,clientip,method,uri\n2027-01-12T14:07:31.000+0100,/var/log/a.log,192.0.2.1,GET,/a", "", "2: T S 0 GET /a"},
		{"Kibana", "\"@timestamp\",\"source.ip\",\"url.original\"\n\"Jan 12, 2027 @ 08:07:31.123\",\"192.0.2.1\",\"https://shop.example.com/a\"", "America/New_York", "2: T S 0 shop.example.com /a"},
		{"one date settles all", "Date,Time,Source\n1/12/2027,1:07:31 PM,192.0.2.1:50000\n1/13/2027,12:00 AM,192.0.2.1", "UTC", "2: T S 50000\n3: 2027-01-13T00:00:00Z S 0"},
		{"each bad line says why", "hello\n" + combined + "\n" + strings.Replace(combined, "192.0.2.1", "host.example.com", 1) + "\n[ 81.5] SRC=192.0.2.1", "",
			"1: " + errNoForm.Error() + "\n2: T S 0 GET /a?b=1\n3: its source, \"host.example.com\", is no address\n4: it has no date and time"},
	} {
		if got := brief(c.log, c.zone); got != c.want {
			t.Errorf("%s:\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

func TestWhatIsAmbiguousOrNoLogIsRefused(t *testing.T) {
	for _, c := range []struct{ log, zone, want string }{
		{combined + "\nJan 12 14:07:31" + packet, "", `line 2: "Jan 12 14:07:31" does not say its time zone`},
		{"time,src\n2027-01-12 14:07:31 IST,192.0.2.1", "", "does not say its time zone"},
		{"#Time Format: Local\n#Fields: date time src-ip\n2027-01-12 14:07:31 192.0.2.1", "", "does not say its time zone"},
		{"time,src\n01/12/2027 14:07:31,192.0.2.1", "UTC", `line 2: in "01/12/2027 14:07:31" either the day or the month`},
		{"Oct 25 02:30:00" + packet, "Europe/Berlin", "came twice in Europe/Berlin"},
		{combined, "EST", "is not a time zone"},
		{"\x1f\x8b\x08", "", "compressed with gzip"},
		{"when,who\n14:07,me", "", "no header above it names a time and a source"},
		{"\n#Software: IIS\n", "", "has no entries"},
		{strings.Repeat("\n", 250_001), "", "250,000 lines"},
	} {
		if got := brief(c.log, c.zone); !strings.Contains(got, c.want) {
			t.Errorf("%.80q gives %q, want %q", c.log, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{combined, "Jan 12 14:07:31" + packet, "time,src\n1/13/27 1:07 PM,\"192.0.2.1\"", `{"ts":1799759251,"ip":"::1"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		entries, _ := Read(log, time.UTC, now)
		for _, e := range entries {
			if e.Problem == "" && (!e.Source.IsValid() || inRange(e.At) != nil) {
				t.Errorf("read as %+v", e)
			}
		}
	})
}
