package queue

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/store"
)

// A page is what is read from the stores in one step. It has at least one entry, however large.
const (
	pageEntries = 1024
	pageBytes   = 1 << 20
)

// pageSize measures a page as it fills.
type pageSize total

// add counts an entry in, and says whether the page is then full.
func (p *pageSize) add(e *Entry) (full bool) {
	(*total)(p).add(e)
	return p.count >= pageEntries || p.bytes >= pageBytes
}

// firstPage returns a page of some entries, and beside them the bodies that are in memory.
func firstPage(all iter.Seq[*Entry]) (entries []*Entry, messages []*message.Message) {
	var size pageSize
	for e := range all {
		entries, messages = append(entries, e), append(messages, e.msg)
		if size.add(e) {
			break
		}
	}
	return entries, messages
}

// homes returns the homes that may hold entries of the queue.
func (q *Queue) homes() []Home {
	var homes []Home
	if q.durable {
		homes = append(homes, Durable)
	}
	if q.spilled {
		homes = append(homes, Spilled)
	}
	return homes
}

// scan returns a page of what some homes hold of a lane between after and top, and the sequence up to which
// that is all. It takes no lock.
func (q *Queue) scan(homes []Home, l store.Lane, after, top store.Seq) (entries []*Entry, end store.Seq, err error) {
	end = top
	for _, home := range homes {
		found, err := q.stores.ByHome[home].Scan(q.id, l, after, pageEntries)
		if err != nil {
			return nil, 0, err
		}
		if len(found) == pageEntries {
			end = min(end, last(found).Seq)
		}
		for _, stored := range found {
			entries = append(entries, &Entry{Entry: stored, Home: home})
		}
	}
	if len(homes) > 1 {
		slices.SortFunc(entries, bySeq)
	}
	var size pageSize
	for i, e := range entries {
		if e.Seq > end {
			return entries[:i], end, nil
		}
		if size.add(e) {
			return entries[:i+1], e.Seq, nil
		}
	}
	return entries, end, nil
}

func bySeq(a, b *Entry) int { return cmp.Compare(a.Seq, b.Seq) }

// read fills in the messages that are nil, each from the home of the entry at the same index. One that is gone or
// damaged stays nil. It takes no lock.
func (q *Queue) read(entries []*Entry, messages []*message.Message) error {
	for home, s := range q.stores.ByHome {
		var wanted []store.Entry
		var places []int
		for i, e := range entries {
			if e.Home == Home(home) && messages[i] == nil {
				wanted = append(wanted, store.Entry{Seq: e.Seq, Lane: e.Lane, At: e.At, Size: e.Size})
				places = append(places, i)
			}
		}
		if len(wanted) == 0 {
			continue
		}
		loaded, err := s.Load(q.id, wanted)
		switch {
		case errors.Is(err, store.ErrDamaged):
			q.shared.Log.Error("damaged messages are withheld; stop the broker and run `pabal store repair`",
				"queue", q.Name(), "error", err)
		case err != nil:
			return err
		}
		for i, m := range loaded {
			messages[places[i]] = m
		}
	}
	return nil
}

func last[T any](s []T) T { return s[len(s)-1] }
