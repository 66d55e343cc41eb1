package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pabal-mq/pabal/internal/monitor"
	"github.com/pabal-mq/pabal/internal/phrase"
)

// A chart is drawn in a box of this size, which the page stretches. It has at most maxSteps points after the first.
const (
	chartWidth, chartHeight = 1200, 200
	maxSteps                = 180
)

// windows are the times that a chart may cover: the shortest that holds all of its history.
var windows = []time.Duration{time.Minute, 2 * time.Minute, 3 * time.Minute, 6 * time.Minute, 12 * time.Minute, 30 * time.Minute, time.Hour}

type chart struct {
	Title       string
	Top, Middle string // of the scale
	Window      time.Duration
	Steps       int
	StepMillis  int64
	Curves      []curve
}

type curve struct {
	Name, Now  string
	Values     string // each point as text, separated by |
	Line, Area string // SVG paths
}

type series struct {
	name   string
	values []float32
}

// unit is how a chart's values are written and its scale is rounded.
type unit struct {
	write func(float64) string
	base  float64 // the scale ends at a round multiple of a power of this
	least float64 // and not below this
}

// chartsOf returns the charts that a history has values for.
func chartsOf(l phrase.Language, h monitor.History) []chart {
	if len(h.In) == 0 {
		return nil
	}
	number := unit{func(x float64) string { return l.Format(x) }, 1000, 2}
	millis := unit{func(x float64) string { return l.Format(x) + " ms" }, 1000, 1}
	size := unit{func(x float64) string { return phrase.Bytes(x).String() }, 1024, 1024}
	charts := []chart{
		draw(h, l.Say("Messages a second"), number, series{l.Say("In"), h.In}, series{l.Say("Out"), h.Out}),
		draw(h, l.Say("Backlog"), number, series{l.Say("Waiting"), h.Waiting}, series{l.Say("Unacknowledged"), h.Unacknowledged}),
	}
	if len(h.Memory) > 0 {
		charts = append(charts,
			draw(h, l.Say("Sync latency"), millis, series{l.Say("Mean"), h.SyncMean}, series{"p99", h.SyncSlow}),
			draw(h, l.Say("Memory"), size, series{"", h.Memory}))
	}
	if slices.ContainsFunc(h.Disk, func(bytes float32) bool { return bytes > 0 }) {
		charts = append(charts, draw(h, l.Say("Disk"), size, series{"", h.Disk}))
	}
	return charts
}

func draw(h monitor.History, title string, u unit, all ...series) chart {
	i, _ := slices.BinarySearch(windows, time.Duration(len(h.In))*monitor.Interval)
	c := chart{Title: title, Window: windows[min(i, len(windows)-1)]}
	samples := int(c.Window / monitor.Interval)
	each := (samples + maxSteps - 1) / maxSteps
	c.Steps, c.StepMillis = samples/each, int64(each)*monitor.Interval.Milliseconds()
	phase := int(h.End.UnixMilli()/monitor.Interval.Milliseconds()) % each

	points, top := make([][]float64, len(all)), u.least
	for i, s := range all {
		points[i] = thin(s.values, each, phase)
		top = max(top, slices.Max(points[i]))
	}
	top = roundUp(top, u.base)
	c.Top, c.Middle = u.write(top), u.write(top/2)
	for i, s := range all {
		texts := make([]string, len(points[i]))
		for j, p := range points[i] {
			texts[j] = u.write(p)
		}
		line, left := path(points[i], c.Steps, 0, top)
		c.Curves = append(c.Curves, curve{
			Name: s.name, Now: texts[len(texts)-1], Values: strings.Join(texts, "|"),
			Line: line, Area: fmt.Sprintf("%sV%dH%dZ", line, chartHeight, left),
		})
	}
	return c
}

// thin returns the mean of every so many values, and then the last value itself. The groups are cut by the clock,
// of which phase tells, so that a curve keeps its shape from one refresh to the next.
func thin(values []float32, each, phase int) []float64 {
	points := []float64{float64(values[len(values)-1])}
	for end := len(values) - 1 - phase; end > 0; end -= each {
		group, sum := values[max(0, end-each):end], 0.0
		for _, v := range group {
			sum += float64(v)
		}
		points = append(points, sum/float64(len(group)))
	}
	slices.Reverse(points)
	return points
}

// path returns a line that ends at the right edge, and where it begins.
func path(points []float64, steps int, bottom, top float64) (d string, left int) {
	x := func(i int) int { return max(0, chartWidth-(len(points)-1-i)*chartWidth/steps) }
	var line strings.Builder
	for i, p := range points {
		fmt.Fprintf(&line, "L%d %d", x(i), int(math.Round(chartHeight*(top-p)/(top-bottom))))
	}
	return "M" + line.String()[1:], x(0)
}

// roundUp returns the end of a scale that holds x, and whose half is a round number too.
func roundUp(x, base float64) float64 {
	power := math.Pow(base, math.Floor(math.Log(x)/math.Log(base)))
	power *= math.Pow(10, math.Floor(math.Log10(x/power)))
	for _, step := range []float64{1, 2, 3, 4, 6, 8} {
		if x <= step*power && step*power != 3 {
			return step * power
		}
	}
	return 10 * power
}

// sparkline returns the path of a backlog, or nothing if there has been none.
func sparkline(h monitor.History) string {
	const steps = 30
	if len(h.Waiting) < 2 || slices.Max(h.Waiting) == 0 {
		return ""
	}
	points := thin(h.Waiting, (len(h.Waiting)+steps-1)/steps, 0)
	line, _ := path(points, len(points)-1, 0, max(1, slices.Max(points)))
	return line
}
