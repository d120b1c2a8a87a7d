// Document prints the relay's OpenAPI document. It does not import the SDK, so it builds while that
// is out of date.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/oar-relay/oar/functions"
)

func main() {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(functions.New(functions.Options{}).OpenAPI()); err != nil {
		log.Fatal(err)
	}
}
