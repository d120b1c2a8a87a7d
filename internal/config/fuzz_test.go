package config_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/config"
)

func FuzzAValueIsUsableOrRefusedByName(f *testing.F) {
	fields := reflect.TypeFor[config.Config]()
	for i := range fields.NumField() {
		for _, value := range []string{"-1", "1 H", "2562047h", "https://Example.com/", "\xff,"} {
			f.Add(uint(i), value)
		}
	}
	f.Fuzz(func(t *testing.T, index uint, value string) {
		name := fields.Field(int(index % uint(fields.NumField()))).Tag.Get("env")
		c, err := config.Load(env{"OAR_WEBHOOK_SECRET": webhookSecret, name: value})
		pasted, pastedErr := config.Load(env{"OAR_WEBHOOK_SECRET": webhookSecret, name: " " + value + "\r\n"})
		assert.Equal(t, c, pasted)
		assert.Equal(t, err, pastedErr)
		assert.LessOrEqual(t, len(config.Warnings(env{name: value, "OAR_" + value: "x"})), 1)

		if err != nil {
			if name == "OAR_TOKEN" || strings.HasPrefix(name, "OAR_WEBHOOK") { // these hold secrets
				assert.NotContains(t, err.Error(), `"`)
			}
			assert.ErrorContains(t, err, name)
			return
		}
		for field, value := range reflect.ValueOf(*c).Fields() {
			if duration, ok := reflect.TypeAssert[time.Duration](value); ok {
				assert.GreaterOrEqual(t, duration, time.Duration(0), field.Name)
			}
		}
		rules := c.Rules(nil)
		assert.True(t, c.Concurrency > 0 && rules.MaxAttempts > 0 && c.HeartbeatInterval > 0 && c.JanitorInterval > 0)
		if name == "OAR_TURN_STALL_IDLE" {
			assert.True(t, rules.Stall.Model >= c.StallIdle && rules.Stall.Tool >= c.StallIdle, "%+v", rules.Stall)
		}
	})
}
