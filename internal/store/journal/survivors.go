package journal

import (
	"cmp"
	"slices"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
)

// survivor is an entry whose message is in a segment that is being copied.
type survivor struct {
	list           index.ID
	seq            store.Seq
	offset, length uint32
}

// survivors are those of one segment.
type survivors []survivor

func (all *survivors) add(list index.ID, it *index.Item) {
	*all = append(*all, survivor{list, it.Seq, it.Offset, it.Length})
}

func (all *survivors) sort() {
	slices.SortFunc(*all, func(a, b survivor) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.list.Queue, b.list.Queue))
	})
}

// bytes returns how much it takes to copy sorted survivors.
func (all *survivors) bytes() (bytes int64) {
	for i, s := range *all {
		bytes += entryBytes
		if i == 0 || s.offset != (*all)[i-1].offset {
			bytes += int64(s.length)
		}
	}
	return bytes
}

// next takes the sorted survivors for one batch: about so many bytes, all of one transaction or of none, and with
// all the holders of each message.
func (all *survivors) next(bytes int64) survivors {
	s, n := *all, 1
	for bytes -= int64(s[0].length); n < len(s); n++ {
		if s[n].offset != s[n-1].offset {
			bytes -= int64(s[n].length)
			if bytes < 0 || s[n].list.Tx != s[0].list.Tx {
				break
			}
		}
	}
	*all = s[n:]
	return s[:n]
}

// remaining returns the enqueues, without their messages, of the survivors that an index still has in a segment.
func (all *survivors) remaining(x *index.Index, segment uint32) (enqueues []store.Enqueue, places []index.Place, err error) {
	for _, s := range *all {
		it, found, err := x.Get(s.list, index.Key{Seq: s.seq})
		if err != nil {
			return nil, nil, err
		}
		if !found || it.Segment != segment {
			continue
		}
		if len(places) == 0 || places[len(places)-1].Offset != it.Offset {
			enqueues, places = append(enqueues, store.Enqueue{}), append(places, it.Place)
		}
		last := &enqueues[len(enqueues)-1]
		last.Entries = append(last.Entries, store.Held{Queue: s.list.Queue, Entry: it.Entry})
	}
	return enqueues, places, nil
}

// fill reads the message of each enqueue from its place.
func (j *Journal) fill(enqueues []store.Enqueue, places []index.Place) error {
	messages, err := j.read(places)
	for i := range enqueues {
		enqueues[i].Message = messages[i]
	}
	return err
}
