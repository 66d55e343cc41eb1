package replicated

import (
	"crypto/rand"
	"encoding/json"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// membership is who belongs to a cluster. It is stored in the journal, and each change to it is an entry that
// holds all of the next one. Its methods change no member in place.
type membership struct {
	Cluster string   `json:"cluster"`
	All     []member `json:"seats"`
	NextID  uint64   `json:"next_id"` // ids are given in order, so a lower one that no member has is gone for good
	Formed  bool     `json:"formed"`  // every member has become a voter; until then no client is served
}

// member is a node of the cluster, known by its address. The address stays when the node is rebuilt with a new id.
type member struct {
	Address string `json:"address"`
	ID      uint64 `json:"id"` // zero until a node has joined at the address
	Voter   bool   `json:"voter"`
}

const founderID = 1

// founded returns a new cluster whose only member is its founder. The others join as any node does.
func founded(founder string, addresses []string) membership {
	m := membership{Cluster: rand.Text(), NextID: founderID}
	for _, address := range addresses {
		m = m.with(member{Address: address})
	}
	return m.with(member{founder, founderID, true})
}

func (m membership) encode() []byte {
	data, _ := json.Marshal(m) // it holds only what JSON can say
	return data
}

func (m membership) find(match func(member) bool) (member, bool) {
	if i := slices.IndexFunc(m.All, match); i >= 0 {
		return m.All[i], true
	}
	return member{}, false
}

func (m membership) at(address string) (member, bool) {
	return m.find(func(s member) bool { return s.Address == address })
}

func (m membership) of(id uint64) (member, bool) {
	return m.find(func(s member) bool { return id != 0 && s.ID == id })
}

func (m membership) retired(id uint64) bool {
	_, isMember := m.of(id)
	return id != 0 && id < m.NextID && !isMember
}

// with adds a member, or replaces the one with its address.
func (m membership) with(s member) membership {
	m.All = slices.Clone(m.All)
	if i := slices.IndexFunc(m.All, func(old member) bool { return old.Address == s.Address }); i >= 0 {
		m.All[i] = s
	} else {
		m.All = append(m.All, s)
	}
	_, lacking := m.find(func(s member) bool { return !s.Voter })
	m.NextID, m.Formed = max(m.NextID, s.ID+1), m.Formed || !lacking
	return m
}

func (m membership) without(address string) membership {
	m.All = slices.DeleteFunc(slices.Clone(m.All), func(s member) bool { return s.Address == address })
	return m
}

func (m membership) addresses() (all []string) {
	for _, s := range m.All {
		all = append(all, s.Address)
	}
	return all
}

func (m membership) confState() *pb.ConfState {
	state := &pb.ConfState{}
	for _, s := range m.All {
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
	for _, s := range m.All {
		if next.retired(s.ID) {
			change.Type, change.NodeId = pb.ConfChangeRemoveNode.Enum(), new(s.ID)
		}
	}
	for _, s := range next.All {
		switch old, isMember := m.of(s.ID); {
		case s.ID != 0 && !isMember:
			change.Type, change.NodeId = pb.ConfChangeAddLearnerNode.Enum(), new(s.ID)
		case s.Voter && !old.Voter:
			change.Type, change.NodeId = pb.ConfChangeAddNode.Enum(), new(s.ID)
		}
	}
	return change
}

// majority reports whether more than half of the voters match.
func (m membership) majority(match func(member) bool) bool {
	balance := 0
	for _, s := range m.All {
		if s.Voter && match(s) {
			balance++
		} else if s.Voter {
			balance--
		}
	}
	return balance > 0
}
