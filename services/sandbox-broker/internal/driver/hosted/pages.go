package hosted

import "errors"

// Pages joins the pages of a listing. The token of the first is empty, as is the one after the last.
func Pages[T any](fetch func(token string) (page []T, next string, err error)) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		page, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, page...), next; next == "" {
			return all, nil
		}
	}
	return nil, errors.New("the vendor's listing leads back to a page that it has already given")
}
