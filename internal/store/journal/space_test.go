package journal

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

const bodyBytes = 1000

// fill sends to queue 1 until the journal has no room for good, and returns what it sent.
func fill(t *testing.T, j *Journal, after store.Seq) (seqs []store.Seq, retry <-chan struct{}) {
	for seq := after + 1; ; seq++ {
		for retry = j.Reserve(bodyBytes); retry != nil; retry = j.Reserve(bodyBytes) {
			rest()
			if !isClosed(retry) {
				return seqs, retry
			}
		}
		storetest.Commit(t, j, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq, bodyBytes, 1)}, Reserved: bodyBytes})
		seqs = append(seqs, seq)
	}
}

func expectEntries(t *testing.T, j *Journal, want int) {
	t.Helper()
	c := contents(t, j)
	for i, m := range c.Messages {
		if m == nil || m.ID != uint64(c.Entries[i].Seq) {
			t.Fatalf("entry %d has the message %+v", c.Entries[i].Seq, m)
		}
	}
	if len(c.Entries) != want {
		t.Fatalf("the journal holds %d entries, want %d", len(c.Entries), want)
	}
}

func TestFullJournalCanBeDrainedAndUsedAgain(t *testing.T) {
	const capacity = 25 * minFileBytes
	limits := map[string]func(*simulated.Disk, *Options){
		"disk":          func(d *simulated.Disk, _ *Options) { d.SetCapacity(capacity) },
		"volatile disk": func(d *simulated.Disk, o *Options) { d.SetCapacity(capacity); o.Volatile = true },
		"file count":    func(_ *simulated.Disk, o *Options) { o.MaxFiles = capacity / minFileBytes },
	}
	for name, limit := range limits {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, random := simulated.New(), rand.New(rand.NewPCG(1, 1))
				o := small(d)
				limit(d, &o)
				j := open(t, o)
				for round := range store.Seq(3) {
					seqs, retry := fill(t, j, round<<20)
					if held := len(seqs) * bodyBytes; held < capacity*3/4 || d.Used() > capacity+minFileBytes {
						t.Fatalf("round %d: %d bytes of messages take %d of %d", round, held, d.Used(), capacity)
					}
					expectEntries(t, j, len(seqs))
					// In this order no segment dies by itself until the very end.
					random.Shuffle(len(seqs), func(a, b int) { seqs[a], seqs[b] = seqs[b], seqs[a] })
					for i, seq := range seqs {
						storetest.Commit(t, j, settle(1, seq))
						if i == len(seqs)/2 {
							rest()
							if !isClosed(retry) {
								t.Fatal("half is drained, and producers still wait")
							}
							expectEntries(t, j, len(seqs)-i-1)
						}
					}
				}
			})
		})
	}
}

func TestFullJournalRestartsAndStaysFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulated.New()
		d.SetCapacity(10 * minFileBytes)
		seqs, _ := fill(t, open(t, small(d)), 0)
		j := open(t, small(d.Killed()))
		expectEntries(t, j, len(seqs))
		retry := j.Reserve(minFileBytes)
		if retry == nil {
			t.Fatal("there is room after the restart")
		}
		check(t, j.Close())
		if !isClosed(retry) {
			t.Fatal("a producer waits for a closed journal")
		}
	})
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulated.New()
		j := open(t, small(d))
		var seqs []store.Seq
		for seq := range store.Seq(500) {
			send(t, j, seq+1, bodyBytes, 1)
			seqs = append(seqs, seq+1)
		}
		rest()
		d.SetCapacity(d.Used())
		rest()
		retry := j.Reserve(bodyBytes)
		if retry == nil {
			t.Fatal("a full disk has room")
		}
		for _, seq := range seqs {
			storetest.Commit(t, j, settle(1, seq))
		}
		rest()
		if !isClosed(retry) {
			t.Fatal("the journal is empty, and producers still wait")
		}
	})
}

func TestWriteWaitsForRoomInsteadOfFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, done := simulated.New(), make(chan struct{})
		j := open(t, small(d))
		rest()
		d.SetCapacity(d.Used())
		j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(1, 4*minFileBytes, 1)}, Done: func() { close(done) }})
		rest()
		if isClosed(done) || isClosed(j.Failed()) || j.Reserve(1) == nil {
			t.Fatal("the journal does not wait")
		}
		d.SetCapacity(1 << 30)
		rest()
		if !isClosed(done) || j.Reserve(1) != nil {
			t.Fatal("the journal did not resume")
		}
		expectEntries(t, j, 1)

		d.SetCapacity(0)
		j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(2, 4*minFileBytes, 1)}})
		if err := j.Close(); !disk.IsFull(err) {
			t.Fatalf("Close could not write, and says: %v", err)
		}
	})
}

func TestMessageLargerThanTheMaximumGetsInAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 6 * minFileBytes
		o := small(simulated.New())
		o.MaxFiles = 4
		j := open(t, o)
		for seq := range store.Seq(3) {
			if j.Reserve(size) != nil {
				t.Fatal("an empty journal refuses the message")
			}
			storetest.Commit(t, j, store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq+1, size, 1)}, Reserved: size})
			retry := j.Reserve(size)
			rest()
			if retry == nil || isClosed(retry) {
				t.Fatal("a second one is let in")
			}
			storetest.Commit(t, j, settle(1, seq+1))
			rest()
		}
	})
}

func TestDiskFollowsWhatIsLive(t *testing.T) {
	for name, queues := range map[string][]store.QueueID{"own messages": {1}, "shared messages": {1, 2}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := simulated.New()
				j := open(t, small(d))
				var peak int64
				for seq := store.Seq(1); seq <= 10_000; seq++ {
					if seq%100 == 0 {
						send(t, j, seq, bodyBytes, queues...)
						continue
					}
					send(t, j, seq, bodyBytes, 3)
					j.Append(new(settle(3, seq)))
					peak = max(peak, d.Used())
				}
				rest()
				if peak > 20*minFileBytes || d.Used() > 10*minFileBytes {
					t.Errorf("100 KB that is live took up to %d bytes, and now takes %d", peak, d.Used())
				}
				expectEntries(t, open(t, small(d.Killed())), 100*len(queues))

				for _, queue := range queues {
					j.Append(&store.Batch{Purges: []store.Purge{{Queue: queue, Last: math.MaxUint64}}})
				}
				rest()
				if d.Used() > 3*minFileBytes {
					t.Errorf("an empty journal takes %d bytes", d.Used())
				}
			})
		})
	}
}

// One slow subscriber of many has a small share of each message, yet keeps all of it alive.
func TestSegmentsThatOnlyLookSparseAreNotCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := small(simulated.New())
		j := open(t, o)
		for seq := store.Seq(1); seq <= 1000; seq++ {
			send(t, j, seq, 2*bodyBytes, 1, 2, 3, 4)
		}
		before := files(t, o, segmentPrefix)
		for _, queue := range []store.QueueID{2, 3, 4} {
			j.Append(&store.Batch{Purges: []store.Purge{{Queue: queue, Last: math.MaxUint64}}})
		}
		rest()
		if after := files(t, o, segmentPrefix); after[0] != before[0] || len(after) > len(before)+1 {
			t.Fatalf("the segments were %v, and are %v", before, after)
		}
	})
}

func TestInitialFilesAreAllocatedAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := small(simulated.New())
		o.InitialFiles = 9
		j := open(t, o)
		for round := range store.Seq(2) {
			if n := len(files(t, o, segmentPrefix)) + len(files(t, o, sparePrefix)); n != 9 {
				t.Fatalf("round %d: there are %d files", round, n)
			}
			for seq := range store.Seq(100) {
				send(t, j, round*100+seq+1, 10*bodyBytes, 1)
			}
			j.Append(&store.Batch{Purges: []store.Purge{{Queue: 1, Last: math.MaxUint64}}})
			rest()
		}
	})
}
