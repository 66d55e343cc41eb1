package replicated

import (
	"crypto/rand"
	"encoding/json"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// membership is who belongs to a cluster. It is stored in the journal, and each change to it is an entry that
// holds all of the next one. Its methods change no seat in place.
type membership struct {
	Cluster string `json:"cluster"`
	Seats   []seat `json:"seats"`
	NextID  uint64 `json:"next_id"` // ids are given in order, so a lower one that has no seat is gone for good
	Formed  bool   `json:"formed"`  // every seat has had a voter; until then no client is served
}

// seat is an address at which a node belongs.
type seat struct {
	Address string `json:"address"`
	ID      uint64 `json:"id"` // zero while it is vacant
	Voter   bool   `json:"voter"`
}

const founderID = 1

// founded returns a new cluster whose only member is its founder. The others join as any node does.
func founded(founder string, addresses []string) membership {
	m := membership{Cluster: rand.Text(), NextID: founderID}
	for _, address := range addresses {
		m = m.with(seat{Address: address})
	}
	return m.with(seat{founder, founderID, true})
}

func (m membership) encode() []byte {
	data, _ := json.Marshal(m) // it holds only what JSON can say
	return data
}

func (m membership) find(match func(seat) bool) (seat, bool) {
	if i := slices.IndexFunc(m.Seats, match); i >= 0 {
		return m.Seats[i], true
	}
	return seat{}, false
}

func (m membership) at(address string) (seat, bool) {
	return m.find(func(s seat) bool { return s.Address == address })
}

func (m membership) of(id uint64) (seat, bool) {
	return m.find(func(s seat) bool { return id != 0 && s.ID == id })
}

func (m membership) retired(id uint64) bool {
	_, seated := m.of(id)
	return id != 0 && id < m.NextID && !seated
}

// with adds a seat, or replaces the one with its address.
func (m membership) with(s seat) membership {
	m.Seats = slices.Clone(m.Seats)
	if i := slices.IndexFunc(m.Seats, func(old seat) bool { return old.Address == s.Address }); i >= 0 {
		m.Seats[i] = s
	} else {
		m.Seats = append(m.Seats, s)
	}
	_, lacking := m.find(func(s seat) bool { return !s.Voter })
	m.NextID, m.Formed = max(m.NextID, s.ID+1), m.Formed || !lacking
	return m
}

func (m membership) without(address string) membership {
	m.Seats = slices.DeleteFunc(slices.Clone(m.Seats), func(s seat) bool { return s.Address == address })
	return m
}

func (m membership) addresses() (all []string) {
	for _, s := range m.Seats {
		all = append(all, s.Address)
	}
	return all
}

func (m membership) confState() *pb.ConfState {
	state := &pb.ConfState{}
	for _, s := range m.Seats {
		if s.Voter {
			state.Voters = append(state.Voters, s.ID)
		} else if s.ID != 0 {
			state.Learners = append(state.Learners, s.ID)
		}
	}
	return pb.EnsureConfState(state)
}

// changeTo returns the entry that leads to a membership in which at most one node differs.
func (m membership) changeTo(next membership) *pb.ConfChange {
	change := &pb.ConfChange{Type: pb.ConfChangeUpdateNode.Enum(), Context: next.encode()}
	for _, s := range m.Seats {
		if next.retired(s.ID) {
			change.Type, change.NodeId = pb.ConfChangeRemoveNode.Enum(), new(s.ID)
		}
	}
	for _, s := range next.Seats {
		switch old, seated := m.of(s.ID); {
		case s.ID != 0 && !seated:
			change.Type, change.NodeId = pb.ConfChangeAddLearnerNode.Enum(), new(s.ID)
		case s.Voter && !old.Voter:
			change.Type, change.NodeId = pb.ConfChangeAddNode.Enum(), new(s.ID)
		}
	}
	return change
}

// majority reports whether more than half of the voters match.
func (m membership) majority(match func(seat) bool) bool {
	balance := 0
	for _, s := range m.Seats {
		if s.Voter && match(s) {
			balance++
		} else if s.Voter {
			balance--
		}
	}
	return balance > 0
}
