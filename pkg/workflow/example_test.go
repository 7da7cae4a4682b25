package workflow_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/workflow"
)

func Example() {
	type Order struct {
		Cents int64 `json:"cents" jsonschema:"What to charge."`
	}
	charge := client.Handle("charge", func(_ context.Context, call client.ToolCall, _ Order) (string, error) {
		return "receipt-" + call.IdempotencyKey, nil
	})

	source, err := workflow.Definition{
		Name:  "checkout",
		Tools: map[string]workflow.ToolDefinition{"charge": {Worker: "billing", Handler: charge}},
		Steps: []workflow.Step{
			{ID: "confirm", Do: workflow.Approval{Message: "Charge this much?"}, Unless: "input.cents < 10000"},
			{ID: "pay", Do: workflow.Tool{Name: "charge", With: workflow.Expr("input")}, Timeout: 30 * time.Second},
		},
	}.Source()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(source)
	// Output:
	// {
	//   "name": "checkout",
	//   "tools": {
	//     "charge": {
	//       "worker": "billing",
	//       "input_schema": {
	//         "type": "object",
	//         "properties": {
	//           "cents": {
	//             "type": "integer",
	//             "description": "What to charge."
	//           }
	//         },
	//         "required": [
	//           "cents"
	//         ],
	//         "additionalProperties": false
	//       },
	//       "output_schema": {
	//         "type": "string"
	//       }
	//     }
	//   },
	//   "steps": [
	//     {
	//       "id": "confirm",
	//       "approval": {
	//         "message": "Charge this much?"
	//       },
	//       "if": "${{ !(input.cents < 10000) }}"
	//     },
	//     {
	//       "id": "pay",
	//       "tool": "charge",
	//       "with": "${{ input }}",
	//       "timeout": "30s"
	//     }
	//   ]
	// }
}
