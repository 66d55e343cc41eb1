package replicated

import (
	"testing"
	"time"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

// TestContract reopens the store on the next node each time, after restarting that. It runs on the real clock, so
// the timeout is one that a busy machine does not reach.
func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store.Store, func() store.Store) {
		t.Parallel()
		c := newCluster(t, 3)
		c.adjust = func(_ *host, o *Options) { o.Timeout, o.Journal.FileBytes = 20*time.Second, 256<<10 }
		reopened := 0
		return c.startAll().hosts[0].takeOver(), func() store.Store {
			reopened++
			h := c.hosts[reopened%len(c.hosts)]
			h.stop()
			h.start()
			return h.takeOver()
		}
	})
}
