package server

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/test/bench/figure"
)

// fullScreen returns a screenshot that compresses like one of text, to about 300 kB.
func fullScreen(seed int) []byte {
	m, random := image.NewNRGBA(image.Rect(0, 0, 1920, 1080)), rand.New(rand.NewPCG(uint64(seed), 1))
	draw.Draw(m, m.Rect, image.White, image.Point{}, draw.Src)
	for y := 40; y < 1060; y += 24 {
		for x := range random.IntN(1600) * 12 {
			if grey := uint8(random.IntN(12)); grey < 4 {
				m.SetNRGBA(20+x/12, y+x%12, color.NRGBA{grey * 60, grey * 60, grey * 60, 255})
			}
		}
	}
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, m)
	return must(out.Bytes(), err)
}

// BenchmarkReport has 500 written findings that each cite a run, and 200 screenshots.
func BenchmarkReport(b *testing.B) {
	const name, figures = "large", "500 findings with 200 pictures, as "
	w, ctx := newWitness(b), b.Context()
	r := w.begin(w.start(name))
	for scan := r.sweep(240, txn.Now()); scan.sent < 20_000; {
		r.send(scan.next(scanBatch)...)
	}
	r.end()
	paragraph := strings.Repeat("The page takes an order's number from the address, and **never asks** whose `order` it is. ", 5)
	for i := range 500 {
		f := must(w.AddFinding(ctx, owner, name, engagement.FindingRequest{
			Title: fmt.Sprint("Orders of other customers can be read, case ", i), Severity: findings.Rate(float64(i % 10)), Target: fmt.Sprintf("203.0.113.%d:443/tcp", 10+i%200),
			Description: paragraph + "\n\n" + paragraph, Impact: paragraph, Steps: "1. Sign in.\n2. Open another order.\n\n| Role | Sees |\n|-|-|\n| customer | all |", Remediation: paragraph,
			Evidence: strings.Repeat("HTTP/1.1 200 OK, and a line of the answer\n", 12), Citations: []engagement.Citation{{Run: r.run}},
		}))
		if i < 200 {
			must(w.Attach(ctx, owner, f.ID, engagement.AttachmentRequest{Name: "page.png", Caption: "Another customer's order"}, bytes.NewReader(fullScreen(i))))
		}
	}
	must(w.EditReport(ctx, owner, name, engagement.ReportEdit{Summary: &paragraph}))
	usage := func() (cpu, peak float64) {
		var u syscall.Rusage
		w.check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
		return float64(u.Utime.Nano()+u.Stime.Nano()) / 1e6, float64(u.Maxrss) / 1024
	}
	for b.Loop() {
		for _, format := range []string{"docx", "pdf"} {
			figure.Add(figures+format, figure.Milliseconds(func() { must(w.Report(ctx, owner, name, engagement.ReportRequest{Format: format})) }), 0)
		}
		before, _ := usage()
		figure.Add("the same, issued in all five formats", figure.Milliseconds(func() {
			must(w.IssueReport(ctx, owner, name, engagement.IssueRequest{}))
		}), 0)
		after, peak := usage()
		figure.Add("  its CPU time", after-before, 0)
		figure.Add("  peak memory", peak, 0)
	}
}
