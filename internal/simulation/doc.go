// Package simulation checks that no confirmed message is lost where the broker's features meet. It has only tests;
// docs/simulation.md says how to run them and how to add a feature.
//
// A seed makes a world: one to three brokers on fake time and fake disks, and a random subset of the features. The
// world then takes steps. Each step is one action from the tables (a send, a reload, a power cut), after which the
// brokers come to rest and are audited.
//
// The audit balances a ledger for each message, which the simulation calls a letter:
//
//	copies before the step + copies that the model routes  =  copies that are seen + copies that have ended
//
// The left side comes from the simulation's own model of the topology. Copies are seen by browsing every queue and by
// asking the simulated consumers what they hold. The broker reports the endings, and each must then be justified by
// something that a client did or by a setting. Where more than one result is right, as for a send that a crash left
// unanswered, the left side has alternatives, and one of them must balance.
//
// One goroutine runs the actions and the audit, and owns the model. The brokers' callbacks only post events to it.
package simulation
