package draft

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"syscall"
	"testing"
	"time"

	"engage/scope"
)

const benchRows = 100_000

func inventoryRow(i int) []string {
	if i == 0 {
		return []string{"Hostname", "IP Address", "Ports", "Owner", "In Scope (Y/N)", "Notes"}
	}
	row := []string{fmt.Sprint("srv", i), fmt.Sprintf("10.%d.%d.%d", i>>15, i>>7&255, i&127*2), "22, 443", "Web team", "Y", "production server"}
	if i%10 == 0 {
		row[2], row[4] = "", "N"
	}
	return row
}

func inventoryCSV(b *testing.B) []File {
	var data bytes.Buffer
	w := csv.NewWriter(&data)
	for i := range benchRows + 1 {
		if err := w.Write(inventoryRow(i)); err != nil {
			b.Fatal(err)
		}
	}
	w.Flush()
	return text(data.String())
}

func inventoryBook(b *testing.B) []File {
	book := newBook(b)
	w, err := book.NewStreamWriter("Sheet1")
	book.must(err)
	for i := range benchRows + 1 {
		var row []any
		for _, cell := range inventoryRow(i) {
			row = append(row, cell)
		}
		book.must(w.SetRow(fmt.Sprint("A", i+1), row))
	}
	book.must(w.Flush())
	return book.files()
}

func usage(b *testing.B) (cpu time.Duration, peakMiB float64) {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), float64(u.Maxrss) / 1024
}

// BenchmarkImport100k goes from a file to the text of a scope. Its baseline is parsing
// that text. The peak is the whole process's, so run each format alone.
func BenchmarkImport100k(b *testing.B) {
	for format, inventory := range map[string]func(*testing.B) []File{"csv": inventoryCSV, "xlsx": inventoryBook} {
		b.Run(format, func(b *testing.B) {
			files := inventory(b)
			var source []byte
			start, _ := usage(b)
			for b.Loop() {
				r, err := Import(files, Options{})
				if err != nil || len(r.Targets)+len(r.Exclude) != benchRows {
					b.Fatal(err, r.Questions)
				}
				source = (&Draft{Name: "bench", Targets: r.Targets, Exclude: r.Exclude}).YAML()
			}
			imported, peak := usage(b)
			if _, err := scope.Parse(source); err != nil {
				b.Fatal(err)
			}
			end, _ := usage(b)
			each := (imported - start).Seconds() / float64(b.N)
			b.ReportMetric(each, "cpu-s/op")
			b.ReportMetric(each/(end-imported).Seconds(), "x-parse")
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}
