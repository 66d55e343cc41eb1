package session

// Unlimited is a prefetch without a limit.
const Unlimited = -1

// credit limits what is on its way to a client: a consumer's prefetch, a session's, or the bytes in an outbox.
// Conn.mu guards it.
type credit struct {
	used, limit int64
	waiting     []*feed // refused because of it, and to be resumed
}

func (c *credit) full() bool { return c.limit != Unlimited && c.used >= c.limit }

// wake appends the waiting feeds to a list if there is room for them.
func (c *credit) wake(list []*feed) []*feed {
	if len(c.waiting) == 0 || c.full() {
		return list
	}
	return c.wakeAll(list)
}

// wakeAll puts the first last: it may use up the credit again, and the queues behind one credit are to take turns.
func (c *credit) wakeAll(list []*feed) []*feed {
	if len(c.waiting) > 0 {
		list = append(append(list, c.waiting[1:]...), c.waiting[0])
		clear(c.waiting)
		c.waiting = c.waiting[:0]
	}
	return list
}

// resume must be called without Conn.mu.
func resume(feeds []*feed) {
	for _, f := range feeds {
		f.source.Resume()
	}
}
