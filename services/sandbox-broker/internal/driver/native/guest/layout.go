package guest

import "github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"

const (
	rootLayer  = "upper/root"
	localLayer = "upper/local"
	hostLocal  = "/usr/local"
)

// Layout says where commands see each layer. Over an image, localLayer is not used.
func Layout() driver.Layout {
	return driver.Layout{rootLayer: "/", localLayer: hostLocal}
}
