// Pabal is a message broker for the clients of RabbitMQ, ActiveMQ, HornetQ and Artemis. Run "pabal help" for its commands.
package main

import (
	"os"

	"github.com/pabal-mq/pabal/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
