package claude

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

var OnlyReads = onlyReads

func Describe(workspace, tool string, arguments object) *turn.Permission {
	req := request{Tool: tool}
	_ = json.Unmarshal(encode(arguments), &req.Input)
	return describe(workspace, req)
}

func PretendOpenCall(a agent.Agent) {
	s := a.(*session)
	s.change(func() { s.call("pretended", "Bash", nil).shown = true })
}

// Replay has a session that waits with the prompt P read the output, without a program.
func Replay(ctx context.Context, host agent.Host, tempDir, output string) {
	ctx, cancel := context.WithCancel(ctx)
	s := newSession(&conn{open: ctx}, host, &launch{}, greeting{}, "")
	s.waiting, s.outputs.tempDir = &run{id: "P", prompted: true}, tempDir
	for line := range strings.Lines(output) {
		if m, ok := decode([]byte(line)); ok {
			s.update(func() { s.handle(m) })
		}
	}
	cancel()
	s.conn.routines.Wait()
	s.outputs.unwatch()
}
