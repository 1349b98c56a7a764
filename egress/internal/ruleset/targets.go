package ruleset

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"engage/egress/internal/nft"
	"engage/scope"
)

// OwnCaps lead addresses to the chains of their caps. The zero OwnCaps is empty.
type OwnCaps struct {
	sets  [2]*nft.Set // by family; nil if it has none
	rates []int64
}

// NewOwnCaps takes ranges that are sorted and disjoint.
func NewOwnCaps(name string, caps []scope.Cap) *OwnCaps {
	var o OwnCaps
	rates := map[int64]string{}
	for _, c := range caps {
		i, rate := nft.Index(c.First), coarse(c.PacketsPerSecond)
		if o.sets[i] == nil {
			f := nft.Families[i]
			o.sets[i] = &nft.Set{Name: name + f.Suffix, Key: []nft.Type{f.Address}, Interval: true, Gotos: true}
		}
		if rates[rate] == "" {
			rates[rate] = capChain(rate)
		}
		o.sets[i].Elements = append(o.sets[i].Elements, nft.Element{From: []nft.Value{nft.Addr(c.First)}, To: []nft.Value{nft.Addr(c.Last)}, Chain: rates[rate]})
	}
	for _, set := range o.sets {
		if set != nil {
			set.Seal()
		}
	}
	o.rates = slices.Collect(maps.Keys(rates))
	return &o
}

// coarse rounds a cap down, by less than 2%. Each cap needs a chain, and so
// 10,000 that all differ need 500.
func coarse(rate int64) int64 {
	spare := max(bits.Len64(uint64(rate))-7, 0)
	return rate >> spare << spare
}

func capChain(rate int64) string { return "at_" + strconv.FormatInt(rate, 10) }

// perTarget adds the sets and chains of the caps on single addresses, and returns
// the rules that choose among them. The cost of that does not depend on how many caps there are.
func (c Caps) perTarget(t *nft.Table) (choose []nft.Rule) {
	var rates []int64
	for _, own := range []*OwnCaps{c.Named, c.Own} {
		if own == nil {
			continue
		}
		rates = append(rates, own.rates...)
		for i, set := range own.sets {
			if set != nil {
				t.Sets, choose = append(t.Sets, set), append(choose, nft.Rule{set.Holds(nft.Families[i].Dst)})
			}
		}
	}
	if c.PerTarget > 0 {
		rates, choose = append(rates, c.PerTarget), append(choose, nft.Rule{nft.Goto(capChain(c.PerTarget))})
	}
	if len(rates) == 0 {
		return nil
	}
	var buckets [2]*nft.Set
	for i, f := range nft.Families {
		buckets[i] = &nft.Set{Name: "buckets" + f.Suffix, Key: []nft.Type{f.Address, nft.TypeMark}, Live: true, Meter: 1 << 18}
	}
	t.Sets = append(t.Sets, buckets[:]...)
	slices.Sort(rates)
	for _, rate := range slices.Compact(rates) {
		t.Chains = append(t.Chains, metered(capChain(rate), float64(rate)*c.TargetShare, buckets))
	}
	return choose
}

// metered returns a chain that lets each address have a rate. A share of a low cap
// is seldom a whole number, so it is then counted by the minute.
func metered(name string, perSecond float64, buckets [2]*nft.Set) nft.Chain {
	limit, perMinute := packetLimit(uint64(perSecond), false), max(uint64(perSecond*60), 1)
	if perMinute != 60*limit.Rate {
		limit.Rate, limit.PerMinute = perMinute, true
	}
	// A bucket keeps the rate that it was made with, so the rate is a part of its key.
	c := chain(name, nft.Rule{nft.PacketMark.Set(nft.Mark(uint32(min(perMinute, math.MaxUint32))))})
	for i, f := range nft.Families {
		bucket := nft.Meter{Set: buckets[i], Key: []nft.Field{f.Dst, nft.PacketMark}, Limit: limit}
		c.Rules = append(c.Rules, nft.Rule{bucket, nft.PacketMark.Set(nft.Mark(0)), nft.Return})
	}
	c.Rules = append(c.Rules, over(ByTargetCap))
	return c
}
