package shelf

import (
	"slices"
	"testing"

	"engage/engagement/internal/wire"
	"engage/images"
)

func TestAToolkitIsDescribedWithoutBeingBuilt(t *testing.T) {
	list, err := New(images.Builder{Cache: t.TempDir()}, "").List(t.Context(), wire.None{})
	i := slices.IndexFunc(list, func(h wire.HeldImage) bool { return h.Name == "web" })
	if err != nil || i < 0 || list[i].Description == "" || !slices.Contains(list[i].Programs, "gobuster") || !slices.Contains(list[i].Programs, "dig") {
		t.Errorf("the shelf has %+v (%v)", list, err)
	}
}
