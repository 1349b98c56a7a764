package txn

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// maxMeanings is how many IDs the refusal of an ambiguous one lists.
const maxMeanings = 5

var (
	shortID = regexp.MustCompile(`^([a-z]+)-[a-z2-7]{1,11}$`)
	vmName  = regexp.MustCompile(`^[a-z][a-z0-9_-]{1,39}$`)
)

// CheckVMName refuses a name that could be taken for an ID, or for a drive in VM:PATH.
func CheckVMName(name string) error {
	if !vmName.MatchString(name) {
		return Invalid("%q cannot name a VM; use 2 to 40 lowercase letters, digits, hyphens and underscores, with a letter first", name)
	}
	if kind, _, found := strings.Cut(name, "-"); found && (kind == "vm" || kind == "snap") {
		return Invalid("%q cannot name a VM, since IDs begin with %s-", name, kind)
	}
	return nil
}

// Shorthand reads what people type in place of an ID: its beginning, or a VM's name.
type Shorthand struct{ q store.Queries }

// ShorthandOf reads it through q.
func ShorthandOf(q store.Queries) Shorthand { return Shorthand{q} }

// ExpandID returns the one ID that begins with short, among what the actor may
// see. If there is none it returns short, for whatever takes an ID to refuse.
func (s Shorthand) ExpandID(ctx context.Context, a engagement.Actor, short string) (string, error) {
	parts := shortID.FindStringSubmatch(short)
	if parts == nil {
		return short, nil
	}
	meanings, err := store.WithPrefix(ctx, s.q, parts[1], short, SightOf(a, engagement.Viewer), SightOf(a, engagement.Agent), maxMeanings+1)
	if err != nil {
		return "", fmt.Errorf("looking for %s: %w", short, err)
	}
	return onlyMeaning(short, meanings, "give more of the ID")
}

// ExpandIn is ExpandID for one of an engagement's team, and among that engagement's IDs alone.
func ExpandIn(ctx context.Context, q store.Queries, engagementID, short string) (string, error) {
	return ShorthandOf(q).ExpandID(ctx, engagement.Actor{Roles: map[string]engagement.Role{engagementID: engagement.Agent}}, short)
}

// ExpandVM is ExpandID where a VM's name may stand too. With an engagement's
// name, it looks for that name only there.
func (s Shorthand) ExpandVM(ctx context.Context, a engagement.Actor, within, short string) (string, error) {
	if CheckVMName(short) != nil {
		return s.ExpandID(ctx, a, short)
	}
	sight := SightOf(a, engagement.Viewer)
	if within != "" {
		e, err := Reach(a, engagement.Viewer, "engagement", within,
			func() (*store.Engagement, error) { return s.q.EngagementNamed(ctx, within) },
			func(e *store.Engagement) string { return e.ID })
		if err != nil {
			return "", err
		}
		sight = store.Sight{IDs: []string{e.ID}}
	}
	meanings, err := store.VMsNamed(ctx, s.q, short, sight, maxMeanings+1)
	if err != nil {
		return "", fmt.Errorf("looking for the VM %s: %w", short, err)
	}
	return onlyMeaning(short, meanings, "give the ID")
}

func onlyMeaning(short string, meanings []store.Meaning, remedy string) (string, error) {
	switch len(meanings) {
	case 0:
		return short, nil
	case 1:
		return meanings[0].ID, nil
	}
	var listed []string
	for _, m := range meanings[:min(len(meanings), maxMeanings)] {
		listed = append(listed, strings.TrimSuffix(m.ID+" in "+m.Engagement, " in "))
	}
	if len(meanings) > maxMeanings {
		listed = append(listed, "and more")
	}
	return "", Invalid("%s could be any of %s; %s", short, strings.Join(listed, ", "), remedy)
}

// SightOf returns the engagements in which an actor has a role.
func SightOf(a engagement.Actor, role engagement.Role) store.Sight {
	sight := store.Sight{All: a.Role.Covers(role)}
	for id, has := range a.Roles {
		if has.Covers(role) {
			sight.IDs = append(sight.IDs, id)
		}
	}
	return sight
}
