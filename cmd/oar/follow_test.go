package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
)

const ended = `"finished_at":"2027-01-02T15:04:05Z"`

// scripted stands in for the relay where the demo agent cannot play the part, or a race would have to
// be won. The answers are by the method and the last part of the path.
func scripted(t *testing.T, answers map[string]string, events ...[2]string) shell {
	t.Helper()
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := path.Base(r.URL.Path); name != "events" {
			_, _ = io.WriteString(w, cmp.Or(answers[r.Method+" "+name], `{"id":"`+name+`"}`))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for i, event := range events {
			fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", i, event[0], event[1])
		}
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-r.Context().Done()
	}))
	t.Cleanup(stub.Close)
	return newShell(t, rt.Env{"OAR_URL": stub.URL})
}

func TestAReplyIsRightAcrossRetriesRetractionsAndResets(t *testing.T) {
	const earlier = `"earlier":[{"attempt":1,"detail":"It died."}]`
	s := scripted(t, map[string]string{
		"POST messages": `{"id":"m","state":"queued"}`,
		"GET m":         `{"id":"m","state":"done","attempt":2,"reply":"é\nit is 6, really",` + ended + `,` + earlier + `}`,
	}, [][2]string{
		{"message", `{"id":"m","state":"running","attempt":1}`},
		{"delta", `{"message_id":"m","attempt":1,"offset":0,"text":"lost"}`},
		{"message", `{"id":"m","state":"queued","attempt":1,` + earlier + `}`},
		{"message", `{"id":"m","state":"running","attempt":2,` + earlier + `}`},
		{"delta", `{"message_id":"other","attempt":2,"offset":0,"text":"not ours"}`},
		{"delta", `{"message_id":"m","attempt":2,"offset":0,"text":"é\nit is 5"}`},
		{"delta", `{"message_id":"m","attempt":2,"offset":9,"text":"6"}`},
		{"reset", `{}`},
	}...)

	assert.Equal(t, "é\nit is 6, really\n", s.ok("send", "--conversation", "c", "hi"))
	stdout, stderr := s.expect(exitOK, "", "send", "--conversation", "c", "--stream", "hi")
	assert.Equal(t, "lost\né\nit is 5\nit is 6, really\n", stdout)
	assert.Equal(t, "Attempt 1 was cut off: It died.\nThe agent took back its text from “it is 5” on.\n", stderr)
}

func TestAMessageThatGivesWayToAContinuationGetsItsOwnReplyOnce(t *testing.T) {
	s := scripted(t, map[string]string{"POST messages": `{"id":"m","state":"queued"}`}, [][2]string{
		{"message", `{"id":"m","state":"running","attempt":1}`},
		{"message", `{"id":"m","state":"queued","attempt":0,"offered":true,"waits_for":"turn"}`},
		{"message", `{"id":"f","state":"running","attempt":1,"continuation":true}`},
		{"delta", `{"message_id":"f","attempt":1,"offset":0,"text":"The task has ended."}`},
		{"message", `{"id":"f","state":"done","attempt":1,"continuation":true,"reply":"The task has ended.",` + ended + `}`},
		{"message", `{"id":"m","state":"running","attempt":1}`},
		{"delta", `{"message_id":"m","attempt":1,"offset":0,"text":"Mi"}`},
		{"message", `{"id":"m","state":"done","attempt":1,"reply":"Mine.",` + ended + `}`},
	}...)
	stdout, stderr := s.expect(exitOK, "", "send", "--conversation", "c", "--stream", "hi")
	assert.Equal(t, "Mine.\n", stdout)
	assert.Empty(t, stderr)
}

func TestTailShowsTurnsInTheOrderThatTheyRanAndNoneTwice(t *testing.T) {
	const prompt = `{"id":"m","seq":5,"state":"done","attempt":1,"text":"hi","reply":"Second.","finished_at":"2027-01-02T15:04:06Z"}`
	s := scripted(t, map[string]string{
		"GET messages": `{"items":[` + prompt + `,{"id":"f","seq":6,"state":"done","attempt":1,"continuation":true,"reply":"First.",` + ended + `}]}`,
	}, [][2]string{
		{"message", `{"id":"old","seq":1,"state":"done","attempt":1,"reply":"Long ago.","activity_count":9,` + ended + `}`},
		{"message", prompt},
		{"deleted", `{"id":"c"}`},
	}...)
	stdout, _ := s.expect(exitError, "", "tail", "c")
	assert.Equal(t, "> (no prompt: background work)\nFirst.\n\n> hi\nSecond.\n\n", stdout)
}

func TestACardNamesTheSubagentThatAsks(t *testing.T) {
	s := scripted(t, map[string]string{
		"GET m": `{"id":"m","state":"waiting","card":{"id":"k","kind":"permission","subagent":"Scout","permission":{"tool":"Bash"}}}`,
	})
	assert.Contains(t, s.fails(exitWaiting, "tail", "c", "m"), "The subagent “Scout” asks to use Bash")
}

func TestNoticesGoToStandardError(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	stdout, stderr := s.expect(exitOK, "", "send", "-p", "demo", "/compact 1ms")
	assert.Equal(t, "Compacted for 1ms.\n", stdout)
	assert.Equal(t, "Notice: Compacting the conversation.\n", stderr)

	sent := parsed[struct {
		ID           string
		Conversation string `json:"conversation_id"`
	}](t, s.ok("send", "-c", "--json", "/compact 1ms"))
	_, afterwards := s.expect(exitOK, "", "tail", sent.Conversation, sent.ID)
	assert.Equal(t, stderr, afterwards)

	stdout, stderr = s.expect(exitOK, "", "send", "-p", "demo", "--card-timeout", "0", "--json", "/permission make")
	assert.Equal(t, "oar: "+parsed[struct{ Notice string }](t, stdout).Notice+"\n", stderr)
}
