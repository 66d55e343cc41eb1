package raftlog

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/pabal-mq/pabal/internal/store"
	"github.com/pabal-mq/pabal/internal/store/disk/simulated"
	"github.com/pabal-mq/pabal/internal/store/journal"
)

func on(d *simulated.Disk) journal.Options {
	return journal.Options{Dir: "/raft", FS: d, FileBytes: 64 << 10}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, d *simulated.Disk) *Log {
	t.Helper()
	l, err := Open(on(d))
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func create(t *testing.T) (*simulated.Disk, *Log) {
	t.Helper()
	d := simulated.New()
	must(t, Reset(on(d), Point{1, 1}))
	return d, open(t, d)
}

func write(t *testing.T, l *Log, entries ...*pb.Entry) {
	t.Helper()
	done := make(chan error, 1)
	l.Write(entries, func(err error) { done <- err })
	must(t, <-done)
}

func entry(index, term uint64, size int) *pb.Entry {
	return &pb.Entry{Index: &index, Term: &term, Type: pb.EntryType(index % 2).Enum(), Data: bytes.Repeat([]byte{byte(index + term)}, size)}
}

func TestTheLogFollowsAModelThroughPowerCuts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d, l := create(t)
	var model []*pb.Entry
	base := uint64(1)
	for term := uint64(2); term < 400; term++ {
		if random.IntN(8) == 0 {
			n := random.IntN(len(model) + 1)
			base, model = base+uint64(n), model[n:]
			l.Trim(base)
		}
		model = model[:max(0, len(model)-random.IntN(2)*random.IntN(5))]
		kept := len(model)
		for range 1 + random.IntN(4) {
			model = append(model, entry(base+uint64(len(model))+1, term, 1+random.IntN(4000)))
		}
		l.Note(term, term%3, base)
		write(t, l, model[kept:]...)
		l.Release(l.Last())
		if random.IntN(10) == 0 {
			d = d.Crashed(random)
			l = open(t, d)
		}
		var got []*pb.Entry
		for len(got) < len(model) {
			part, err := l.Entries(base+uint64(len(got))+1, l.Last()+1, random.Uint64N(10_000))
			must(t, err)
			got = append(got, part...)
		}
		same := slices.EqualFunc(got, model, func(a, b *pb.Entry) bool { return proto.Equal(a, b) && l.Has(Point{b.GetIndex(), b.GetTerm()}) })
		if hard := l.HardState(); !same || l.Base().Index != base || hard.GetTerm() != term || hard.GetVote() != term%3 {
			t.Fatalf("in term %d the log has %d entries after %v and %v; want %d after %d", term, len(got), l.Base(), hard, len(model), base)
		}
	}
}

// A journal alone would take each of these for a write that was never finished.
func TestTheLossOfTheLastAcknowledgedWriteIsDamage(t *testing.T) {
	for name, damage := range map[string]func(d *simulated.Disk, last string){
		"a missing file": func(d *simulated.Disk, last string) { must(t, d.Remove(last)) },
		"zeros": func(d *simulated.Disk, last string) {
			f, err := d.Open(last, os.O_RDWR)
			must(t, err)
			_, err = f.WriteAt(make([]byte, 1000), 100)
			must(t, err)
		},
	} {
		d, l := create(t)
		write(t, l, entry(2, 2, 64<<10))
		write(t, l, entry(3, 2, 2000))
		d = d.Killed()
		names, _ := d.List("/raft")
		damage(d, "/raft/"+slices.Max(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "log-") })))
		if _, err := Open(on(d)); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAResetKeepsTheVote(t *testing.T) {
	d, l := create(t)
	l.Note(5, 3, 1)
	write(t, l, entry(2, 2, 10))
	must(t, l.Close())
	must(t, Reset(on(d), Point{90, 4}))
	l = open(t, d)
	if hard := l.HardState(); hard.GetTerm() != 5 || hard.GetVote() != 3 || l.Last() != 90 || !l.Has(Point{90, 4}) {
		t.Fatalf("after a reset the log has %v, and ends at %d", hard, l.Last())
	}
	if _, err := l.Entries(2, 3, math.MaxUint64); err == nil {
		t.Fatal("an entry has outlived the reset")
	}
}
