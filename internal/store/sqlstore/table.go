package sqlstore

// table is rows to insert, by column: first those of numbers, then those of bytes. Each has at least one number.
type table struct {
	numbers [][]int64
	bytes   [][][]byte
}

func (t *table) add(numbers []int64, bytes ...[]byte) {
	if t.numbers == nil {
		t.numbers, t.bytes = make([][]int64, len(numbers)), make([][][]byte, len(bytes))
	}
	for i, n := range numbers {
		t.numbers[i] = append(t.numbers[i], n)
	}
	for i, b := range bytes {
		t.bytes[i] = append(t.bytes[i], b)
	}
}

// emptied returns the table without its rows, but with their memory.
func (t *table) emptied() table {
	for i := range t.numbers {
		t.numbers[i] = t.numbers[i][:0]
	}
	for i := range t.bytes {
		clear(t.bytes[i])
		t.bytes[i] = t.bytes[i][:0]
	}
	return *t
}

func (t *table) size(row int) (size int) {
	for _, values := range t.bytes {
		size += len(values[row])
	}
	return size
}

func (t *table) slice(from, to int) (part rows) {
	for _, values := range t.numbers {
		part = append(part, values[from:to])
	}
	for _, values := range t.bytes {
		part = append(part, values[from:to])
	}
	return part
}

// insert runs a statement for each part of a table that fits into a packet.
func (w *writer) insert(t *table, statement string) error {
	limit := min(statementBytes, w.store.packetBytes-packetMargin)
	for from := 0; t.numbers != nil && from < len(t.numbers[0]); {
		bytes, to := t.size(from), from+1
		for ; to < min(len(t.numbers[0]), from+statementRows); to++ {
			bytes += t.size(to)
			if bytes > limit {
				break
			}
		}
		if err := w.on.exec(statement, t.slice(from, to)); err != nil {
			return err
		}
		from = to
	}
	return nil
}
