package ui

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/pabal-mq/pabal/internal/phrase"
)

// Age is a time that is shown as how long ago it was.
type Age time.Time

// Bytes is a number that is shown as a size.
type Bytes = phrase.Bytes

// Format writes a value for a table. What is empty is a dash, so that every row has the same number of words.
func Format(value any) (text string) {
	switch v := value.(type) {
	case bool:
		if text = "no"; v {
			text = "yes"
		}
	case time.Time:
		if !v.IsZero() {
			text = v.Local().Format(time.RFC3339)
		}
	case Age:
		if !time.Time(v).IsZero() {
			text = max(time.Since(time.Time(v)), 0).Round(time.Second).String()
		}
	case Bytes:
		text = strings.ReplaceAll(v.String(), " ", "")
	case []string:
		text = strings.Join(v, ",")
	default:
		text = fmt.Sprint(v)
	}
	if text == "" {
		return "-"
	}
	return Cell(text)
}

// Table writes rows in columns, under a header unless that is nil. Numbers are at the right of their columns.
func Table(to io.Writer, header []string, rows [][]any) error {
	var cells [][]string
	var widths []int
	right := map[int]bool{}
	if header != nil {
		cells = append(cells, header)
	}
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, value := range row {
			texts[i] = Format(value)
			right[i] = right[i] || header != nil && reflect.ValueOf(value).CanInt()
		}
		cells = append(cells, texts)
	}
	for _, row := range cells {
		for i, text := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], runewidth.StringWidth(text))
		}
	}
	out := bufio.NewWriter(to)
	for _, row := range cells {
		writeRow(out, row, widths, right)
	}
	return out.Flush()
}

func writeRow(out io.Writer, row []string, widths []int, right map[int]bool) {
	for i, text := range row {
		if right[i] {
			row[i] = runewidth.FillLeft(text, widths[i])
		} else if i < len(row)-1 {
			row[i] = runewidth.FillRight(text, widths[i])
		}
	}
	fmt.Fprintln(out, strings.Join(row, "  "))
}
