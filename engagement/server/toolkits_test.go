package server

import (
	"testing"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

func TestAToolkitIsListedWithWhatItsWorkerSaysOfIt(t *testing.T) {
	s := newStage(t)
	p := s.puppet("one", 1)
	answerWith(p, wire.ListImages, func() []wire.HeldImage {
		return []wire.HeldImage{{Name: "recon", Contents: engagement.Contents{Programs: []string{"nmap"}}}}
	})
	p.say(wire.Beat{}) // after which NATS knows that it listens
	if list := must(s.Images(t.Context(), owner)); len(list) != 1 || len(list[0].Programs) != 1 {
		t.Errorf("the toolkits are %+v", list)
	}
}
