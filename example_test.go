package pabal_test

import (
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pabal-mq/pabal"
)

func Example() {
	broker, err := pabal.Start(pabal.Config{TOML: `queue = [{name = "orders"}]`})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()

	conn, err := amqp.Dial(broker.URL())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	channel, _ := conn.Channel()
	_ = channel.Publish("", "orders", false, false, amqp.Publishing{Body: []byte("one pizza")})
	deliveries, _ := channel.Consume("orders", "", true, false, false, false, nil)
	fmt.Println(string((<-deliveries).Body))
	// Output: one pizza
}
