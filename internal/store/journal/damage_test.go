package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/codec"
	"github.com/pabal-mq/pabal/internal/store/disk"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal/index"
	"github.com/pabal-mq/pabal/internal/store/storetest"
)

func rewrite(t *testing.T, o Options, path string, change func(data []byte) []byte) {
	t.Helper()
	data, err := disk.ReadFile(o.FS, path)
	check(t, err)
	check(t, disk.WriteFile(o.FS, path, change(data)))
}

// spoil flips a bit in the body of a message, and returns its file.
func spoil(t *testing.T, o Options, id int) string {
	t.Helper()
	for _, path := range files(t, o, segmentPrefix) {
		var at int
		rewrite(t, o, path, func(data []byte) []byte {
			at = bytes.Index(data, fmt.Appendf(nil, "<%d>", id))
			if at >= 0 {
				data[at] ^= 1
			}
			return data
		})
		if at >= 0 {
			return path
		}
	}
	t.Fatalf("message %d is in no file", id)
	return ""
}

// repair checks and repairs a journal, and returns what was found. Afterwards the journal must be sound.
func repair(t *testing.T, o Options) *Report {
	t.Helper()
	checked, err := Check(o)
	check(t, err)
	repaired, err := Repair(o)
	check(t, err)
	checked.SetAside = repaired.SetAside
	if !reflect.DeepEqual(checked, repaired) {
		t.Fatalf("Check found %+v, and Repair %+v", checked, repaired)
	}
	after, err := Check(o)
	check(t, err)
	if len(after.Damage) > 0 || after.Entries != repaired.Entries {
		t.Fatalf("after %+v, Check finds %+v", repaired, after)
	}
	return repaired
}

// killedAfter returns the options of a journal that was killed once it had confirmed messages 1 to n, which
// went to queues 1 and 2.
func killedAfter(t *testing.T, n store.Seq, before func()) Options {
	d := simulated.New()
	j := open(t, small(d))
	synctest.Wait()
	for seq := range n {
		send(t, j, seq+1, 100, 1, 2)
	}
	before()
	return small(d.Killed())
}

func TestTornTailIsSetAsideAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		o := killedAfter(t, 5, synctest.Wait)
		o.Logger = slog.New(slog.NewTextHandler(&logged, nil))
		spoil(t, o, 5)
		if report := repair(t, o); len(report.Damage) > 0 || report.TornBytes == 0 {
			t.Fatalf("the report is %+v", report)
		}
		j := open(t, o)
		expectEntries(t, j, 8)
		check(t, j.Close())
		torn := files(t, o, tornPrefix)
		if len(torn) != 1 || !strings.Contains(logged.String(), torn[0]) {
			t.Fatalf("set aside: %v; logged: %s", torn, &logged)
		}
	})
}

// A whole frame behind a torn one must not come back when a new frame of the same length fills the hole.
func TestFramesBehindATornOneStayGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulated.New()
		j := open(t, small(d))
		synctest.Wait()
		for seq := range store.Seq(2) {
			j.Append(&store.Batch{Enqueues: []store.Enqueue{storetest.Enqueue(seq+1, 100, 1)}})
		}
		synctest.Wait()
		d = d.Killed()
		spoil(t, small(d), 1)
		send(t, open(t, small(d)), 3, 100, 1)
		expectEntries(t, open(t, small(d.Killed())), 1)
	})
}

func TestDamageBeforeTheTailStopsTheStart(t *testing.T) {
	for id, before := range map[int]func(){3: synctest.Wait, 5: rest} {
		synctest.Test(t, func(t *testing.T) {
			o := killedAfter(t, 5, before)
			path := spoil(t, o, id)
			_, err := Open(o)
			expectError(t, err, path, "offset", "pabal store repair --data data")
			if !errors.Is(err, store.ErrDamaged) {
				t.Fatal(err)
			}
			report := repair(t, o)
			if !slices.Equal(report.Lost, []Loss{{1, 1}, {2, 1}}) || len(report.SetAside) != 1 {
				t.Fatalf("the report is %+v", report)
			}
			expectEntries(t, open(t, o), 8)
		})
	}
}

func TestDamagedMessageIsNotDeliveredAndCostsOnlyItself(t *testing.T) {
	o := small(simulated.New())
	j := open(t, o)
	b := store.Batch{Definitions: []store.Definition{{Kind: "queue", Key: "orders", Value: []byte{1}}}}
	for seq := range store.Seq(3) {
		b.Enqueues = append(b.Enqueues, storetest.Enqueue(seq+1, 100, 1))
	}
	storetest.Commit(t, j, b)
	check(t, j.Close())
	path := spoil(t, o, 2)

	j = open(t, o)
	messages, err := j.Load(1, []store.Entry{{Seq: 1}, {Seq: 2}, {Seq: 3}})
	if !errors.Is(err, store.ErrDamaged) || messages[0] == nil || messages[1] != nil || messages[2] == nil {
		t.Fatalf("Load gave %v, %v", messages, err)
	}
	expectError(t, err, path)
	check(t, j.Close())
	report := repair(t, o)
	if !slices.Equal(report.Lost, []Loss{{1, 1}}) || !reflect.DeepEqual(report.Definitions, b.Definitions) {
		t.Fatalf("the report is %+v", report)
	}
	expectEntries(t, open(t, o), 2)
}

// aged returns a closed journal that has been through compaction and checkpoints, and its contents.
func aged(t *testing.T) (*simulated.Disk, *storetest.Contents) {
	d, workload := simulated.New(), storetest.NewWorkload(5, 400, 600)
	j := open(t, small(d))
	for range 1200 {
		storetest.Commit(t, j, *workload.Next())
	}
	check(t, j.Close())
	j = open(t, small(d))
	want := contents(t, j)
	check(t, j.Close())
	return d, want
}

// missingFrom counts for each queue the entries that are wanted and not there with their message.
func missingFrom(got, want *storetest.Contents) map[store.QueueID]int64 {
	messages, missing := map[store.Held]any{}, map[store.QueueID]int64{}
	for i, h := range got.Entries {
		h.Attempts = store.Attempts{}
		messages[h] = got.Messages[i]
	}
	for i, h := range want.Entries {
		h.Attempts = (store.Attempts{})
		if !reflect.DeepEqual(messages[h], any(want.Messages[i])) {
			missing[h.Queue]++
		}
	}
	return missing
}

func TestRepairKeepsAllThatItDoesNotReportLost(t *testing.T) {
	d, want := aged(t)
	random := rand.New(rand.NewPCG(1, 1))
	harms := map[string]func(o Options, path string){
		"removed": func(o Options, path string) { check(t, o.FS.Remove(path)) },
		"cut":     func(o Options, path string) { rewrite(t, o, path, func(data []byte) []byte { return data[:40] }) },
		"header":  func(o Options, path string) { rewrite(t, o, path, func(data []byte) []byte { data[9]++; return data }) },
		"sector": func(o Options, path string) {
			rewrite(t, o, path, func(data []byte) []byte {
				clear(data[random.IntN(len(bytes.TrimRight(data, "\x00"))/4):][:min(512, len(data)/2)])
				return data
			})
		},
	}
	paths := slices.Concat(files(t, small(d), segmentPrefix), files(t, small(d), index.FilePrefix), files(t, small(d), checkpointNames[0]))
	for name, harm := range harms {
		for _, path := range paths {
			o := small(d.Killed())
			harm(o, path)
			report := repair(t, o)
			got := contents(t, open(t, o))
			missing := missingFrom(got, want)
			for _, loss := range report.Lost {
				missing[loss.Queue] -= loss.Count
			}
			for queue, count := range missing {
				if count > 0 {
					t.Errorf("%s %s: queue %d lost %d more than reported", name, path, queue, count)
				}
			}
			harmless := name == "header" || !strings.Contains(path, segmentPrefix)
			if harmless && len(report.Lost) > 0 || !reflect.DeepEqual(got.Definitions, want.Definitions) || len(got.Prepared) != len(want.Prepared) {
				t.Errorf("%s %s cost too much: %+v", name, path, report)
			}
		}
	}
}

func TestRebuiltIndexOfAQueueDrainedInOrderIsExact(t *testing.T) {
	o := small(simulated.New())
	j := open(t, o)
	for seq := store.Seq(1); seq <= 3000; seq++ {
		e := storetest.Enqueue(seq, 100, 1)
		e.Entries[0].At = 7
		storetest.Commit(t, j, store.Batch{Enqueues: []store.Enqueue{e}})
	}
	for seq := store.Seq(1); seq <= 1000; seq++ {
		storetest.Commit(t, j, settle(1, seq))
	}
	for seq := store.Seq(1); seq <= 50; seq++ { // so that the settles are in segments that are retired
		send(t, j, seq, 10_000, 2)
		storetest.Commit(t, j, settle(2, seq))
	}
	want := contents(t, j)
	check(t, j.Close())
	for _, path := range files(t, o, index.FilePrefix) {
		check(t, o.FS.Remove(path))
	}
	_, err := Open(o)
	expectError(t, err, index.FilePrefix, "missing", "pabal store repair")
	repair(t, o)
	if diff := contents(t, open(t, o)).Diff(want); diff != "" {
		t.Fatal(diff)
	}
}

func TestOneCheckpointIsEnoughAndNoneNeedsRepair(t *testing.T) {
	d, want := aged(t)
	o := small(d)
	rewrite(t, o, o.path(checkpointNames[0]), func(data []byte) []byte { return data[:len(data)-1] })
	j := open(t, o)
	if diff := contents(t, j).Diff(want); diff != "" {
		t.Fatal(diff)
	}
	check(t, j.Close())
	if report := repair(t, o); len(report.Damage) > 0 {
		t.Fatalf("the start did not replace the copy: %+v", report)
	}
	for _, name := range checkpointNames {
		check(t, o.FS.Remove(o.path(name)))
	}
	_, err := Open(o)
	expectError(t, err, "pabal store repair")
	if report := repair(t, o); report.Entries == 0 {
		t.Fatalf("nothing was kept: %+v", report)
	}
	contents(t, open(t, o))
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	raise := func(data []byte) []byte {
		le.PutUint32(data[8:], formatVersion+1)
		le.PutUint32(data[12:], envelopeChecksum(data))
		return data
	}
	for name, change := range map[string]func([]byte) []byte{
		checkpointNames[0]: raise,
		checkpointNames[1]: func(data []byte) []byte { return seal(append(data, 100, 0), checkpointMagic) },
		"log-0000000001":   func(data []byte) []byte { raise(data[:segmentHeaderBytes]); return data },
	} {
		o := small(simulated.New())
		check(t, open(t, o).Close())
		rewrite(t, o, o.path(name), change)
		o.FS.(*simulated.Disk).Before(func(op simulated.Op) error { return fmt.Errorf("unexpected %v", op) })
		_, err := Open(o)
		expectError(t, err, name, "newer version", "run that version")
		if _, err := Repair(o); !errors.Is(err, codec.ErrNewer) {
			t.Fatalf("Repair says: %v", err)
		}
	}
}

func TestUnknownRecordStopsTheStartOnlyIfRequired(t *testing.T) {
	for tag, want := range map[byte]error{100: codec.ErrNewer, 101: nil} {
		o := small(simulated.New())
		j := open(t, o)
		check(t, j.Close())
		rewrite(t, o, o.numbered(segmentPrefix, 1), func(data []byte) []byte {
			copy(data[segmentHeaderBytes:], frameOf(j.salt.seed(1), segmentHeaderBytes, []byte{0, tag, 1, 9}))
			return data
		})
		j, err := Open(o)
		if !errors.Is(err, want) {
			t.Fatalf("tag %d: %v", tag, err)
		} else if err == nil {
			check(t, j.Close())
		}
	}
}

func TestCheckOfADirectoryWithoutAJournalCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, dir + "/absent"} {
		_, err := Check(Options{Dir: path})
		expectError(t, err, "no journal in "+path, "--data")
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Fatalf("it made %v", entries)
	}
}
