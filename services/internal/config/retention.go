package config

// Retention says how long ended runs are kept.
type Retention struct{}

func defaultRetention() Retention {
	return Retention{}
}
