//go:build linux

package faults

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// echoBehindProxy returns a proxy to a server that echoes bytes, and counts them.
func echoBehindProxy(t *testing.T) (*proxy, *atomic.Int64) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var received atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for b := make([]byte, 1); ; {
					if _, err := conn.Read(b); err != nil {
						return
					}
					received.Add(1)
					_, _ = conn.Write(b)
				}
			}()
		}
	}()
	p, err := newProxy("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() {
		p.close()
		assert.NoError(t, listener.Close())
	})
	return p, &received
}

// dial opens a connection whose greeting is one byte.
func dial(t *testing.T, p *proxy, greeting string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, exchange(conn, greeting))
	return conn
}

func exchange(conn net.Conn, b string) error {
	if _, err := io.WriteString(conn, b); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestACutSparesAllButItsVictim(t *testing.T) {
	p, _ := echoBehindProxy(t)
	victim, other := dial(t, p, "v"), dial(t, p, "o")
	p.set(cut, "v")
	assert.Error(t, exchange(victim, "."))
	assert.NoError(t, exchange(other, "."))
}

func TestAStalledRequestArrivesAfterItsClientHasLeft(t *testing.T) {
	p, received := echoBehindProxy(t)
	conn := dial(t, p, "v")
	p.set(stalled, "v")
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	require.Error(t, exchange(conn, "."))
	require.NoError(t, conn.Close())
	assert.EqualValues(t, 1, received.Load())

	p.set(healthy, "")
	require.NoError(t, await(t.Context(), "the request arrives", func() bool { return received.Load() == 2 }))
}

func TestALostReplyFollowsARequestThatArrived(t *testing.T) {
	p, received := echoBehindProxy(t)
	conn := dial(t, p, "v")
	p.set(lossy, "v")
	for range repliesPerLoss - 1 {
		require.NoError(t, exchange(conn, "."))
	}
	require.Error(t, exchange(conn, "."))
	assert.EqualValues(t, 1+repliesPerLoss, received.Load())
}
