package agenttest

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// AskUser is the input of the relay's tool ask_user.
type AskUser struct {
	Question    string   `json:"question"`
	Choices     []string `json:"choices,omitempty"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// Tools serves ask_user on loopback as the relay does, and puts its questions to host.
func Tools(tb testing.TB, host agent.Host) agent.Tools {
	tb.Helper()
	token := rand.Text()
	tools := ToolServer(host)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		for session := range tools.Sessions() {
			_ = session.Close()
		}
		server.Close()
	})
	return agent.Tools{URL: server.URL, Token: token}
}

// ToolServer is the MCP server behind Tools.
func ToolServer(host agent.Host) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: agent.ToolServer, Version: "test"}, nil)
	tool := &mcp.Tool{Name: "ask_user", Description: "Ask the user a question and wait for the answer."}
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in AskUser) (*mcp.CallToolResult, any, error) {
		question := turn.Question{Text: in.Question, MultiSelect: in.MultiSelect}
		for _, label := range in.Choices {
			question.Choices = append(question.Choices, turn.Choice{Label: label})
		}
		answer := host.Ask(ctx, turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{question}})
		text := answer.Text
		if answer.Verdict == turn.Answered {
			text = strings.Join(slices.Concat(answer.Selections...), ", ")
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
	return server
}
