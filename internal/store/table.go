package store

import (
	"context"
	"encoding/json"
)

// A Table is a small durable map, for records that belong to no conversation.
type Table[V any] struct {
	store *Store
	key   string
}

// NewTable returns the table with a name.
func NewTable[V any](store *Store, name string) Table[V] {
	return Table[V]{store: store, key: prefixTable + name}
}

// Put sets an entry.
func (t Table[V]) Put(ctx context.Context, id string, value V) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.store.write(ctx, Write{Key: t.key, Field: "e:" + id, Value: encoded})
}

// Delete removes an entry, if it is there.
func (t Table[V]) Delete(ctx context.Context, id string) error {
	return t.store.write(ctx, Write{Key: t.key, Field: "e:" + id})
}

// Get returns an entry.
func (t Table[V]) Get(ctx context.Context, id string) (value V, found bool, err error) {
	pipe := t.store.redis.Pipeline()
	encoded := pipe.HGet(ctx, t.key, "e:"+id)
	if err := exec(ctx, pipe); err != nil || encoded.Val() == "" {
		return value, false, err
	}
	err = decode(encoded.Val(), &value)
	return value, err == nil, err
}

// All returns every entry.
func (t Table[V]) All(ctx context.Context) (map[string]V, error) {
	fields, err := t.store.redis.HGetAll(ctx, t.key).Result()
	if err != nil {
		return nil, err
	}
	entries := make(map[string]V, len(fields))
	for field, encoded := range fields {
		var value V
		if err := decode(encoded, &value); err != nil {
			return nil, err
		}
		entries[field[len("e:"):]] = value
	}
	return entries, nil
}
