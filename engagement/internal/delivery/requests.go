package delivery

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// Requests lists the HTTP requests of an engagement's guests, and the connections that were not read.
func (s *Delivery) Requests(ctx context.Context, a engagement.Actor, name string, f engagement.RequestFilter) (engagement.Page[engagement.Request], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Request], err error) {
		statuses, err := parseStatuses(f.Status)
		if err != nil {
			return page, err
		}
		within, _ := results.ParsePrefix(f.Host) // or else it is a name
		if host, ok := scope.NormalName(f.Host); ok {
			f.Host = host
		}
		if page, err = s.db.RequestsOf(e.ID).Search(ctx, f, within, statuses); err != nil {
			return page, err
		}
		return page, nameRequesters(ctx, s.db.Queries, page.Items)
	})
}

// Request returns one request, with what was kept of it and of its answer.
func (s *Delivery) Request(ctx context.Context, a engagement.Actor, name string, id int64) (engagement.Request, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Request, error) {
		request, err := s.db.RequestsOf(e.ID).One(ctx, id)
		if err != nil {
			return request, err
		}
		named := []engagement.Request{request}
		err = nameRequesters(ctx, s.db.Queries, named)
		return named[0], err
	})
}

// nameRequesters fills in who may have sent each request.
func nameRequesters(ctx context.Context, q store.Queries, requests []engagement.Request) error {
	vms := map[string]bool{}
	for _, r := range requests {
		vms[r.VM] = true
	}
	histories, err := q.Histories(ctx, slices.Collect(maps.Keys(vms)), false)
	if err != nil {
		return fmt.Errorf("read what was done in the VMs: %w", err)
	}
	for i, r := range requests {
		requests[i].Actor = histories[r.VM].Candidates(attribution.Traffic{First: r.At, Last: r.At, Port: r.Port}).Actors()
	}
	return nil
}

var statusList = regexp.MustCompile(`^[1-9](\d\d|xx)(,[1-9](\d\d|xx))*$`)

// parseStatuses returns the statuses that a filter wants, or nil for all. A request without an answer has 0.
func parseStatuses(text string) ([]int, error) {
	if text == "" {
		return nil, nil
	}
	list, others := strings.CutPrefix(strings.ToLower(strings.ReplaceAll(text, " ", "")), "!")
	if !statusList.MatchString(list) {
		return nil, txn.Invalid("%q is no list of statuses; write it as in 200,3xx, or !404 for all others", text)
	}
	statuses := []int{}
	for status := range 1000 {
		listed := status >= 100 && (strings.Contains(list, strconv.Itoa(status)) || strings.Contains(list, strconv.Itoa(status/100)+"xx"))
		if listed != others {
			statuses = append(statuses, status)
		}
	}
	return statuses, nil
}
