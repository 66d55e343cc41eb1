package replicated

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pabal-mq/pabal/internal/store/journal"
)

// seek asks the other nodes, again and again, until this one may found a cluster or has been let into one.
func (n *Node) seek() (identity, error) {
	n.idle("looking for the other nodes")
	for wait := n.retry(); ; wait = min(wait+wait/4, time.Second) {
		id, err := n.attempt()
		if err == nil {
			return id, nil
		}
		n.idle(err.Error())
		if !pause(n.ctx, wait) {
			return id, errStopped
		}
	}
}

func (n *Node) attempt() (identity, error) {
	infos, absent := n.survey()
	var inCluster string
	founder := n.Seeds[0]
	for _, c := range append(infos, n.info()) {
		switch {
		case c.Leader != "" && c.Leader != n.Address:
			return n.join(c.Leader)
		case !c.Fresh:
			inCluster = c.Address
		case c.HasData:
			founder = c.Address
		}
	}
	switch {
	case inCluster != "" && n.identity.Step == stepFresh && !n.hasData:
		return identity{}, waiting("this node is empty, and waits for the cluster of "+inCluster+" to have a leader", absent)
	case inCluster != "":
		return identity{}, waiting("this node has no vote, and waits for the others to elect a leader that rebuilds it", absent)
	case !slices.Contains([]int{3, 5}, len(n.Seeds)):
		return identity{}, waiting(fmt.Sprintf("a new cluster has 3 or 5 nodes, and --cluster names %d", len(n.Seeds)), absent)
	case len(absent) > 0:
		return identity{}, waiting("a first start needs all nodes", absent)
	case founder != n.Address:
		return identity{}, errors.New("waiting for " + founder + " to found the cluster")
	}
	m := founded(n.Address, n.Seeds)
	n.Logger.Info("founding a cluster", "cluster", m.Cluster, "with_data", n.hasData)
	return identity{Cluster: m.Cluster, ID: founderID, Step: stepFound, Founding: &m}, nil
}

func waiting(what string, absent []string) error {
	return errors.New(strings.Join(append([]string{what}, absent...), "; "))
}

// survey asks the other known nodes about themselves. For each that does not answer, it returns why.
func (n *Node) survey() (infos []nodeInfo, absent []string) {
	others := slices.DeleteFunc(slices.Clone(n.known), func(address string) bool { return address == n.Address })
	answers, errs := make([]answer, len(others)), make([]error, len(others))
	var asking sync.WaitGroup
	for i, address := range others {
		asking.Go(func() {
			conn, a, err := n.call(n.ctx, address, forInfo)
			answers[i], errs[i] = a, err
			if err == nil {
				_ = conn.Close()
			}
		})
	}
	asking.Wait()
	for i, address := range others {
		if errs[i] == nil && answers[i].Fresh && answers[i].Address != address {
			errs[i] = fmt.Errorf("it calls itself %s; correct its --cluster-listen or --cluster-advertise", answers[i].Address)
		}
		if errs[i] == nil {
			infos = append(infos, answers[i].nodeInfo)
			continue
		}
		absent = append(absent, address+": "+plain(errs[i]))
		if n.ctx.Err() == nil {
			n.warnings.warn(unreachableText, address, errs[i])
		}
	}
	return infos, absent
}

// join has the leader give this node a new id, and fetches a copy of its journal. What the node has stays as it
// is until then.
func (n *Node) join(leader string) (identity, error) {
	conn, a, err := n.call(n.ctx, leader, forJoin)
	if err == nil {
		n.idle("this node is fetching a copy of the store from " + leader)
		_, err = n.receiveCopy(n.ctx, conn, leader)
	}
	if err == nil {
		err = n.dir.dropReplaced()
	}
	if err != nil {
		n.warnings.warn("cannot join the cluster", leader, err)
		return identity{}, fmt.Errorf("cannot join the cluster of %s: %s", leader, plain(err))
	}
	if had, _ := journal.Exists(n.dir.journal()); had {
		n.Logger.Warn("the node's earlier files are set aside, and may be deleted", "dir", n.dir.path(replacedDir))
	}
	return identity{Cluster: a.Cluster, ID: a.Granted, Step: stepSetAside}, nil
}
