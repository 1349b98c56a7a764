package secrets

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func notGiven(values ...string) *Redactor {
	r := new(Redactor)
	for _, v := range values {
		r.Add([]byte(v))
	}
	return r
}

// What comes out, and when, is the same for the start of a value as for any other text.
func TestHoldingBackTellsNothingOfAValue(t *testing.T) {
	const value, other = "sk-live-0123456789abcdefXYZ", "qm_test.zyxwvutsrqponmlkjih"
	for n := range len(value) {
		for _, terminal := range []bool{false, true} {
			for _, after := range []string{"", "\n"} {
				watch := func(r *Redactor) string {
					s, text := r.Stream(terminal), "try "+value[:n]+after
					read, _ := io.ReadAll(r.Reader(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrNoProgress))))
					return fmt.Sprintf("%q, %q, %q, %q, %q", s.Next([]byte(text)), s.Lull(), s.Idle(), s.End(), read)
				}
				if right, wrong := watch(notGiven(value)), watch(notGiven(other)); right != wrong {
					t.Fatalf("%d right bytes give %s, and wrong ones %s", n, right, wrong)
				}
			}
		}
	}
}

func TestValuesThatWereNotGivenAreFoundAcrossPieces(t *testing.T) {
	const token, key = "sk-live-0123456789 abcdef", "-----BEGIN KEY-----\nAAAA\nBB==\n-----END KEY-----"
	wrapped := strings.Repeat("0", 50) + fmt.Sprintf("%x\n%x", token[:5], token[5:])
	rapid.Check(t, func(t *rapid.T) {
		values := []string{token, key}[:rapid.IntRange(1, 2).Draw(t, "values")]
		r := notGiven(values...)
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(append([]string{wrapped, "sk-", "; ", ".\n", strings.Repeat("x ", 700)}, values...))).Draw(t, "text"), "")
		s, got := r.Stream(false), ""
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 2000)).Draw(t, "piece")
			got, rest = got+string(s.Next([]byte(rest[:n]))), rest[n:]
		}
		if got += string(s.End()); got != r.Text(text) || strings.Contains(got, token) {
			t.Fatalf("got %q, want %q", got, r.Text(text))
		}
	})
}

func TestALullLetsOutNoPartOfAValue(t *testing.T) {
	for _, value := range []string{"sk-live-0123456789", "correct horse battery"} {
		r := notGiven(value)
		text := fmt.Sprintf("found: key=%s, or %x.\ndone", value, value)
		for n := range len(text) {
			s := r.Stream(false)
			got := fmt.Sprintf("%s%s%s%s", s.Next([]byte(text[:n])), s.Lull(), s.Next([]byte(text[n:])), s.End())
			if got != r.Text(text) {
				t.Fatalf("a lull after %d bytes gives %q", n, got)
			}
		}
	}
	s := notGiven("sk-live-0123456789").Stream(false)
	if got := fmt.Sprintf("%s%s", s.Next([]byte("scanning: 40% of")), s.Lull()); got != "scanning: 40% " {
		t.Errorf("of an unfinished line came %q", got)
	}
}

func TestAValueThatIsGivenLaterHoldsNothingBack(t *testing.T) {
	const key = "-----BEGIN KEY-----\nAAAA\n-----END KEY-----"
	r := notGiven(key, "sk-live-0123456789")
	r.AddGiven([]byte(key))
	s := r.Stream(false)
	if line, words := string(s.Next([]byte("one\nand two"))), string(s.Lull()); line != "one\n" || words != "and " {
		t.Errorf("got %q, and then %q", line, words)
	}
}

func TestLinesAndPromptsAreNotKeptWaiting(t *testing.T) {
	s := notGiven("sk-live-0123456789").Stream(false)
	if line, prompt := string(s.Next([]byte("data: {}\n\nname? "))), string(s.Idle()); line != "data: {}\n\n" || prompt != "name? " {
		t.Errorf("got %q, and then %q", line, prompt)
	}
}

func TestWordsArePutBack(t *testing.T) {
	const long = "a-value-too-long-for-a-word"
	text := `<port portid="8080">*** ` + long + `</port> port`
	w := notGiven("port", "8080", long).WordReader(iotest.HalfReader(strings.NewReader(text)), 100)
	redacted, err := io.ReadAll(w)
	if err != nil || strings.Contains(string(redacted), "port") {
		t.Fatalf("redacted to %q: %v", redacted, err)
	}
	want := strings.Replace(text, long, strings.Repeat("*", len(long)), 1)
	if err := iotest.TestReader(w.Words.Restore(iotest.OneByteReader(strings.NewReader(string(redacted)))), []byte(want)); err != nil {
		t.Error(err)
	}
}
