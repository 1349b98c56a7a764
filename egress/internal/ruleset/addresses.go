package ruleset

import (
	"go4.org/netipx"

	"engage/egress/internal/nft"
)

// Addresses is a set of them for each family that has any. The zero Addresses is empty.
type Addresses [2]*nft.Set

// NewAddresses takes ranges that are sorted, and neither overlap nor touch.
func NewAddresses(name string, ranges []netipx.IPRange) (a Addresses) {
	for i, f := range nft.Families {
		set := &nft.Set{Name: name + f.Suffix, Key: []nft.Type{f.Address}, Interval: true}
		for _, r := range ranges {
			if nft.Index(r.From()) == i {
				set.Elements = append(set.Elements, nft.Element{From: []nft.Value{nft.Addr(r.From())}, To: []nft.Value{nft.Addr(r.To())}})
			}
		}
		if len(set.Elements) > 0 {
			a[i] = set.Seal()
		}
	}
	return a
}

func (a Addresses) sets() (sets []*nft.Set) {
	for _, set := range a {
		if set != nil {
			sets = append(sets, set)
		}
	}
	return sets
}

// destinations returns, for each family that has any, the match of a packet to one.
func (a Addresses) destinations() (matches []nft.Term) {
	for i, set := range a {
		if set != nil {
			matches = append(matches, set.Holds(nft.Families[i].Dst))
		}
	}
	return matches
}
