package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/internal/safe"
)

func (c *composer) services() {
	if len(c.Services) == 0 {
		return
	}
	services := slices.SortedFunc(slices.Values(c.Services), func(a, b engagement.Service) int { return compareAssets(a.Asset, b.Asset) })
	table(&c.flow, "services", "Open port|Service|What it says of itself", services, 0, func(s engagement.Service) []line {
		at, name := text(code(s.Endpoint())), text(s.Name)
		if s.OutOfScope {
			at = text(at, " ", tag("outside the scope"))
		}
		if s.TLS {
			name = text(name, " over TLS")
		} else if s.Name != "" && !s.Probed {
			name = text(name, " ", muted("(by its port)"))
		}
		says := []string{s.Product, s.Version, s.Info, s.Banner}
		for _, t := range s.Technologies {
			says = append(says, "·", t.Name, t.Version)
		}
		return row(at, name, safe.Shorten(strings.TrimPrefix(strings.Join(strings.Fields(strings.Join(says, " ")), " "), "· "), 200))
	})
}
