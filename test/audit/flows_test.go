//go:build linux

package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/define"
	"github.com/pabal-mq/pabal/internal/message"
	"github.com/pabal-mq/pabal/internal/policy"
)

// flow is some destinations with their clients. No setting in any flow lets a message end unseen, so consumers and the
// last drain together must get every copy. To audit another feature, add a flow.
type flow struct {
	name          string
	toml          string                  // definitions for every broker
	queues        map[string]policy.Layer // and those that the API makes, on the home broker alone
	subscriptions []admin.NewSubscription // likewise; each is an account
	accounts      [][]string              // queues among which a copy may travel, named for the first

	write     func(*rand.Rand, *draft) // addresses a message, and says where its copies belong
	burst     int                      // the most messages in one; 16 by default
	producers []producer
	consumers []consumer
	chores    []chore

	remote   bool   // its producers use the other broker
	ordered  bool   // each queue has one consumer at most, and nothing that may change the order
	refuses  bool   // a limit may refuse a send
	vanishes bool   // its queue may be missing
	resends  bool   // its producers send each burst again, until that is answered
	declares string // a queue that its AMQP 0-9-1 producers declare before each burst
	expiring string // a queue in which every message expires
}

type producer func(a *actor, addr string) (sender, error)

type consumer struct {
	connect func(a *actor, addr, queue string) (receiver, error)
	queue   string
	away    bool // it uses the other broker
	late    bool // it misses the first round
	rejects bool
	accepts bool // it acknowledges all that it sees
	visit   int  // the most messages that it takes on one connection; 40 by default
}

func (f *flow) owns(queue string) bool {
	return slices.Contains(slices.Concat(f.accounts...), queue) ||
		slices.ContainsFunc(f.subscriptions, func(s admin.NewSubscription) bool { return s.Name == queue })
}

// reloads are what a reload may add to the file: nothing, or definitions that change no message's fate.
var reloads = []string{
	"", "",
	"[[policy]]\nname = 'reloaded'\npattern = '>'\nmemory_high = '4KiB'\nmemory_low = '1KiB'",
	"[[queue]]\nname = 'bystander'\n[[binding]]\nexchange = 'amq.topic'\nqueue = 'bystander'\nkey = 'nothing.#'",
}

var eachProtocol = []producer{amqpConfirms, amqp10Sender, stompReceipts}

func flows() []*flow {
	return []*flow{
		inOrder(), priorities(), competing(), topic(), numericSelector(), virtualTopic(), composite(), bindings(), transactions(),
		scheduled(), expiring(), duplicates(), delayedDuplicates(), refusing(), overflowing(), movedToLimit(),
		undoneInOrder(), undoneInUse(), idle(),
	}
}

func to(queue string) func(*rand.Rand, *draft) {
	return func(_ *rand.Rand, d *draft) { d.key, d.must = queue, []string{queue} }
}

func inOrder() *flow {
	return &flow{
		name: "in-order", toml: "[[queue]]\nname = 'orders'", accounts: [][]string{{"orders"}}, remote: true, ordered: true,
		write: func(random *rand.Rand, d *draft) {
			d.key, d.must, d.transient = "orders", []string{"orders"}, random.IntN(4) == 0
		},
		producers: eachProtocol, consumers: []consumer{{connect: amqpConsumer, queue: "orders"}}, chores: []chore{changePolicy("orders")},
	}
}

func priorities() *flow {
	return &flow{
		name: "priorities", toml: "[[queue]]\nname = 'ranked'\nmax_priority = 3", accounts: [][]string{{"ranked"}}, remote: true, ordered: true,
		write: func(random *rand.Rand, d *draft) {
			d.key, d.must, d.priority = "ranked", []string{"ranked"}, uint8(random.IntN(4))
		},
		producers: eachProtocol, consumers: []consumer{{connect: amqp10Consumer, queue: "ranked"}},
	}
}

func competing() *flow {
	return &flow{
		name: "competing", accounts: [][]string{{"work", "work.dead", "work.parked"}}, remote: true,
		toml:  "[[queue]]\nname = 'work'\ndead_letter_queue = 'work.dead'\n[[queue]]\nname = 'work.dead'\n[[queue]]\nname = 'work.parked'",
		write: to("work"), burst: 30, producers: eachProtocol,
		consumers: []consumer{
			{connect: amqpConsumer, queue: "work", rejects: true}, {connect: amqp10Consumer, queue: "work", rejects: true},
			{connect: stompConsumer, queue: "work", rejects: true, away: true},
		},
		chores: []chore{redrive("work.dead"), move("work", "work.parked"), move("work.parked", "work")},
	}
}

// topic has subscriptions with selectors, of which a message matches half. Some have subscribers that come and go.
func topic() *flow {
	f := &flow{
		name: "topic", remote: true, ordered: true, burst: 60,
		producers: []producer{amqpConfirms, amqpConfirms, amqp10Sender}, chores: []chore{changePolicy("prices")},
	}
	regions, accounts := []string{"EU", "US"}, map[string][]string{}
	for i := range 6 {
		name, region := fmt.Sprint("prices", i), regions[i%2]
		accounts[region] = append(accounts[region], name)
		f.subscriptions = append(f.subscriptions, admin.NewSubscription{Subscription: define.Subscription{ClientID: name, Name: name, Topic: "prices", Selector: "region = '" + region + "'"}})
		if i < 4 {
			f.consumers = append(f.consumers, consumer{connect: stompConsumer, queue: name, visit: 20})
		}
	}
	f.write = func(random *rand.Rand, d *draft) {
		region := pick(random, regions...)
		d.exchange, d.key, d.headers["region"], d.must = message.TopicExchange, "prices", region, accounts[region]
	}
	return f
}

// numericSelector has a STOMP subscriber, whose selectors read strings as numbers, resume what the API has made.
func numericSelector() *flow {
	return &flow{
		name: "numeric-selector", remote: true, ordered: true,
		subscriptions: []admin.NewSubscription{{Subscription: define.Subscription{ClientID: "billing", Name: "large", Topic: "bills", Selector: "amount > 100"}}},
		write: func(random *rand.Rand, d *draft) {
			amount := random.Int32N(400)
			if d.exchange, d.key, d.headers["amount"] = message.TopicExchange, "bills", amount; amount > 100 {
				d.must = []string{"large"}
			}
		},
		producers: []producer{amqpConfirms}, consumers: []consumer{{connect: stompConsumer, queue: "large", late: true}},
	}
}

func virtualTopic() *flow {
	const a, b = "Consumer.A.VirtualTopic.news", "Consumer.B.VirtualTopic.news"
	return &flow{
		name: "virtual-topic", toml: "[[queue]]\nname = '" + a + "'", queues: map[string]policy.Layer{b: nil}, accounts: [][]string{{a}, {b}},
		remote: true, ordered: true, burst: 40,
		write: func(_ *rand.Rand, d *draft) {
			d.exchange, d.key, d.must = message.TopicExchange, "VirtualTopic.news", []string{a, b}
		},
		producers: []producer{amqpConfirms, stompReceipts}, consumers: []consumer{{connect: amqpConsumer, queue: a}, {connect: stompConsumer, queue: b}},
	}
}

func composite() *flow {
	return &flow{
		name: "composite", accounts: [][]string{{"parcels.all"}, {"parcels.eu"}}, remote: true, ordered: true, burst: 40,
		toml: `[[queue]]
			name = "parcels.all"
			[[queue]]
			name = "parcels.eu"
			[[composite]]
			queue = "parcels"
			forward_only = true
			to = [{ queue = "parcels.all" }, { queue = "parcels.eu", selector = "region = 'EU'" }]`,
		write: func(random *rand.Rand, d *draft) {
			region := pick(random, "EU", "US")
			if d.key, d.headers["region"], d.must = "parcels", region, []string{"parcels.all"}; region == "EU" {
				d.must = append(d.must, "parcels.eu")
			}
		},
		producers: []producer{amqpConfirms, stompReceipts}, consumers: []consumer{{connect: amqp10Consumer, queue: "parcels.all"}},
	}
}

// bindings has a queue that gets one copy whether one of its bindings matches or two, and another that is bound now and then.
func bindings() *flow {
	return &flow{
		name: "bindings", accounts: [][]string{{"steady"}, {"fickle"}}, queues: map[string]policy.Layer{"fickle": nil}, ordered: true, burst: 40,
		toml: `[[exchange]]
			name = "events"
			type = "topic"
			[[queue]]
			name = "steady"
			[[binding]]
			exchange = "events"
			queue = "steady"
			key = "order.*"
			selector = "region = 'EU'"`,
		write: func(_ *rand.Rand, d *draft) {
			d.exchange, d.key, d.headers["region"], d.must, d.may = "events", "order.paid", "EU", []string{"steady"}, []string{"fickle"}
		},
		producers: []producer{amqpConfirms, amqp10Sender}, consumers: []consumer{{connect: amqpConsumer, queue: "steady"}},
		chores: []chore{rebind("steady", "events", "*.paid"), rebind("fickle", "events", "#")},
	}
}

func transactions() *flow {
	return &flow{
		name: "transactions", toml: "[[queue]]\nname = 'debits'", queues: map[string]policy.Layer{"credits": nil},
		accounts: [][]string{{"debits"}, {"credits"}}, ordered: true,
		write:     func(random *rand.Rand, d *draft) { to(pick(random, "debits", "credits"))(random, d) },
		producers: []producer{amqpTransactions, stompTransactions}, consumers: []consumer{{connect: stompConsumer, queue: "debits"}},
	}
}

// delay sets a header to some milliseconds. The broker's clock has none finer, so a message may be early by less than one.
func delay(random *rand.Rand, d *draft, header string) {
	ms := 1 + random.Int64N(100)
	d.headers[header], d.notBefore = ms, time.Now().Add(time.Duration(ms-1)*time.Millisecond)
}

func scheduled() *flow {
	return &flow{
		name: "scheduled", toml: "[[queue]]\nname = 'later'", accounts: [][]string{{"later"}},
		write: func(random *rand.Rand, d *draft) {
			d.key, d.must = "later", []string{"later"}
			delay(random, d, "AMQ_SCHEDULED_DELAY")
		},
		producers: []producer{stompReceipts, amqp10Sender}, consumers: []consumer{{connect: amqpConsumer, queue: "later"}},
		chores: []chore{discardAndUndo("later", purge)},
	}
}

func expiring() *flow {
	return &flow{
		name: "expiring", accounts: [][]string{{"fresh", "fresh.dead"}}, expiring: "fresh", remote: true,
		toml: "[[queue]]\nname = 'fresh'\ndead_letter_queue = 'fresh.dead'\n[[queue]]\nname = 'fresh.dead'",
		write: func(random *rand.Rand, d *draft) {
			d.key, d.must, d.ttl = "fresh", []string{"fresh"}, time.Duration(1+random.IntN(100))*time.Millisecond
		},
		producers: eachProtocol, consumers: []consumer{{connect: amqpConsumer, queue: "fresh", rejects: true, visit: 5}},
		chores: []chore{discardAndUndo("fresh", purge)},
	}
}

func duplicates() *flow {
	return &flow{
		name: "duplicates", toml: "[[queue]]\nname = 'once'\nduplicate_key = 'key'", accounts: [][]string{{"once"}}, remote: true, resends: true,
		write:     func(_ *rand.Rand, d *draft) { d.key, d.must, d.headers["key"] = "once", []string{"once"}, d.id },
		producers: eachProtocol, consumers: []consumer{{connect: amqpConsumer, queue: "once"}},
	}
}

func delayedDuplicates() *flow {
	return &flow{
		name: "delayed-duplicates", accounts: [][]string{{"reminders"}}, resends: true,
		toml: `[[exchange]]
			name = "delayed"
			type = "fanout"
			delayed = true
			[[queue]]
			name = "reminders"
			duplicate_key = "key"
			[[binding]]
			exchange = "delayed"
			queue = "reminders"`,
		write: func(random *rand.Rand, d *draft) {
			d.exchange, d.key, d.headers["key"], d.must = "delayed", "any", d.id, []string{"reminders"}
			delay(random, d, "x-delay")
		},
		producers: []producer{stompReceipts}, consumers: []consumer{{connect: stompConsumer, queue: "reminders"}},
	}
}

// refusing has a policy's limit, with its default overflow, on a queue that a client declares.
func refusing() *flow {
	return &flow{
		name: "refusing", toml: "[[policy]]\npattern = 'narrow'\nmax_messages = 10", accounts: [][]string{{"narrow"}},
		declares: "narrow", refuses: true, vanishes: true, ordered: true,
		write: to("narrow"), producers: []producer{amqpConfirms, amqpConfirms}, consumers: []consumer{{connect: amqpConsumer, queue: "narrow", visit: 5}},
	}
}

// overflowing has a consumer that gives nothing back: a message that overflows and is sent back comes unflagged again.
func overflowing() *flow {
	return &flow{
		name: "overflowing", accounts: [][]string{{"recent", "recent.dead"}},
		toml:  "[[queue]]\nname = 'recent'\nmax_messages = 10\noverflow = 'drop-oldest'\ndead_letter_queue = 'recent.dead'\n[[queue]]\nname = 'recent.dead'",
		write: to("recent"), producers: []producer{amqpConfirms, amqp10Sender}, consumers: []consumer{{connect: stompConsumer, queue: "recent", accepts: true, visit: 5}},
		chores: []chore{redrive("recent.dead"), discardAndUndo("recent", purge)},
	}
}

// movedToLimit moves messages to a queue that would delete its oldest for a sender, but has none.
func movedToLimit() *flow {
	return &flow{
		name: "moved-to-limit", accounts: [][]string{{"inbox", "tray"}},
		queues: map[string]policy.Layer{"inbox": nil, "tray": {"max_messages": "5", "overflow": "drop-oldest"}},
		write:  to("inbox"), producers: []producer{amqpConfirms}, chores: []chore{move("inbox", "tray"), move("tray", "inbox")},
	}
}

// undoneInOrder has no consumer, so after all its undos the queue must be as if nothing had happened.
func undoneInOrder() *flow {
	return &flow{
		name: "undone-in-order", queues: map[string]policy.Layer{"archive": nil}, accounts: [][]string{{"archive"}},
		remote: true, ordered: true, vanishes: true,
		write: to("archive"), producers: []producer{amqpConfirms, amqpConfirms}, chores: []chore{discardAndUndo("archive", purge, remove)},
	}
}

// undoneInUse deletes a queue under consumers that hold messages, open transactions, sends that its limit holds, and
// producers that declare it again.
func undoneInUse() *flow {
	return &flow{
		name: "undone-in-use", toml: "[[policy]]\npattern = 'busy'\nmax_messages = 20\noverflow = 'block'", accounts: [][]string{{"busy"}},
		declares: "busy", vanishes: true,
		write: to("busy"), producers: []producer{amqpConfirms, amqpConfirms, amqpTransactions},
		consumers: []consumer{{connect: amqpConsumer, queue: "busy"}}, chores: []chore{discardAndUndo("busy", purge, remove, remove)},
	}
}

// idle has a queue that is removed whenever it is empty for a moment, also between a send and its commit.
func idle() *flow {
	return &flow{
		name: "idle", toml: "[[policy]]\npattern = 'brief'\nremove_idle_after = '1ms'", accounts: [][]string{{"brief"}},
		declares: "brief", vanishes: true, burst: 2,
		write: to("brief"), producers: []producer{amqpTransactions}, chores: []chore{poll("brief")},
	}
}
