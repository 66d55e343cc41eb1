package bench

import (
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Report is what a run measured.
type Report struct {
	Sent       int64 `json:"sent"`
	Received   int64 `json:"received"`
	Lost       int64 `json:"lost"`
	Duplicated int64 `json:"duplicated"`
	Damaged    int64 `json:"damaged"`

	SendRate    float64 `json:"sent_per_second"`     // until the last confirm
	ReceiveRate float64 `json:"received_per_second"` // until the last delivery

	Confirm  Latency `json:"confirm_latency_us,omitzero"` // from the send
	Delivery Latency `json:"delivery_latency_us,omitzero"`
}

// Err says whether each message arrived once and whole.
func (r Report) Err() error {
	if r.Lost == 0 && r.Duplicated == 0 && r.Damaged == 0 {
		return nil
	}
	return fmt.Errorf("of %d messages, %d were lost, %d duplicated and %d damaged", r.Sent, r.Lost, r.Duplicated, r.Damaged)
}

// Latency is a distribution, in microseconds.
type Latency struct {
	P50  int64 `json:"p50"`
	P90  int64 `json:"p90"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99.9"`
	Max  int64 `json:"max"`
}

// histogram belongs to one goroutine.
type histogram struct{ *hdrhistogram.Histogram }

const maxLatency = 24 * time.Hour

func newHistogram() histogram { return histogram{hdrhistogram.New(1, maxLatency.Microseconds(), 2)} }

func (h histogram) record(d time.Duration) {
	_ = h.RecordValue(max(0, min(d, maxLatency)).Microseconds()) // it is in range
}

func (h histogram) summary() Latency {
	at := h.ValueAtQuantile
	return Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: h.Max()}
}
