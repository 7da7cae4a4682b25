package config

// Native configures the native driver.
type Native struct{}

func defaultNative() Native {
	return Native{}
}
