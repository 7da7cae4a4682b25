package units_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "1h30m": 90 * time.Minute,
		"7d": 168 * time.Hour, "0.5d1h": 13 * time.Hour, "0s": 0,
	} {
		var d units.Duration
		require.NoError(t, d.UnmarshalText([]byte(text)), text)
		assert.Equal(t, want, time.Duration(d), text)
	}
	for text, want := range map[string]string{
		"30": "has no unit", "-1s": "is negative", "": "not a duration", "5 min": "not a duration",
		"1h1d": "not a duration", "99999999d": "over a hundred years", "9999999999999h": "over a hundred years",
	} {
		assert.ErrorContains(t, new(units.Duration).UnmarshalText([]byte(text)), want, text)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]units.Size{"512MiB": 512 * units.MiB, "1.5 KiB": 1536, "2kb": 2000, "100": 100} {
		var s units.Size
		require.NoError(t, s.UnmarshalText([]byte(text)), text)
		assert.Equal(t, want, s, text)
	}
	for _, text := range []string{"", "0", "-1MiB", "1,5GiB", "lots"} {
		assert.ErrorContains(t, new(units.Size).UnmarshalText([]byte(text)), "not a size", text)
	}
	assert.Equal(t, "4 MiB", (4 * units.MiB).String())
}

func FuzzDuration(f *testing.F) {
	for _, text := range []string{"500ms", "1.5s", "1h30m", "7d", "0.5d12h", "36500d", "-1s", "5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got units.Duration
		if got.UnmarshalText([]byte(text)) != nil {
			return
		}
		assert.GreaterOrEqual(t, got, units.Duration(0))
		assert.LessOrEqual(t, time.Duration(got), 36501*24*time.Hour)
		if want, err := time.ParseDuration(text); err == nil {
			assert.Equal(t, want, time.Duration(got))
		}
	})
}
