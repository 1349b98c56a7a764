package scope

import (
	"strings"
	"testing"
)

func TestFollowOn(t *testing.T) {
	const rest = "targets:\n  - 192.0.2.0/24 # the DMZ\nexclude: [192.0.2.9]\n"
	for _, c := range []struct {
		earlier string
		next    Sequel
		want    string
	}{
		{
			"name: a\nauthorization: {client: Shop, reference: S-1}\nwindow: {start: 2026-01-05, end: 2026-01-09, timezone: UTC}\n" + rest + "plan: [nmap]\n",
			Sequel{Name: "b", Reference: "2027", End: "2027-06-30"},
			"name: b\nfollows: a\nauthorization: {client: Shop, reference: \"2027\"}\nwindow: {end: \"2027-06-30\", timezone: UTC}\n" + rest + "plan: [nmap]\n",
		},
		{
			"\ufeff" + strings.ReplaceAll("name: b\nfollows: a\nauthorization:\n  reference: S-2\nwindow:\n  end: 2026-01-09\n"+rest+"plan: [nmap]\n", "\n", "\r\n"),
			Sequel{Name: "c", NoPlan: true},
			"name: c\nfollows: b\nauthorization:\n  reference: " + NoReference + "\n" + rest,
		},
	} {
		got, err := FollowOn([]byte(c.earlier), c.next)
		if err != nil || string(got) != c.want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, c.want)
		}
		if _, err := Parse(got); err != nil {
			t.Errorf("%s is refused: %v", c.next.Name, err)
		}
	}
}
