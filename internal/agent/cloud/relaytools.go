package cloud

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oar-relay/oar/internal/agent"
)

// relayTools calls the relay's MCP server for the remote session, which cannot reach it. Each call
// connects anew, so nothing can expire in the hours between two of them.
type relayTools struct {
	agent.Tools
	transport http.RoundTripper
}

func newRelayTools(tools agent.Tools, dial dialer) *relayTools {
	return &relayTools{Tools: tools, transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// RoundTrip adds the token.
func (r *relayTools) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+r.Token)
	return r.transport.RoundTrip(request)
}

func (r *relayTools) connect(ctx context.Context) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: &http.Client{Transport: r}, DisableStandaloneSSE: true}
	return mcp.NewClient(&mcp.Implementation{Name: "claude-cloud", Version: "1"}, nil).Connect(ctx, transport, nil)
}

func (r *relayTools) list(ctx context.Context) ([]*mcp.Tool, error) {
	if r.URL == "" {
		return nil, nil
	}
	server, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	listed, err := server.ListTools(ctx, nil)
	if err != nil {
		return nil, err
	}
	return listed.Tools, nil
}

// call returns what to tell the model.
func (r *relayTools) call(ctx context.Context, name string, input json.RawMessage) (text string, failed bool) {
	server, err := r.connect(ctx)
	if err != nil {
		return "The relay's tools are out of reach: " + err.Error(), true
	}
	defer server.Close()
	result, err := server.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
	if err != nil {
		return err.Error(), true
	}
	var texts []string
	for _, content := range result.Content {
		if t, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, t.Text)
		}
	}
	return strings.Join(texts, "\n"), result.IsError
}
