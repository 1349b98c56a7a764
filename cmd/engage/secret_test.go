package main

import "testing"

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	for in, want := range map[string]string{
		"token": "token", "token\n": "token", "token\r\n\r\n": "token", "\ufefftoken\r\n": "token", " pass word \n": " pass word ", //nolint:gocritic // the spaces are the point
		"one\ntwo\n": "one\ntwo\n", "\x80binary\n": "\x80binary\n", "\xff\xfet\x00": "",
	} {
		if got, err := tidySecret([]byte(in)); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", in, got, err)
		}
	}
}
