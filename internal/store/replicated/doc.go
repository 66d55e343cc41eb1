// Package replicated is the store of a cluster: Raft orders the batches, and each node applies them to a journal.
//
// # Model
//
// A Node goes round one loop. Until it is a member, it asks the others to form a cluster or to let it join. As a
// member it runs a replica. When its files turn out to be damaged, or it learns that it was replaced, it gives up
// its Raft id for good and asks to join again.
//
// While a replica leads and a majority answers, it offers a leadership, which is a store.Store. The batches of a
// leadership are gathered into entries of the Raft log. An entry's sync on a majority is the only one that a Done
// waits for. The journal gets each batch with its position in the log, and is synced before the log is trimmed.
//
// A node that needs entries which were trimmed fetches a backup of the leader's journal, restores it beside its
// own, and swaps the two. Joining is the same with no log before it.
//
// # Concurrency
//
// A replica is one goroutine, which owns the Raft state machine and the log, and sends the heartbeats. It hands
// committed batches to the journal, which applies them on goroutines of its own, and their Done to the leadership's
// goroutine. It waits for the disk only to read entries that have left memory. Connections and journals reach it
// through its inbox and its mailbox. Each lock guards a few fields, and none is held while another is taken.
//
// # Files
//
//	node            the cluster's id, the node's id, and the step of a change to the files that is under way
//	raft/           the Raft log
//	incoming/       a copy of the leader's journal, while it is fetched
//	replaced/       what the node had before it was last rebuilt
//
// The journal lies in the directory itself, as a single broker's does.
package replicated
