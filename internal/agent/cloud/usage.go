package cloud

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// costTimeout keeps a figure from holding up the end of a turn.
const costTimeout = 2 * time.Second

// account reports what a message's requests and the session's cost add to what the handle has. That
// is stored first, so a crash cannot make the next attempt count it again.
func (a *attempt) account(requests []turn.Usage, total *cost) {
	var spent turn.Usage
	before, after := a.handle, a.handle
	for ; after.Requests < len(requests); after.Requests++ {
		spent = spent.Plus(requests[after.Requests])
	}
	if total != nil && total.Cents > before.Cents {
		spent.CostUSD, after.Cents = new(float64(total.Cents-before.Cents)/100), total.Cents
	}
	if after == before {
		return
	}
	if a.remember(a.alive, func(h *handle) { *h = after }) != nil {
		a.handle = before
		return
	}
	a.host.Emit(agent.Spent{Usage: spent})
}

func (a *attempt) finalCost() *cost {
	ctx, cancel := context.WithTimeout(a.alive, costTimeout)
	defer cancel()
	state, _ := a.api.session(ctx, a.id)
	return state.Usage.Cost
}
