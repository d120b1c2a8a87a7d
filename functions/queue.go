package functions

import (
	"context"
	"fmt"

	"github.com/oar-relay/oar/internal/turn"
)

// Emptied says what emptying the queue did.
type Emptied struct {
	Dropped int    `json:"dropped"`
	Notice  string `json:"notice" example:"Queue emptied: dropped 3 rows."`
}

func (a *API) addQueue() {
	handle(a, operation{
		id: "getQueue", route: "GET /v1/queue", tag: "Queue", summary: "Count the unfinished messages",
		description: "The counts cover every conversation, and each unfinished message once.",
	}, func(ctx context.Context, _ *struct{}) (*body[turn.Counts], error) {
		return respond(a.Store.Counts(ctx))
	})

	handle(a, operation{
		id: "emptyQueue", route: "DELETE /v1/queue", tag: "Queue", summary: "Empty the queue",
		description: "Cancels every queued message in every conversation. A running turn is marked dropped: it runs to its end and is never retried.",
	}, func(ctx context.Context, _ *struct{}) (*body[Emptied], error) {
		dropped, err := a.Store.Empty(context.WithoutCancel(ctx)) // a client that leaves must not leave it half done
		notice := fmt.Sprintf("Queue emptied: dropped %d rows.", dropped)
		switch dropped {
		case 0:
			notice = "Queue is already empty."
		case 1:
			notice = "Queue emptied: dropped 1 row."
		}
		return respond(Emptied{Dropped: dropped, Notice: notice}, err)
	})
}
