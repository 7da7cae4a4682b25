package driver

import "context"

// Saved is a sandbox's files at one moment, without its attachments and output folders.
type Saved struct {
	// State is never empty. Unless the driver is a Forgetter, it is an id of package checkpoint,
	// held for the sandbox's owner.
	State string
	// Image is the sandbox's, in a form that will always mean the same.
	Image string
	// Size is the bytes of the files that differ from the image's, or 0 if the provider does not tell.
	Size int64
}

// Saver is a Sandbox whose files can be kept, for Spec.From on any broker.
type Saver interface {
	// Save returns once the files are stored durably. Calls do not overlap. Without
	// Capabilities.Checkpoints, it may stop the sandbox.
	Save(ctx context.Context) (Saved, error)
}

// Layout gives, for each folder that a driver saves, the absolute path that it has in the sandbox.
type Layout map[string]string

// Mapper is a Driver whose checkpoints can be listed. Every one with Capabilities.Checkpoints is.
type Mapper interface {
	Layout() Layout
}

// Forgetter is a Driver whose provider keeps what is saved.
type Forgetter interface {
	// Forget deletes a State. It succeeds when there is none.
	Forget(ctx context.Context, state string) error
}
