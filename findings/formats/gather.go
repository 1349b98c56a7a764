package formats

import (
	"cmp"

	"engage/findings"
)

// gathered holds services that are not handed over yet. Most tools write a line
// for each path or check, and each line would otherwise be a service.
type gathered struct {
	services []findings.Service
	at       map[findings.Asset]int
	size     int // services, paths and technologies
}

// gather notes an open port and its host. Without a port it does nothing, unless
// there are paths that would be lost.
func (p *parser) gather(s findings.Service) {
	g := &p.gathered
	if s.Asset = s.Asset.Normal(); s.Port == 0 && len(s.Paths) == 0 {
		return
	}
	s.Seen = p.when
	s = s.Normal()
	g.size += len(s.Paths) + len(s.Technologies)
	if i, known := g.at[s.Asset]; known {
		// Merging the lists at each line would take quadratic time.
		old := g.services[i]
		paths, technologies := append(old.Paths, s.Paths...), append(old.Technologies, s.Technologies...) //nolint:gocritic // they go back below
		old.Paths, old.Technologies, s.Paths, s.Technologies = nil, nil, nil, nil
		merged := old.Merge(s)
		merged.Paths, merged.Technologies, merged.Seen = paths, technologies, cmp.Or(s.Seen, old.Seen)
		g.services[i] = merged
	} else {
		if g.at == nil {
			g.at = map[findings.Asset]int{}
		}
		g.at[s.Asset], g.services, g.size = len(g.services), append(g.services, s), g.size+1
	}
	if g.size >= findings.MaxPaths {
		p.flush()
	}
}

// flush hands over what was gathered.
func (p *parser) flush() {
	for _, s := range p.gathered.services {
		if s.Address != "" {
			h := findings.Host{Address: s.Address, Up: true, Seen: s.Seen}
			if s.Hostname != "" {
				h.Names = []string{s.Hostname}
			}
			emit(p, p.handler.Host, h)
		}
		p.summary.Services++
		emit(p, p.handler.Service, s.Normal())
	}
	p.gathered = gathered{}
}
