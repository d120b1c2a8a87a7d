package agent_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

func TestLinesGoOnAfterAnEnormousOne(t *testing.T) {
	lines := agent.NewLines(strings.NewReader("one\r\n"+strings.Repeat("x", 1<<20)+"\n\nlast"), 4)
	for _, want := range []struct {
		line string
		err  error
	}{{"one", nil}, {"xxxx", agent.ErrLineTooLong}, {"", nil}, {"last", nil}, {"", io.EOF}} {
		line, err := lines.Next()
		require.ErrorIs(t, err, want.err)
		assert.Equal(t, want.line, string(line))
	}
}

func TestLinesReportAFailedRead(t *testing.T) {
	_, err := agent.NewLines(io.MultiReader(strings.NewReader("cut"), iotest.ErrReader(io.ErrClosedPipe)), 9).Next()
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func FuzzLinesAgreeWithSplitting(f *testing.F) {
	f.Add("a\r\n\r\r\n\xff\x00\nend", uint16(3))
	f.Add(strings.Repeat("y", 40000)+"\nz\n", uint16(40000))
	f.Add(strings.Repeat("y", 32767)+"\rmore\n", uint16(32767))
	f.Fuzz(func(t *testing.T, text string, limit uint16) {
		lines := agent.NewLines(strings.NewReader(text), int(limit))
		for want := range strings.Lines(text) {
			want = strings.TrimSuffix(strings.TrimSuffix(want, "\n"), "\r")
			line, err := lines.Next()
			if len(want) > int(limit) {
				require.ErrorIs(t, err, agent.ErrLineTooLong)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, want, string(line))
		}
		_, err := lines.Next()
		require.ErrorIs(t, err, io.EOF)
	})
}
