package journal

import (
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

func TestUsageFollowsLiveData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := open(t, small(simulated.New()))
		send(t, j, 1, 10_000, 1)
		send(t, j, 2, 10_000, 1)
		storetest.Commit(t, j, settle(1, 1))
		rest()
		u := j.Usage()
		if dead := u.FileBytes - u.SpareBytes - u.LiveBytes; u.LiveBytes/1000 != 10 || dead/1000 != 10 || u.FreeBytes == 0 {
			t.Errorf("one message of 10,000 bytes lives and one is dead, but the usage is %+v", u)
		}
	})
}
