package main

import (
	"bytes"

	"github.com/oar-relay/oar/openapi"
)

// The Go SDK's chores. baseline/src/sdk.ts has the same ones for the TypeScript SDK.

// sdk returns a client and a new conversation.
func (s site) sdk() (relay *openapi.Relay, id string) {
	relay, err := openapi.New("http://"+s.addr, s.token)
	s.check(err)
	conversation, err := relay.Create(s.ctx, openapi.NewConversation{Provider: "demo"})
	s.check(err)
	return relay, conversation.ID
}

func goTurns(s site, n int) float64 {
	relay, id := s.sdk()
	return timed(func() {
		for range n {
			sent, err := relay.Send(s.ctx, id, openapi.NewMessage{Text: "hi"})
			s.check(err)
			message, err := relay.Wait(s.ctx, sent)
			s.check(err)
			s.expect(message.Reply == "echo: hi", "the reply is %q", message.Reply)
		}
	})
}

func goFollow(s site, n int) float64 {
	relay, id := s.sdk()
	var reply []byte
	took := timed(func() {
		stream, err := relay.Follow(s.ctx, id, "")
		s.check(err)
		defer stream.Close()
		_, err = relay.Send(s.ctx, id, openapi.NewMessage{Text: streamScript(n)})
		s.check(err)
		for final := false; !final; {
			event, err := stream.Next()
			s.check(err)
			switch data := event.Data.(type) {
			case *openapi.Delta:
				reply, _ = data.Apply(reply) // the count below shows a gap
			case *openapi.Message:
				final = data.Final()
			}
		}
	})
	got := bytes.Count(reply, []byte(" "))
	s.expect(got == n, "the Go SDK got %d of %d chunks", got, n)
	return took
}

func goList(s site, n int) float64 {
	relay, _ := s.sdk()
	params := &openapi.ListConversationsParams{Limit: new(int64(100))}
	return timed(func() {
		for listed := 0; listed < n; {
			page, err := relay.ListConversations(s.ctx, params)
			s.check(err)
			listed, params.Cursor = listed+len(page.Items), page.NextCursor
			s.expect(listed >= n || page.NextCursor != nil, "the list ends after %d of %d", listed, n)
		}
	})
}
