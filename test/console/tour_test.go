//go:build interop

package console

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/pabal-mq/pabal/internal/admin"
)

var (
	shots  = flag.String("shots", "", "a directory for a screenshot of every page")
	warmUp = flag.Duration("warm-up", 0, "how long the traffic runs before the tour, to fill the charts")
	tongue = flag.String("language", "en", "the language of the tour's browser")
)

// trade sends to a queue and consumes from it, at rates that swell and fall, until the test ends.
func (s *site) trade(queue string, in, out float64) {
	const ticksASecond = 10
	producer, deliveries := s.connect("checkout"), s.connect("fulfilment").consume(queue, "worker-1", 100)
	var working sync.WaitGroup
	s.t.Cleanup(working.Wait)
	working.Go(func() {
		began, ticker := time.Now(), time.NewTicker(time.Second/ticksASecond)
		defer ticker.Stop()
		for ; s.t.Context().Err() == nil; <-ticker.C {
			age := time.Since(began).Seconds()
			for range int(in / ticksASecond * (1 + 0.35*math.Sin(age/19) + 0.1*math.Sin(age/5))) {
				_ = producer.Publish("", queue, false, false, order()) // the pages are what is tested
			}
			for range int(out / ticksASecond) {
				select {
				case d := <-deliveries:
					_ = d.Ack(false)
				case <-time.After(time.Millisecond):
				}
			}
		}
	})
}

// TestEveryPageFitsItsScreen visits each page under traffic: on a desktop and on a phone, light and dark.
func TestEveryPageFitsItsScreen(t *testing.T) {
	s := start(t, shop)
	s.openShop()
	s.trade("orders.eu", 300, 330)
	s.trade("orders.us", 120, 400)
	s.trade("thumbnails", 60, 50)
	s.stickWithJMS()
	b := s.browse(chromedp.Flag("accept-lang", *tongue))
	<-time.After(*warmUp)
	dead := call(s, admin.Browse, admin.Browsing{Selection: admin.Selection{Name: "dead-letters"}}).Items
	job := call(s, admin.Redrive, admin.Batch{Selection: admin.Selection{Name: "dead-letters", Origin: "refunds"}, Rate: 0.001, Patience: admin.Patience{WaitMS: 1}})
	pages := [][2]string{
		{"overview", "/"}, {"queues", "/queues?kind=all"}, {"queue", "/queues/orders.eu"}, {"stuck", "/queues/emails"},
		{"selector", "/queues/invoices"}, {"purged", "/queues/reports.nightly"}, {"new-queue", "/new/queue"},
		{"edit", "/queues/orders.eu/settings"}, {"send", "/queues/emails/send"}, {"purge", "/queues/emails/purge"},
		{"messages", "/queues/dead-letters/messages"}, {"message", fmt.Sprint("/queues/dead-letters/messages/", dead[0].ID)},
		{"dead-letters", "/dead-letters"}, {"workbench", "/queues/dead-letters/dead-letters"},
		{"redrive", "/queues/dead-letters/redrive?origin=payments"}, {"job", fmt.Sprint("/jobs/", job.ID)},
		{"topics", "/topics"}, {"topic", "/topics/VirtualTopic.orders"}, {"exchanges", "/exchanges"}, {"exchange", "/exchanges/events"},
		{"route", "/route?name=events&key=order.paid&properties=region%3DEU"}, {"clients", "/clients"},
		{"client", fmt.Sprint("/clients/", s.queue("ledger").ConsumerList[0].Connection)}, {"transactions", "/transactions"},
		{"storage", "/storage"}, {"policies", "/policies"}, {"policy", "/policies/thumbnails"}, {"users", "/users"},
		{"factories", "/factories"}, {"factory", "/new/factory"}, {"links", "/links"},
		{"user", "/new/user"}, {"missing", "/queues/email"}, {"empty", "/queues?vhost=staging"}, {"login", "/login"},
	}
	b.login()
	for _, page := range pages {
		b.open(page[1])
		for _, screen := range [][2]int64{{1280, 800}, {375, 700}} {
			run(b, chromedp.EmulateViewport(screen[0], screen[1]))
			b.holds("document.querySelector('h1') !== null && document.documentElement.scrollWidth <= innerWidth")
			b.holds("[...document.querySelectorAll('.table')].every((table) => table.scrollWidth <= table.clientWidth)")
			b.shoot(fmt.Sprint(page[0], "-", screen[0]))
		}
		b.holds("[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].every((f) => f.labels.length || f.ariaLabel)")
	}
}

func (b browser) shoot(name string) {
	if *shots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		b.ok(err)
		b.ok(os.WriteFile(filepath.Join(*shots, name+"-"+scheme+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}
