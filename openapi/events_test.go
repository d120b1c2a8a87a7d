package openapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readAll returns the events of one connection, and the id after which the next would resume.
func readAll(t *testing.T, body io.Reader) (events []Event, after string) {
	s := &Stream{ctx: t.Context(), pause: newBackOff(), after: new(""), request: func(ctx context.Context, _ *string) (*http.Response, error) {
		return &http.Response{
			Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(body),
			Request: httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil),
		}, nil
	}}
	require.NoError(t, s.connect())
	defer s.Close()
	for {
		event, err := s.read()
		if err != nil {
			return events, *s.after
		}
		events = append(events, event)
	}
}

func FuzzAnyStreamReadsTheSameHoweverItArrives(f *testing.F) {
	f.Add("id: 0\n\n: ping\n\nid: 1\nevent: novel\ndata: [1]\n\nevent: reset\ndata:{}\nretry\n\ndata: {\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		events, after := readAll(t, strings.NewReader(stream))
		again, afterAgain := readAll(t, iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", "\r\n"))))
		assert.Equal(t, events, again)
		assert.Equal(t, after, afterAgain)
	})
}

func FuzzAStreamThatIsCutAnywhereResumesAfterItsLastWholeEvent(f *testing.F) {
	for cut := uint(0); cut < 200; cut += 9 {
		f.Add("\n\nid: 9\ndata: é", cut)
	}
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		delta := &Delta{Text: string([]rune(text))}
		data, err := json.Marshal(delta)
		require.NoError(t, err)
		parts := []struct {
			text, id string
			data     any
		}{
			{"id: 0\n\n", "0", nil},
			{"id: 1\nevent: delta\ndata: " + string(data) + "\n\n", "1", delta},
			{": ping\n\n", "1", nil},
			{"id: 2\nevent: reset\ndata: {}\n\n", "2", new(Reset)},
		}
		var stream, wantAfter string
		var want, got []any
		for _, part := range parts {
			if stream += part.text; uint(len(stream)) <= cut {
				if wantAfter = part.id; part.data != nil {
					want = append(want, part.data)
				}
			}
		}
		events, after := readAll(t, strings.NewReader(stream[:min(cut, uint(len(stream)))]))
		for _, event := range events {
			got = append(got, event.Data)
		}
		assert.Equal(t, want, got)
		assert.Equal(t, wantAfter, after)
	})
}
