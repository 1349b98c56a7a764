package mcp

import (
	"strings"
	"time"

	"engage/engagement"
	"engage/internal/safe"
)

// Limits on a result, in bytes of JSON, so that no target can flood an agent's context.
const (
	maxResult = 64 << 10
	// maxText holds for each piece of output, and maxList for each list.
	maxText = 16 << 10
	maxList = 8 << 10
)

// clip returns as much of s as takes limit bytes in JSON, with a mark if it is
// cut. What a person who reads along could not see is spelt out.
func clip(s string, limit int) string {
	text, used := visible(s, limit)
	if used < len(s) {
		text += "…"
	}
	return text
}

// visible is clip without the mark. It also returns how many bytes of s it used.
func visible(s string, limit int) (text string, used int) {
	var b strings.Builder
	cost := 0
	for raw, piece := range safe.Characters(s, "\n\t\r") {
		if cost += len(piece); strings.ContainsAny(piece, "\\\"\n\t\r") {
			cost++
		}
		if cost > limit {
			break
		}
		b.WriteString(piece)
		used += len(raw)
	}
	return b.String(), used
}

// fit returns a view of as many of the first items as take limit bytes in JSON.
func fit[T any](items []T, limit int, view func(T) any) []any {
	views := []any{}
	for _, item := range items {
		v := view(item)
		if limit -= len(encode(v)) + 1; limit < 0 {
			break
		}
		views = append(views, v)
	}
	return views
}

func whole[T any](item T) any { return item }

// A page chooses a part of a listing.
type page struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the result before."`
}

// listing returns a page under a key. If it is too large it asks for a shorter
// one, so that the cursor skips nothing.
func listing[T any](key string, p engagement.Paging, read func(engagement.Paging) (engagement.Page[T], error), view func(T) any) (any, error) {
	for p.Limit = 50; ; {
		page, err := read(p)
		if err != nil {
			return nil, err
		}
		views := fit(page.Items, 3*maxText, view)
		if len(views) < len(page.Items) && p.Limit > 1 {
			p.Limit = max(1, len(views))
			continue
		}
		out := result{key: views}
		if page.Next != "" {
			out["next_cursor"] = page.Next
		}
		return out, nil
	}
}

// patience is how long a tool waits before it returns things as they are.
type patience struct {
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"How long to wait for the outcome: 30 by default, 55 at most."`
}

// wait stays under the minute after which many hosts give a call up.
func (p patience) wait() time.Duration {
	if p.WaitSeconds == nil {
		return 30 * time.Second
	}
	return time.Duration(min(max(*p.WaitSeconds, 0), 55) * float64(time.Second))
}
