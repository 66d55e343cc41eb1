package journal

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pabal-mq/pabal/internal/store"
)

// Journal implements store.Store.
type Journal struct {
	options Options
	salt    salt
	lock    io.Closer // of the directory; a volatile journal has none until it is used
	intake  intake
	state   *state
	reading sync.RWMutex
	usage   atomic.Pointer[store.Usage]

	start   func() // starts the writer, once
	running sync.WaitGroup
	failed  chan struct{}
	err     error // set by the writer before it ends
	close   func() error
}

var _ store.Store = (*Journal)(nil)

// Open takes a directory, creating it if need be, and recovers what it holds. It fails if another process has
// the directory, if a newer version wrote it, and with store.ErrDamaged if what it has to read is damaged.
func Open(o Options) (*Journal, error) {
	o, err := o.complete()
	if err != nil {
		return nil, err
	}
	j := newJournal(o)
	if o.Volatile {
		return j.openVolatile()
	}
	if o.Existing {
		if err := o.exists(); err != nil {
			return nil, err
		}
	}
	if j.lock, err = o.lock(); err != nil {
		return nil, err
	}
	w, err := j.recover()
	if err != nil {
		return nil, errors.Join(err, j.lock.Close())
	}
	j.start = func() {}
	j.running.Go(func() { j.finish(w.run()) })
	return j, nil
}

func newJournal(o Options) *Journal {
	j := &Journal{options: o, failed: make(chan struct{})}
	j.intake.wake = make(chan struct{}, 1)
	j.close = sync.OnceValue(j.shutDown)
	return j
}

// recover replays the log, and returns a writer that is ready to go on with it.
func (j *Journal) recover() (*writer, error) {
	r := &recovery{Options: &j.options, strict: true}
	if err := r.run(); err != nil {
		return nil, err
	}
	w := newWriter(j, r)
	err := r.resume(w.log)
	if err == nil {
		err = w.begin()
	}
	if err != nil {
		return nil, errors.Join(err, w.log.close())
	}
	return w, nil
}

// openVolatile removes what an earlier process left, and puts everything else off until the first use.
func (j *Journal) openVolatile() (*Journal, error) {
	o := &j.options
	if _, err := o.FS.List(o.Dir); !errors.Is(err, fs.ErrNotExist) {
		if j.lock, err = o.lock(); err != nil {
			return nil, err
		}
		if err := o.empty(); err != nil {
			return nil, errors.Join(err, j.lock.Close())
		}
	}
	w := newWriter(j, &recovery{Options: o, checkpoint: checkpoint{salt: newSalt(), state: newState(o, 0)}})
	j.intake.room.bytes = math.MaxInt64 // until the writer has looked
	j.start = sync.OnceFunc(func() {
		j.intake.mu.Lock() // so that Close waits for the writer, or there is none
		defer j.intake.mu.Unlock()
		if !j.intake.closed {
			j.running.Go(func() { j.finish(j.runVolatile(w)) })
		}
	})
	return j, nil
}

func (j *Journal) runVolatile(w *writer) (err error) {
	if j.lock == nil {
		if j.lock, err = j.options.lock(); err != nil {
			return err
		}
	}
	return w.run()
}

func (j *Journal) finish(err error) {
	if j.err = err; err != nil {
		j.options.Logger.Error("the journal has stopped", "dir", j.options.Dir, "error", err)
		close(j.failed)
		j.intake.close()
	}
}

// Reserve implements store.Store.
func (j *Journal) Reserve(bytes int) <-chan struct{} {
	j.start()
	return j.intake.reserve(int64(bytes), 0)
}

// ReserveMove implements store.Store. Moves borrow half of compaction's segment, which leaves it enough to reclaim
// what they have settled.
func (j *Journal) ReserveMove(bytes int) <-chan struct{} {
	j.start()
	return j.intake.reserve(int64(bytes), j.options.FileBytes/2)
}

// Append implements store.Store.
func (j *Journal) Append(b *store.Batch) {
	j.start()
	j.intake.add(b)
}

// Failed implements store.Store.
func (j *Journal) Failed() <-chan struct{} { return j.failed }

// Close implements store.Store. It may be called more than once.
func (j *Journal) Close() error { return j.close() }

func (j *Journal) shutDown() error {
	j.intake.close()
	j.running.Wait()
	if j.lock == nil {
		return j.err
	}
	if j.options.Volatile {
		j.reading.Lock()
		defer j.reading.Unlock()
		return errors.Join(j.err, j.options.empty(), j.lock.Close())
	}
	return errors.Join(j.err, j.lock.Close())
}
