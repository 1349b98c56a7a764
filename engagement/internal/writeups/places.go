package writeups

import (
	"context"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

const maxPlaces = 256

// withPlaces returns the places, and after them those targets that are not among them.
func withPlaces(ctx context.Context, tx *txn.Tx, places []findings.Place, targets []string) ([]findings.Place, error) {
	given := make([]findings.Place, len(targets))
	for i, target := range targets {
		var err error
		if given[i], err = findings.ParsePlace(target); err != nil {
			return nil, txn.Invalid("%v", err)
		}
	}
	if err := tx.Conceal(ctx, &given); err != nil {
		return nil, err
	}
	places = slices.Clone(places)
	for _, p := range given {
		if !slices.ContainsFunc(places, func(known findings.Place) bool { return known.Is(p.String()) }) {
			places = append(places, p)
		}
		if len(places) > maxPlaces {
			return nil, engagement.Refuse(engagement.CodeTooLarge, "a finding has at most %d places, besides those of merged findings", maxPlaces)
		}
	}
	return places, nil
}

// flagOutside flags a finding of which any place is outside the scope.
func flagOutside(ctx context.Context, tx *txn.Tx, f *inventory.Finding) error {
	sc, err := tx.Scope(ctx)
	if err == nil {
		f.OutOfScope = slices.ContainsFunc(results.Assets(f.OwnPlaces()), results.OutsideOf(sc))
	}
	return err
}

func isAt(f *inventory.Finding, target string) bool {
	return slices.ContainsFunc(f.OwnPlaces(), func(p findings.Place) bool { return p.Is(target) })
}

// move adds and removes places.
func (st *step) move(ctx context.Context, add, remove []string) error {
	if len(add)+len(remove) == 0 {
		return nil
	}
	f := st.finding
	before := f.OwnPlaces()
	after := slices.Clone(before)
	for _, target := range remove {
		if isAt(f, target) {
			after = slices.DeleteFunc(after, func(p findings.Place) bool { return p.Is(target) })
		} else if i := slices.IndexFunc(f.Members, func(m *inventory.Finding) bool { return isAt(m, target) }); i >= 0 {
			return txn.Invalid("%.200q came with %s; split that off to take it away", target, f.Members[i].ID)
		} else {
			return txn.Invalid("%.200q is no place of %s", target, f.ID)
		}
	}
	after, err := withPlaces(ctx, st.tx, after, add)
	if err != nil || slices.Equal(before, after) {
		return err
	}
	f.Places = append([]findings.Place{}, after...)
	st.changed("targets", lacking(before, after), lacking(after, before))
	return flagOutside(ctx, st.tx, f)
}

// lacking lists the places that are not among others, one a line.
func lacking(places, others []findings.Place) string {
	var lines []string
	for _, p := range places {
		if !slices.Contains(others, p) {
			lines = append(lines, p.String())
		}
	}
	return strings.Join(lines, "\n")
}
