package store

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// released holds the SHA-256 of each migration. Add a line with each new file.
var released = map[string]string{
	"0001_control.sql":       "f4586cacb0360a711883382179a36f42366a48dcb3cda2a7360b549dc04aa714",
	"0002_evidence.sql":      "49536803f11186366ec8fe1bee84e4cfe7893dad2b6bdcee1bff6e902312489d",
	"0003_findings.sql":      "0d92d8fb55c57760a6d79d11d81172d8a9c44b24d4f132c9d779f29f69192d24",
	"0004_approvals.sql":     "93e02428e464b1b6d2658a74f60805cb15287350473d2ede7777d55f481c3895",
	"0005_secrets.sql":       "8350bc435eae075a4a4fc8b296f1197b3790d2a0383d6d37f2c9cfaab3d977fe",
	"0006_accounts.sql":      "a3f974a28beb95ef4e9efc5281be2f76616a34613d229e20fc4f351afd8f6241",
	"0007_orders.sql":        "f1ebd377526df49a83f8ad37122cd777505106a1b5ac3666457a6e9ea27d8986",
	"0008_observed.sql":      "2f49dbf65b3b77f493200ec88389c08aa6fd4f300cd806c5dae285ba3dd88087",
	"0009_sightings.sql":     "02db060623ee7f76e5ea41412b20d893583681f56043412bd0acae1900fa829b",
	"0010_gate.sql":          "82d504ccdca71216a5bdd94e82789c68e5891b46e3dec992510df18b1d40f64a",
	"0011_left_out.sql":      "fd3757e8e9802aaf571ec9b4bdce33e340c1af8e958fb2a4a00e8565f44b3eb8",
	"0012_plans.sql":         "2df507e6353dc45624c70ecbac2c0faa07bfdb126376d56725133a6fbe8b3927",
	"0013_writeups.sql":      "1a8e6532e274215796c541851eccc87bd801d8c142841f7d78bc8f4e93f8381a",
	"0014_reports.sql":       "fda21711e7a1e7c349a3b35bb577155aa86112ef1083b232c921af7bd9ac5026",
	"0015_run_user.sql":      "77002c80a73eb7b062888058f4445f468186cc244837da32a011329feabed833",
	"0016_requests.sql":      "313cd8da6892315bcafce967c2f1e70894a2525174c43a5184b52f38727c9eae",
	"0017_shells.sql":        "1a3d09f5210cbe7ce69dd4ac8d386287ec71fe1efe415b697039ed09b7855f78",
	"0018_second_factor.sql": "0b8cd17ed2b6c09b75c99c8eb23d04b2bfeb852f037de8b845ab8a0b3d1b8e3d",
	"0019_retests.sql":       "f8d71f2283da424fcf7d7235ae20256144e729acc3356932d7a095d0200b7e53",
	"0020_health.sql":        "1ead32d0ca6d13208dd5640c0c8b0b7e6e0f55700842dc1d9e66e81393eaef87",
	"0021_images.sql":        "c88fa76c1cf8426846b27b23e1f6daec31fc468f09bfa3facb4802e97d0a9012",
	"0022_impact.sql":        "e070fd79484d430fdd66d372b937edfab80427421798eb72706e0678681ed2f7",
	"0023_idle_workers.sql":  "8852003851d5fb0f9086271885501d36b3a6cf305747ba49f328b8f6e65519b5",
	"0024_flow_batches.sql":  "58162a87aee1661b3524d43fbbdd5cf2d1049ba89a1eebe6f5f20b9a074576f4",
	"0026_flow_rows.sql":     "1bd060443d13945988ef1d7b1761e092249638836ff8bb265915aa4e91230cb9",
	"0027_parcels.sql":       "c52b32aa6908534081355e885a095904b87572858a6ac07bcc7b30184d4d5d24",
}

// A database that has run a migration never runs it again, so an edit would
// reach new installations and no others.
func TestMigrationsAreNeverEdited(t *testing.T) {
	for name, want := range released {
		text, err := migrations.ReadFile("migrations/" + name)
		if got := fmt.Sprintf("%x", sha256.Sum256(text)); err != nil || got != want {
			t.Errorf("%s has been changed or removed (its hash is %s); put it back, and make the change in a new file", name, got)
		}
	}
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range files {
		if released[f.Name()] == "" {
			t.Errorf("%s is new; add its SHA-256 to released", f.Name())
		}
	}
}
