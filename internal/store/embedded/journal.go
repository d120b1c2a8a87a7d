package embedded

import (
	"bytes"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/oar-relay/oar/internal/store"
)

// The file has one bucket, with an entry for each field of each hash: key, a zero byte, field.
var bucketName = []byte("hashes")

const separator = "\x00"

type save struct {
	writes []store.Write
	done   chan error
}

func (s *Server) load() error {
	return s.db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(bucketName)
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(name, value []byte) error {
			key, field, _ := bytes.Cut(name, []byte(separator))
			s.memory.HSet(string(key), string(field), string(value))
			return nil
		})
	})
}

// Save returns once all the writes are on disk. After an error, none is.
func (s *Server) Save(writes []store.Write) error {
	request := save{writes: writes, done: make(chan error, 1)}
	select {
	case s.saves <- request:
		return <-request.done
	case <-s.closed:
		return errors.New("the embedded store is closed")
	}
}

// saveInGroups lets all the saves that came during one sync share the next. Unlike bbolt's own
// batching, a lone save waits for nothing.
func (s *Server) saveInGroups() {
	for {
		var group []save
		select {
		case first := <-s.saves:
			group = append(group, first)
		case <-s.closed:
			return
		}
		for waiting := true; waiting; {
			select {
			case next := <-s.saves:
				group = append(group, next)
			default:
				waiting = false
			}
		}
		err := s.db.Update(func(tx *bbolt.Tx) error { return put(tx, group) })
		if err != nil {
			err = fmt.Errorf("%w: %w", store.ErrDisk, err)
		}
		for _, request := range group {
			request.done <- err
		}
	}
}

func put(tx *bbolt.Tx, group []save) error {
	bucket, err := tx.CreateBucketIfNotExists(bucketName)
	for _, request := range group {
		for _, write := range request.writes {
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
