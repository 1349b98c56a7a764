package mask

import (
	"strings"
	"testing"
)

// Each credential stands between « and ».
var samples = []string{
	"GET / HTTP/1.1\r\nCookie: a=«1»; prefs=«{\"x\":1}»; b=«two»\r\nAuthorization: Basic «dTpw»\r\nX-Api-Key: «0123456789»\r\nAccept: */*\r\n",
	"< Set-Cookie: id=«abc»; Path=/; SameSite=None\n",
	`Proxy-Authorization: Digest «username="u", response="6629f"»`,
	`curl -H 'Cookie: id=«abc»' -H "Authorization: Bearer «x.y»" -u admin:«hunter2» -b 'k=«v»' https://example.com/`,
	`{"headers": {"Authorization": "«abc»", "Accept": "*/*"}, "password": "«a \"b\" c»", "user": "u"}`,
	`{"request": "GET /\r\nCookie: id=«abc»\r\n\r\n{\"access_token\":\"«abc»\"}"}`,
	"user=u&user%5Bpassword%5D=«p%40ss»&next=/",
	"https://u:«p@ss»@example.com/?api_key=«abc»&page=2",
	"DB_PASSWORD=«abc»\naws_secret_access_key = «wJalrXUtnFEMI/K7»\nlogin: u   password: «a&b;c»",
	"<Password>«abc»</Password><input name=\"csrf_token\" type=\"hidden\" value=\"«abc»\">",
	"Content-Disposition: form-data; name=\"password\"\r\n\r\n«two words»\r\n",
	"|     root:«toor» - Valid credentials",
	"it gave «eyJhbGciOiJub25lIn0.eyJhIjoxfQ.» and «AKIAIOSFODNN7EXAMPLE»",
	"-----BEGIN RSA PRIVATE KEY-----«\nMIIB\n»-----END RSA PRIVATE KEY-----",
	"sshpass -p «abc» ssh -p 22 host",
	"mysql\x00-P\x003306\x00-p«abc»",
	"tool\x00--password\x00«two words»\x00-H\x00Cookie: id=«abc»\x00host",

	"nmap -p 443 --script http-auth 192.0.2.1",
	"nuclei -u example.com:443",
	"Missing authorization: anybody can change a password. No token: none is checked.",
	"GET /?file=/etc/passwd: root:x:0:0",
	"Signature Algorithm: sha256WithRSAEncryption\nWWW-Authenticate: Basic realm=\"x\"",
}

func TestCredentials(t *testing.T) {
	for _, sample := range samples {
		want := sample
		for strings.Contains(want, "«") {
			before, rest, _ := strings.Cut(want, "«")
			_, after, _ := strings.Cut(rest, "»")
			want = before + masked + after
		}
		if got := Credentials(strings.NewReplacer("«", "", "»", "").Replace(sample)); got != want {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
	}
}
