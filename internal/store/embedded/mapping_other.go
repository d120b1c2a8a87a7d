//go:build !linux

package embedded

import "go.etcd.io/bbolt"

func releasePages(*bbolt.Tx) {}
