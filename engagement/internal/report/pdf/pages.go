package pdf

import (
	"fmt"

	"engage/engagement/internal/report/document"
)

// An A4 page, in points.
const (
	pageWidth, pageHeight = 595.28, 841.89
	margin, topMargin     = 54.0, 66.0
	textWidth             = pageWidth - 2*margin
	textHeight            = pageHeight - 2*topMargin
)

// A strip is a slice across the page that is never divided, such as a line of
// text. Its drawing starts at its own top left corner.
type strip struct {
	height float64
	ink    []byte
	links  []link
	anchor string
	// keep holds it on a page with the next. A gap is left out at the top of a page.
	keep, gap, newPage bool
	// head is its table's, to repeat on a new page.
	head []strip
}

type link struct {
	x, width float64
	to       string
}

func gap(height float64) strip { return strip{height: height, gap: true} }

// box paints a rectangle beneath what the strip has.
func (s *strip) box(x, y, width, height float64, c document.Colour) {
	s.ink = append(fmt.Appendf(nil, "%s rg %.2f %.2f %.2f %.2f re f\n", rgb(c), x, -y-height, width, height), s.ink...)
}

// beside lays columns of strips side by side.
func beside(columns ...[]strip) (rows []strip) {
	for _, column := range columns {
		for i, s := range column {
			if i == len(rows) {
				rows = append(rows, strip{})
			}
			rows[i].height, rows[i].ink, rows[i].links = max(rows[i].height, s.height), append(rows[i].ink, s.ink...), append(rows[i].links, s.links...)
		}
	}
	return rows
}

// together holds strips on one page if they are few, and otherwise the n at each end.
func together(strips []strip, n int) []strip {
	for i := range len(strips) - 1 {
		strips[i].keep = i < n-1 || i >= len(strips)-n
	}
	return strips
}

func leading(strips []strip) []strip {
	for i := range strips {
		strips[i].keep = true
	}
	return strips
}

// A page is strips, from the top down.
type page []strip

func paginate(strips []strip) []page {
	pages, used := []page{nil}, 0.0
	for len(strips) > 0 {
		n, height := 1, strips[0].height
		for n < len(strips) && strips[n-1].keep && !strips[n].newPage && height+strips[n].height <= textHeight*0.9 {
			n, height = n+1, height+strips[n].height
		}
		if used > 0 && (strips[0].newPage || used+height > textHeight && (n > 1 || !strips[0].gap)) {
			pages, used = append(pages, append(page(nil), strips[0].head...)), 0
			for _, s := range strips[0].head {
				used += s.height
			}
		}
		for _, s := range strips[:n] {
			if last := len(pages) - 1; used > 0 || !s.gap {
				pages[last], used = append(pages[last], s), used+s.height
			}
		}
		strips = strips[n:]
	}
	return pages
}
