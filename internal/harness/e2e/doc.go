// Package e2e holds only tests. They start the built binary with the real, pinned agent programs
// against a mock model on loopback, and drive it over HTTP and SSE as a user would.
package e2e
