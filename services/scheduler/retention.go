package scheduler

import "context"

func (s *service) addRetention(context.Context) error {
	return nil
}
