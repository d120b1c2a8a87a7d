package embedded

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages takes the file's pages out of the process's resident size. Once they have been
// copied into memory, few are read again.
func releasePages(tx *bbolt.Tx) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED) //nolint:gosec // only advice, and a size is not negative
}
