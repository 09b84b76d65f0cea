// Checkout places an order once, however often the call has to be retried.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v4"
)

const attempts = 4

var transient = regexp.MustCompile(`^(IK002|08|40|53|55P03|57)`)

var refusals = map[string]string{
	"IK001": "this key was used for another order",
	"IK003": "this order was placed, too long ago to show",
	"IK008": "this order was cancelled",
}

// Order is decoded into an int64, since a map would round its ID to a float64.
type Order struct {
	ID          int64  `json:"id,omitempty"`
	CartID      string `json:"cart_id"`
	AmountCents int64  `json:"amount_cents"`
}

// sqlState is empty if the server did not answer.
func sqlState(err error) string {
	var answer interface{ SQLState() string }
	if errors.As(err, &answer) {
		return answer.SQLState()
	}
	return ""
}

func insertOrder(ctx context.Context, key string, request Order) (order Order, replayed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return order, false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "SELECT result, replayed FROM idemkey.insert('orders', $1, $2)",
		key, request).Scan(&order, &replayed)
	return order, replayed, err
}

func placeOrder(ctx context.Context, key string, request Order) (Order, bool, error) {
	for attempt := 0; attempt < attempts; attempt++ {
		time.Sleep((1<<attempt - 1) * 100 * time.Millisecond)
		order, replayed, err := insertOrder(ctx, key, request)
		if state := sqlState(err); err == nil || state != "" && !transient.MatchString(state) {
			return order, replayed, err
		}
		log.Print(err)
	}
	return Order{}, false, fmt.Errorf("outcome unknown: try again with key %s", key)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: checkout CART CENTS [KEY]")
	}
	cents, err := strconv.ParseInt(os.Args[2], 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	key := uuid.NewString() // once, before the first attempt
	if len(os.Args) > 3 {
		key = os.Args[3]
	}

	order, replayed, err := placeOrder(context.Background(), key, Order{CartID: os.Args[1], AmountCents: cents})
	switch refusal := refusals[sqlState(err)]; {
	case refusal != "":
		log.Fatal(refusal)
	case err != nil:
		log.Fatal(err)
	case replayed:
		fmt.Println("order", order.ID, "replayed")
	default:
		fmt.Println("order", order.ID, "placed")
	}
}
