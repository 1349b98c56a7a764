package findings

// A Diff is the difference between two sets, each record counted once. Gone
// does not mean fixed: only a [Retest] can say that.
type Diff[T any] struct {
	New  []T `json:"new"`  // only in the later set
	Gone []T `json:"gone"` // only in the earlier set
	Both []T `json:"both"` // as the later set has them
}

// Compare matches two sets of findings, services or hosts by their keys. The
// records keep their order.
func Compare[T interface{ Key() string }](earlier, later []T) Diff[T] {
	d := Diff[T]{New: []T{}, Gone: []T{}, Both: []T{}}
	before, listed := map[string]bool{}, map[string]bool{}
	for _, record := range earlier {
		before[record.Key()] = true
	}
	for _, record := range later {
		key := record.Key()
		switch {
		case listed[key]:
		case before[key]:
			d.Both = append(d.Both, record)
		default:
			d.New = append(d.New, record)
		}
		listed[key] = true
	}
	for _, record := range earlier {
		if key := record.Key(); !listed[key] {
			d.Gone, listed[key] = append(d.Gone, record), true
		}
	}
	return d
}
