package embedded

import (
	"bytes"
	"net"
)

// An eagerConn finishes a long write in the background. A net.Pipe has no buffer, so a client that
// is still writing a pipeline and a server that has begun to answer it would wait for each other.
type eagerConn struct {
	net.Conn
	// written is closed once the latest write is through. Only the writer uses it.
	written chan struct{}
}

// direct is the most that the server takes in one read, and so without answering first.
const direct = 4096

func newEagerConn(conn net.Conn) *eagerConn {
	c := &eagerConn{Conn: conn, written: make(chan struct{})}
	close(c.written)
	return c
}

func (c *eagerConn) Write(p []byte) (int, error) {
	previous := c.written
	select {
	case <-previous:
		if len(p) <= direct {
			return c.Conn.Write(p)
		}
	default:
	}
	data, written := bytes.Clone(p), make(chan struct{})
	c.written = written
	go func() {
		defer close(written)
		<-previous
		if _, err := c.Conn.Write(data); err != nil {
			_ = c.Close() // the reader then reports it
		}
	}()
	return len(p), nil
}
