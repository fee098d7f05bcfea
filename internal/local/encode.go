package local

import "encoding/json"

// Encode returns the form in which every host stores plain data.
func Encode(data any) json.RawMessage { return encode(data) }
