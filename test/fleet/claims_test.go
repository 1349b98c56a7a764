package fleet_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"engage/engagement"
	"engage/test/rig"
)

// holdClaims has the claim of a VM wait in Postgres until the table fate says whether it commits.
const holdClaims = `CREATE TABLE fate (commits boolean);
	CREATE FUNCTION await_fate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		WHILE NOT EXISTS (SELECT FROM fate) LOOP PERFORM pg_sleep(0.02); END LOOP;
		ASSERT (SELECT commits FROM fate);
		RETURN NEW;
	END $$;
	CREATE TRIGGER await_fate BEFORE UPDATE ON vms FOR EACH ROW
		WHEN (OLD.state = 'queued' AND NEW.state = 'starting') EXECUTE FUNCTION await_fate()`

// A worker that dies before the answer to its claim leaves no gap, whether it had won or not.
func (f *fleet) testUnansweredClaims(t *testing.T) {
	f.open(t, "claims", "")
	f.drainAllBut(t, 0)
	defer f.drainAllBut(t, -1)
	api, worker := f.clients[0], f.crew[0]
	for _, c := range []struct {
		commits string
		want    engagement.RunState
	}{{"true", engagement.RunLost}, {"false", engagement.RunFinished}} {
		f.postgres.SQL(t, holdClaims)
		run := must(api.Submit(t.Context(), "claims", engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}}}))(t)
		rig.Eventually(t, "the claim", func() bool {
			return f.postgres.SQL(t, `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'`) == "1"
		})
		worker.end(syscall.SIGKILL)
		f.postgres.SQL(t, `INSERT INTO fate VALUES (`+c.commits+`)`)
		f.postgres.SQL(t, `DROP FUNCTION await_fate CASCADE; DROP TABLE fate`) // waits for the claim's transaction
		worker.start(t)

		var status engagement.Status
		rig.Eventually(t, "the VM to end", func() bool {
			status = must(api.Status(t.Context(), "claims"))(t)
			return status.VMs == 0
		})
		if got := must(api.Run(t.Context(), run.ID))(t); got.State != c.want || status.Verdict.Result != engagement.InScope {
			t.Errorf("where the claim commits is %s, the run is %s (%s), and the verdict %+v", c.commits, got.State, got.StateReason, status.Verdict)
		}
		rig.Eventually(t, "the worker to keep nothing of it", func() bool {
			return len(must(filepath.Glob(filepath.Join(f.homes[0].Home, "worker", "*", run.VM)))(t)) == 0
		})
	}
}
