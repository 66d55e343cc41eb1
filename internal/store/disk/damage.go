package disk

import (
	"fmt"
	"path/filepath"

	"github.com/pabal-mq/pabal/internal/store"
)

// Damage is a part of a file that is not as it was written. As an error, it is a store.ErrDamaged.
type Damage struct {
	File          string
	Offset, Bytes int64
	Problem       string
}

// String says what is wrong, and where.
func (d Damage) String() string { return fmt.Sprintf("%s, offset %d: %s", d.File, d.Offset, d.Problem) }

// Error adds the way to repair it.
func (d *Damage) Error() string {
	return fmt.Sprintf("%v: %s; stop the broker and run 'pabal store repair --data %s'",
		store.ErrDamaged, d.String(), filepath.Dir(d.File))
}

func (d *Damage) Unwrap() error { return store.ErrDamaged }
