package copilot

import (
	"fmt"
	"maps"
	"slices"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
)

const (
	waitTick = 2 * time.Second
	// slowTicks is the tick of a turn at which a wait is worth a notice.
	slowTicks = 2
	// unnamedServers is the wait for the MCP servers that began to start before the extension joined.
	unnamedServers = "servers"
	// openRequest is the wait of the interactive CLI, which begins no turn while a request is open.
	openRequest = "request"
)

// A wait is something for which the CLI waits in silence, and that has a timeout of its own.
// None holds up a launch: MCP servers and the sessionStart hook hold up the first prompt instead.
type wait struct {
	by   actor
	what string
	// server marks a wait that holds up only a prompt which the CLI has not taken yet.
	server bool
	ticks  int
}

func (s *session) hookStarted(by actor, data *sdk.HookStartData) {
	if data.HookType != "notification" { // nothing waits for those
		s.waits[data.HookInvocationID] = &wait{by: by, what: fmt.Sprintf("the %s hook", data.HookType)}
	}
}

func (s *session) serverChanged(data *sdk.SessionMCPServerStatusChangedData) {
	key := "server " + data.ServerName
	delete(s.waits, key)
	switch data.Status {
	case rpc.MCPServerStatusPending:
		s.waits[key] = &wait{what: fmt.Sprintf("the MCP server %q to start", data.ServerName), server: true}
	case rpc.MCPServerStatusFailed:
		s.notice(fmt.Sprintf("The MCP server %q failed: %s", data.ServerName, value(data.Error)))
	default:
	}
}

func (s *session) endWaits(by actor) {
	maps.DeleteFunc(s.waits, func(_ string, w *wait) bool { return w.by.id == by.id })
}

// reportWaits names each slow wait once, and keeps the turn from being taken for silent meanwhile.
func (s *session) reportWaits() {
	for _, key := range slices.Sorted(maps.Keys(s.waits)) {
		w := s.waits[key]
		if !s.inTurn() || w.server && s.running != nil {
			continue
		}
		if w.ticks++; w.ticks == slowTicks {
			s.emit(agent.Notice{Text: fmt.Sprintf("Copilot is waiting for %s.", w.what), Parent: w.by.call})
		}
		s.alive()
	}
}
