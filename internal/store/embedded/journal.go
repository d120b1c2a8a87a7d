package embedded

import (
	"bytes"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/oar-relay/oar/internal/store"
)

// The file has one bucket, with an entry for each field of each hash: key, a zero byte, field.
var bucketName = []byte("hashes")

const separator = "\x00"

func (s *Server) load() error {
	return s.db.View(func(tx *bbolt.Tx) error {
		defer releasePages(tx)
		bucket := tx.Bucket(bucketName)
		if bucket == nil {
			return nil
		}
		read := 0
		return bucket.ForEach(func(name, value []byte) error {
			if read += len(value); read > 16<<20 {
				releasePages(tx)
				read = 0
			}
			key, field, _ := bytes.Cut(name, []byte(separator))
			s.memory.HSet(string(key), string(field), string(value))
			return nil
		})
	})
}

// Save returns once all the writes are on disk. After an error, none is. All the saves that came
// during one sync share the next; unlike with bbolt's own batching, a lone one waits for nothing.
func (s *Server) Save(writes []store.Write) error {
	return s.saves.Add(writes, store.SizeOf(writes)).Wait()
}

const maxGroupBytes = 16 << 20

func (s *Server) saveGroup(group [][]store.Write) error {
	if err := s.db.Update(func(tx *bbolt.Tx) error { return put(tx, slices.Concat(group...)) }); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDisk, err)
	}
	return nil
}

func put(tx *bbolt.Tx, writes []store.Write) error {
	bucket, err := tx.CreateBucketIfNotExists(bucketName)
	for _, write := range writes {
		name := []byte(write.Key + separator + write.Field)
		switch {
		case err != nil:
			return err
		case write.Field == "":
			err = deleteAll(bucket, name)
		case write.Value == nil:
			err = bucket.Delete(name)
		default:
			err = bucket.Put(name, write.Value)
		}
	}
	return err
}

func deleteAll(bucket *bbolt.Bucket, prefix []byte) error {
	var names [][]byte // a cursor skips entries if they are deleted under it
	cursor := bucket.Cursor()
	for name, _ := cursor.Seek(prefix); bytes.HasPrefix(name, prefix); name, _ = cursor.Next() {
		names = append(names, bytes.Clone(name))
	}
	for _, name := range names {
		if err := bucket.Delete(name); err != nil {
			return err
		}
	}
	return nil
}
