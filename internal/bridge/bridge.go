// Package bridge moves messages between two brokers.
package bridge
