package courier

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSendingGivesWayButIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Courier{}
		giveWay := c.pace(t.Context())
		waits := func(when string, least, most time.Duration) {
			t.Helper()
			began := time.Now()
			if err := giveWay(); err != nil || time.Since(began) < least || time.Since(began) > most {
				t.Errorf("%s it waited %v: %v", when, time.Since(began), err)
			}
		}
		time.Sleep(time.Millisecond)
		waits("on an idle worker", 0, 0)
		time.AfterFunc(time.Second, c.Urgent())
		waits("for a second's work", time.Second, time.Second+turn)
		defer c.Urgent()()
		waits("for work without end", longestWait, longestWait+turn)
		waits("during its turn", 0, 0)
		time.Sleep(2 * turn)
		waits("after its turn", longestWait, longestWait+turn)
	})
}
