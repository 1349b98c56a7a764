package draft

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"engage/scope"
)

// An item is one entry of a random scope.
type item struct {
	host, port string
	excluded   bool
}

// A client makes up a scope, and types it in some layout.
type client struct {
	*rand.Rand
	t     *testing.T
	items []item
}

func (c *client) pick(options ...string) string { return options[c.IntN(len(options))] }

// The words include some that the vocabulary lacks, which must lead to a question.
func (c *client) inHeading() string {
	return c.pick("In scope", "Targets:", "# to be tested", "IN-SCOPE HOSTS", "Testattavat:", "Zielsysteme")
}

func (c *client) outHeading() string {
	return c.pick("Out of scope", "Not to be tested", "Blacklist", "Exceptions", "Hands off", "Nicht scannen", "Älä koske", "Verboden terrein",
		"Kept back by Legal", "Someone else's", "Fragile", "Skip these", "No-scan servers", "Carve-outs", "Steer well clear")
}

func (c *client) outRemark() string {
	return c.pick("do not scan", "OOS", "leave alone", "excluded", "not ours", "älä koske", "no", "❌", "withdrawn", "spare it", "bitte nicht", "server stays sacrosanct")
}

func (c *client) label() string {
	return c.pick("", "", "Web server", "DMZ", "VPN gateway", "Main site")
}

func (c *client) invent() {
	for range 2 + c.IntN(7) {
		n, it := c.IntN(32), item{excluded: c.IntN(5) < 2}
		it.host = c.pick(fmt.Sprint("192.0.2.", n), fmt.Sprint("192.0.2.", n), fmt.Sprintf("192.0.2.%d/29", n&^7), fmt.Sprintf("192.0.2.%d-192.0.2.%d", n, n+3),
			fmt.Sprintf("h%d.a.example", n%4), fmt.Sprintf("2001:db8::%d", n%4), "*.a.example")
		if c.IntN(4) == 0 {
			it.port = c.pick("22", "443")
		}
		c.items = append(c.items, it)
	}
	c.items = append(c.items, item{host: c.pick("192.0.2.0/27", "*.a.example", "2001:db8::/120")})
	c.Shuffle(len(c.items), func(i, j int) { c.items[i], c.items[j] = c.items[j], c.items[i] })
}

func (c *client) original() *scope.Scope {
	var r Result
	for _, it := range c.items {
		e := scope.Entry{Host: it.host}
		if err := e.Ports.UnmarshalText([]byte(it.port)); err != nil {
			c.t.Fatal(err)
		}
		if it.excluded {
			r.Exclude = append(r.Exclude, e)
		} else {
			r.Targets = append(r.Targets, e)
		}
	}
	return parsed(c.t, &r)
}

func (c *client) spell(it item) string {
	host := strings.Replace(it.host, "-", c.pick("-", " - ", " – ", " to "), 1)
	host = strings.Replace(host, "/29", c.pick("/29", " /29", " 255.255.255.248"), 1)
	return c.pick(host, host, strings.ToUpper(host), " "+host+"\u00a0")
}

func (c *client) line(it item) string {
	if it.port != "" {
		return c.spell(it) + c.pick(" port ", " tcp/", " (TCP ") + it.port
	}
	return c.spell(it) + c.pick("", "", " # "+c.label(), " - "+c.label())
}

// side returns the rows of the targets, or of the exclusions.
func (c *client) side(excluded bool, row func(item) []string) (rows [][]string) {
	for _, it := range c.items {
		if it.excluded == excluded {
			rows = append(rows, row(it))
		}
	}
	return rows
}

func (c *client) header() []string {
	return []string{c.pick("IP Address", "Host", "Target", "IP / URL", "IP-Adresse"), c.pick("Port", "Ports", "TCP ports"), c.pick("Notes", "Comment", "Huomautus")}
}

func (c *client) cells(it item) []string { return []string{c.spell(it), it.port, c.label()} }

// sections puts the two sides below headings, in either order.
func (c *client) sections(header [][]string, row func(item) []string) [][]string {
	heading := c.pick("%s", "%s:", "# %s", "== %s ==")
	in := slices.Concat([][]string{{c.inHeading()}}, header, c.side(false, row))
	out := slices.Concat([][]string{{fmt.Sprintf(heading, c.outHeading())}}, header[:c.IntN(len(header)+1)], c.side(true, row))
	if c.IntN(3) == 0 {
		return slices.Concat([][]string{out[0]}, header, c.side(true, row), [][]string{{""}}, in)
	}
	return slices.Concat(in[c.IntN(2):], [][]string{{""}}[:c.IntN(2)], out)
}

func (c *client) column() [][]string {
	words := strings.Split(c.pick("In Scope (Y/N)|Y|N", "Out of scope?|no|yes", "Exclude||x", "Scope|In|Out", "Test?|yes|no", "Ohita||kyllä", "Status|live|retired",
		"Skannataan|1|0", "Approved|✓|✗", "In scope|x|", "Im Scope|WAHR|FALSCH", "Do not touch|FALSE|TRUE", "Owner|IT|third party", "Tila|jatka|seis"), "|")
	at := c.IntN(4)
	rows := [][]string{slices.Insert(c.header(), at, words[0])}
	for _, it := range c.items {
		word := words[1]
		if it.excluded {
			word = words[2]
		}
		rows = append(rows, slices.Insert(c.cells(it), at, word))
	}
	return rows
}

func (c *client) remarks(inTable bool) (rows [][]string) {
	if inTable {
		rows = [][]string{c.header()}
	}
	for _, it := range c.items {
		row := []string{c.line(it)}
		switch {
		case inTable && it.excluded:
			row = []string{c.spell(it), it.port, c.outRemark()}
		case inTable:
			row = c.cells(it)
		case it.excluded:
			row[0] = fmt.Sprintf(c.pick("%s # %s", "%s (%s)", "[%[2]s] %[1]s", "%s - %s", "%[2]s: %[1]s"), c.spell(it), c.outRemark())
		}
		rows = append(rows, row)
	}
	return rows
}

func (c *client) sideBySide() [][]string {
	rows := [][]string{{c.inHeading(), "", "", c.outHeading()}, slices.Concat(c.header(), c.header())}
	in, out := c.side(false, c.cells), c.side(true, c.cells)
	for i := range max(len(in), len(out)) {
		row := make([]string, 6)
		if i < len(in) {
			copy(row, in[i])
		}
		if i < len(out) {
			copy(row[3:], out[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func (c *client) sheet(b book, name string, rows [][]string) book {
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return b.sheet(name, lines...)
}

// save writes rows as text or as a workbook, at times below a title.
func (c *client) save(rows [][]string) []File {
	rows = slices.Concat([][]string{{"Acme Widgets"}, {"Scope of the 2027 test"}, {""}}[:c.IntN(4)], rows)
	if c.IntN(8) == 0 {
		return c.sheet(newBook(c.t), "Sheet1", rows).files()
	}
	var b bytes.Buffer
	w := csv.NewWriter(&b)
	w.Comma, w.UseCRLF = rune(c.pick(",", ";", "\t")[0]), c.IntN(2) == 0
	if err := w.WriteAll(rows); err != nil {
		c.t.Fatal(err)
	}
	return text(b.String())
}

func (c *client) marked() []File {
	rows := [][]string{c.header()}
	for _, it := range c.items {
		rows = append(rows, c.cells(it))
	}
	b := c.sheet(newBook(c.t), "Sheet1", rows)
	for i, it := range c.items {
		if it.excluded && c.IntN(2) == 0 {
			b.must(b.SetRowVisible("Sheet1", i+2, false))
		} else if it.excluded {
			b.style("Sheet1", fmt.Sprint("A", i+2), excelize.Style{Font: &excelize.Font{Strike: true}})
		}
	}
	return b.files()
}

var layouts = map[string]func(*client) []File{
	"a list with headings": func(c *client) []File {
		return c.save(c.sections(nil, func(it item) []string { return []string{c.line(it)} }))
	},
	"a list with remarks":   func(c *client) []File { return c.save(c.remarks(false)) },
	"a table with headings": func(c *client) []File { return c.save(c.sections([][]string{c.header()}, c.cells)) },
	"a table with remarks":  func(c *client) []File { return c.save(c.remarks(true)) },
	"a column that decides": func(c *client) []File { return c.save(c.column()) },
	"two tables abreast":    func(c *client) []File { return c.save(c.sideBySide()) },
	"struck or hidden rows": (*client).marked,
	"a sheet for each side": func(c *client) []File {
		b := c.sheet(newBook(c.t), "Sheet1", append([][]string{c.header()}, c.side(false, c.cells)...))
		return c.sheet(b, c.outHeading(), append([][]string{c.header()}, c.side(true, c.cells)...)).files()
	},
}

// differences counts the destinations that only the import allows, and those that only the original does.
func differences(t *testing.T, original, imported *scope.Scope) (wider []string, narrower int) {
	var hosts []string
	for n := range 36 {
		hosts = append(hosts, fmt.Sprint("192.0.2.", n))
	}
	for n := range 5 {
		hosts = append(hosts, fmt.Sprintf("h%d.a.example", n), fmt.Sprintf("[2001:db8::%d]", n))
	}
	for _, host := range hosts {
		for _, service := range []string{":22/tcp", ":443/tcp", ":53/udp"} {
			dest, err := scope.ParseDest(host + service)
			if err != nil {
				t.Fatal(err)
			}
			if was, is := original.Decide(dest).Allowed, imported.Decide(dest).Allowed; is && !was {
				wider = append(wider, host+service)
			} else if was && !is {
				narrower++
			}
		}
	}
	return wider, narrower
}

// An import asks, or allows nothing that the original denies. So that asking about
// everything does not pass, each layout must also come back exactly, often enough.
func TestNoLayoutWidensAScope(t *testing.T) {
	const rounds = 200
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			exact, asked := 0, 0
			for seed := range uint64(rounds) {
				c := &client{Rand: rand.New(rand.NewPCG(seed, 1)), t: t}
				c.invent()
				files := layout(c)
				r, err := Import(files, Options{})
				if err != nil {
					t.Fatal(err)
				}
				if len(r.Questions) > 0 {
					asked++
					continue
				}
				wider, narrower := differences(t, c.original(), parsed(t, r))
				if len(wider) > 0 {
					var account strings.Builder
					err := r.Account.WriteCSV(&account)
					t.Fatalf("seed %d opens %s:\n%s%v", seed, wider[0], &account, err)
				}
				if narrower == 0 {
					exact++
				}
			}
			t.Logf("of %d: %d exact, %d asked", rounds, exact, asked)
			if exact < rounds/20 {
				t.Errorf("only %d of %d came back exactly", exact, rounds)
			}
		})
	}
}
