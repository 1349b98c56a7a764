package netns

import (
	"testing"

	"engage/test/lab"
)

func TestAClosedNamespaceNeverStandsForTheHosts(t *testing.T) {
	lab.NeedRoot(t)
	n, err := New()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := n.Links.LinkByName("lo"); err != nil {
		t.Fatal(err)
	}
	n.Close()
	if _, err := n.Links.LinkByName("lo"); err == nil {
		t.Error("its handle still finds a loopback interface")
	}
	if err := n.Do(func() error { return nil }); err == nil {
		t.Error("it can still be entered")
	}
}
