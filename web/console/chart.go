package console

import (
	"math"
	"time"

	"engage/engagement"
)

// A chart is a timeline as stacked bars of packets a second. It is drawn one
// unit wide for each bucket and chartHeight high, and stretched to fit.
type chart struct {
	Bars  []bar
	Width int
	// Top is the rate at the upper edge, and Peak that of the highest bar.
	Top, Peak float64
	// CapY is where the cap is drawn, or 0 if it lies too far above the bars.
	CapY         float64
	StepSeconds  float64
	Since, Until time.Time
}

const (
	chartHeight = 100
	// leastWidth keeps the few bars of a short timeline from becoming slabs.
	leastWidth = 60
	// leastHeight keeps one blocked packet in sight beside a million allowed.
	leastHeight = 1.5
)

type bar struct {
	X int
	engagement.Counters
	Since, Until time.Time
	Parts        []barPart
}

type barPart struct {
	Fate      engagement.Fate
	Y, Height float64
}

func drawChart(t engagement.Timeline, limit int64) chart {
	c := chart{Width: max(len(t.Buckets), leastWidth), StepSeconds: float64(t.StepSeconds)}
	for _, b := range t.Buckets {
		c.Peak = max(c.Peak, float64(b.Allowed+b.Blocked+b.Throttled+b.Shut)/c.StepSeconds)
	}
	if len(t.Buckets) == 0 {
		return c
	}
	step := time.Duration(t.StepSeconds) * time.Second
	c.Since = t.Buckets[0].Start
	c.Until = c.Since.Add(time.Duration(c.Width) * step)
	c.Top = roundUp(c.Peak * 1.05)
	if limit := float64(limit); limit > 0 && limit < 4*c.Peak {
		c.Top = max(c.Top, roundUp(limit*1.05))
		c.CapY = chartHeight * (1 - limit/c.Top)
	}
	for x, b := range t.Buckets {
		column, y := bar{X: x, Counters: b.Counters, Since: b.Start, Until: b.Start.Add(step)}, float64(chartHeight)
		for _, part := range []struct {
			fate    engagement.Fate
			packets int64
		}{{engagement.Allowed, b.Allowed}, {engagement.Throttled, b.Throttled}, {engagement.Shut, b.Shut}, {engagement.Blocked, b.Blocked}} {
			if part.packets > 0 {
				height := max(chartHeight*float64(part.packets)/c.StepSeconds/c.Top, leastHeight)
				y -= height
				column.Parts = append(column.Parts, barPart{part.fate, y, height})
			}
		}
		if column.Parts != nil {
			c.Bars = append(c.Bars, column)
		}
	}
	c.Peak = math.Ceil(c.Peak)
	return c
}

// roundUp returns the next round whole number.
func roundUp(n float64) float64 {
	scale := math.Pow(10, math.Floor(math.Log10(max(n, 1))))
	return max(math.Ceil(n/scale), 1) * scale
}
