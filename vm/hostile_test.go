//go:build linux

package vm

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"engage/test/lab"
	"engage/vm/internal/wire"
)

// impostor returns a Machine whose agent is respond, as if root had replaced it.
func impostor(t *testing.T, respond func(net.Conn)) *Machine {
	lab.NeedRoot(t)
	ns := lab.NewNamespace(t)
	err := ns.Do(func() error {
		addr, _ := netlink.ParseAddr(wire.Guest4 + "/32")
		return netlink.AddrAdd(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}, addr)
	})
	if err != nil {
		t.Fatal(err)
	}
	ns.Serve(t, wire.Agent, func(c net.Conn) {
		if _, _, err := wire.Read(c, wire.MaxRequest); err == nil {
			respond(c)
		}
	})
	namespace, err := os.Open(ns.Path())
	if err != nil {
		t.Fatal(err)
	}
	m := new(Host).newMachine(nil, namespace, record{})
	t.Cleanup(m.detach)
	return m
}

func answer(json string) func(net.Conn) {
	return func(c net.Conn) { _ = wire.Write(c, wire.Answer, []byte(json)) }
}

func TestHostileAgent(t *testing.T) {
	for name, row := range map[string]struct {
		respond func(net.Conn)
		want    string
	}{
		"a frame of 4 GiB": {func(c net.Conn) { fmt.Fprint(c, "D\xff\xff\xff\xff") }, "protocol"},
		"empty frames":     {func(c net.Conn) { fmt.Fprint(c, "D\x00\x00\x00\x00") }, "protocol"},
		"endless output": {func(c net.Conn) {
			for wire.Write(c, wire.Stderr, make([]byte, wire.MaxFrame)) == nil {
			}
		}, "beyond the limit"},
		"no JSON":           {answer(`{`), "malformed"},
		"no status":         {answer(`{"version":1}`), "malformed"},
		"a status too high": {answer(`{"version":1,"exit":{"code":256}}`), "malformed"},
		"a made-up limit":   {answer(`{"version":1,"exit":{"limit":"\u001b[2J"}}`), "malformed"},
		"a path for an ID":  {answer(`{"version":1,"exit":{},"running":["../x"]}`), "malformed"},
		"a newer version":   {answer(`{"version":2,"exit":{}}`), "speaks version 2"},
		"escapes":           {answer(`{"version":1,"error":"\u001b[2J\n\u202e` + strings.Repeat("x", 60_000) + `"}`), `in the guest: \x1b[2J\n\u202exxx`},
		"silence":           {func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }, "deadline exceeded"},
		"hanging up":        {func(net.Conn) {}, "deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			limit := time.Minute
			if row.want == "deadline exceeded" {
				limit = 500 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			var output bytes.Buffer
			_, err := (&Exec{impostor(t, row.respond), "x", 1 << 20}).Attach(ctx, Offsets{}, &output, &output)
			if err == nil || !strings.Contains(err.Error(), row.want) || len(err.Error()) > 600 || output.Len() > 1<<20 {
				t.Errorf("got %d bytes and %.100q, want %q", output.Len(), err, row.want)
			}
		})
	}
}

func TestDownloadCutShort(t *testing.T) {
	whole := archiveOf(t, tar.Header{Name: "a"}, tar.Header{Name: "b"})
	m := impostor(t, func(c net.Conn) { _ = wire.Write(c, wire.Data, whole[:512]) })
	if _, err := m.Files(t.Context(), OutDir, Limits{}, Pack(tar.NewWriter(io.Discard))); !errors.Is(err, errDropped) {
		t.Errorf("half an archive passed for a whole one: %v", err)
	}
}

func archiveOf(t testing.TB, headers ...tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, h := range headers {
		if err := w.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(make([]byte, h.Size)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestHostileArchive(t *testing.T) {
	good := []tar.Header{{Name: "dir/", Typeflag: tar.TypeDir}, {Name: "dir/..file", Size: 3, Mode: 0o4755}, {Name: "résumé 1.xml"}}
	bad := []tar.Header{
		{Name: "../up"}, {Name: "/etc/passwd"}, {Name: "dir/../../up"}, {Name: "."}, {Name: "dir//x"}, {Name: `..\up`},
		{Name: "dir/..file", Size: 9}, {Name: "dir"}, {Name: "dir/..file/below"}, {Name: "nowhere/x"},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}, {Name: "link/passwd"},
		{Name: "hard", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}, {Name: "disk", Typeflag: tar.TypeBlock},
		{Name: "a\nb"}, {Name: "a\rb"}, {Name: "\x1b[2J"}, {Name: "\u202elmx.exe"}, {Name: "\xff"}, {Name: strings.Repeat("x", maxName+1)},
	}
	var got []string
	skipped, err := readArchive(bytes.NewReader(archiveOf(t, slices.Concat(good, bad)...)), Limits{Files: 100, Bytes: 100}, func(f File, _ io.Reader) error {
		got = append(got, fmt.Sprint(f.Name, " ", f.Mode, " ", f.Size))
		return nil
	})
	want := []string{"dir d--------- 0", "dir/..file -rwxr-xr-x 3", "résumé 1.xml ---------- 0"}
	if err != nil || !slices.Equal(got, want) || len(skipped) != len(bad) {
		t.Errorf("got %q, skipped %v: %v", got, skipped, err)
	}
}

func TestOrdinaryNames(t *testing.T) {
	var headers []tar.Header
	for _, name := range []string{
		"Screenshot 2026-01-05 at 9.41.07\u202fAM.png", "no\u00a0break", "全角\u3000空白.txt", "می\u200cخواهم.txt",
		"👩\u200d💻.md", "a\u200db", "\u200fצילום מסך.png", "e\u0301", "\ufffd",
	} {
		headers = append(headers, tar.Header{Name: name})
	}
	taken := 0
	left, err := readArchive(bytes.NewReader(archiveOf(t, headers...)), Limits{Files: 100}, func(f File, _ io.Reader) error {
		if taken++; f.Name != headers[taken-1].Name {
			t.Errorf("%q came in place of %q", f.Name, headers[taken-1].Name)
		}
		return nil
	})
	if err != nil || taken != len(headers) || len(left) > 0 {
		t.Errorf("took %d, and left out %v: %v", taken, left, err)
	}
}

// The archive is in the order, and has the contents, that the agent of any release sends.
func TestOnlyWhatIsPastTheLimitIsLeftOut(t *testing.T) {
	headers := []tar.Header{{Name: "a-huge", Size: 1001}, {Name: "b", Size: 900}, {Name: "c", Size: 101}, {Name: "known", Size: 1}}
	for i := range 100 {
		headers = append(headers, tar.Header{Name: fmt.Sprint("page", i), Size: 1})
	}
	headers = append(headers, tar.Header{Name: "report", Size: 777})
	limits := Limits{
		Files: 3, Bytes: 1000,
		Known: func(f File) bool { return f.Name == "known" }, Reserved: func(head []byte) bool { return len(head) == 777 },
	}
	var got []string
	left, err := readArchive(bytes.NewReader(archiveOf(t, headers...)), limits, func(f File, contents io.Reader) error {
		n, err := io.Copy(io.Discard, contents)
		got = append(got, fmt.Sprint(f.Name, " ", n))
		return err
	})
	if want := []string{"b 900", "page0 1", "page1 1", "report 777"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("took %q, want %q: %v", got, want, err)
	}
	total := 0
	for _, o := range left {
		total += o.Count
	}
	if total != 100 || len(left) != maxListed+2 || left[0].Name != "a-huge" || !strings.Contains(left[0].Reason, "larger") || left[1].Name != "c" {
		t.Errorf("%d are left out: %v", total, left)
	}
}

// endless repeats its bytes for ever.
type endless []byte

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestEndlessArchives(t *testing.T) {
	// This header only names the next entry, so a reader goes on to that by itself.
	longName := archiveOf(t, tar.Header{Name: strings.Repeat("x", 512), Format: tar.FormatGNU})[:512]
	for name, block := range map[string]endless{
		"entries": archiveOf(t, tar.Header{Name: "same"})[:512], "padding": make([]byte, 512), "headers": longName,
	} {
		r := &io.LimitedReader{R: block, N: (wire.MaxEntries + 100) * 512}
		_, err := readArchive(r, Limits{Files: 100}, func(File, io.Reader) error { return nil })
		if err == nil || r.N == 0 {
			t.Errorf("endless %s: %d bytes unread, %v", name, r.N, err)
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(archiveOf(f, tar.Header{Name: "a/", Typeflag: tar.TypeDir}, tar.Header{Name: "a/é", Size: 5}, tar.Header{Name: "../b"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var total int64
		_, _ = readArchive(bytes.NewReader(data), Limits{Files: 10, Bytes: 1000}, func(file File, contents io.Reader) error {
			n, err := io.Copy(io.Discard, contents)
			if total += n; total > 1000 || !filepath.IsLocal(file.Name) {
				t.Errorf("%q, after %d bytes", file.Name, total)
			}
			return err
		})
	})
}

// The agent of 0.1.0 passes over a field that it does not know, so it would run the command as root.
func TestAnOldAgentIsNotAskedForWhatItLacks(t *testing.T) {
	m, ctx := impostor(t, answer(`{"version":1}`)), t.Context()
	start := func(c Command) error {
		command, err := c.encode()
		if err == nil {
			_, err = m.insist(ctx, wire.Request{Op: wire.OpStart, ID: "a", Command: command})
		}
		return err
	}
	for what, err := range map[string]error{
		"a user":         start(Command{Argv: []string{"id"}, User: "nobody"}),
		"a long command": start(Command{Argv: slices.Repeat([]string{strings.Repeat("x", 100_000)}, 8)}),
		"a read":         m.ReadAs(ctx, "nobody", "a", io.Discard),
		"a write":        m.WriteAs(ctx, "nobody", "a", strings.NewReader("")),
	} {
		if !errors.Is(err, ErrOldAgent) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	if err := start(Command{Argv: slices.Repeat([]string{strings.Repeat("x", 100_000)}, 7)}); err != nil {
		t.Errorf("a command that it can run: %v", err)
	}
}
