package mcp

import (
	"context"

	"engage/engagement"
	"engage/web/client"
)

func (t tools) coverage() {
	addWithin(t, "get_coverage", reads, "Read how much of the scope has been tested, by the packets that left: in all, by target and by host, and what is still untried.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			Offset int `json:"offset,omitempty" jsonschema:"The next_offset of the result before, for long lists."`
		}) (any, error) {
			coverage, err := c.Coverage(ctx, name)
			if err != nil {
				return nil, err
			}
			return describeCoverage(coverage, max(in.Offset, 0)), nil
		})
}

// describeCoverage gives the same stretch of each list, as long as fits for all of them.
func describeCoverage(c engagement.Coverage, from int) result {
	lists := map[string][]any{"targets": {}, "untried": {}, "untrusted_hosts": {}}
	for _, target := range c.Targets {
		lists["targets"] = append(lists["targets"], result{
			"line": target.Line, "target": target.Target, "ports": clip(target.Ports, 300), "hosts": target.CoverageCounts, "depth": target.CoverageDepth,
		})
	}
	for _, hosts := range c.Untried {
		lists["untried"] = append(lists["untried"], hosts)
	}
	for _, host := range c.Hosts { // under a wildcard, a target can choose the name
		host.Host = clip(host.Host, 300)
		lists["untrusted_hosts"] = append(lists["untrusted_hosts"], host)
	}
	length, more := max(len(c.Targets), len(c.Untried), len(c.Hosts)), false
	for key, list := range lists {
		lists[key] = list[min(from, len(list)):]
		if fitting := len(fit(lists[key], maxText, whole)); fitting < len(lists[key]) {
			length, more = min(length, max(fitting, 1)), true
		}
	}
	out := result{"revision": c.Revision, "hosts": c.CoverageCounts, "depth": c.CoverageDepth}
	for key, list := range lists {
		out[key] = list[:min(length, len(list))]
	}
	if more {
		out["next_offset"] = from + length
	}
	if unlisted := c.MoreTargets + c.MoreUntried + c.MoreHosts; unlisted > 0 {
		out["not_listed"] = unlisted
	}
	return out
}
