package system.log

mask contains "/input/password"

mask contains {"op": "upsert", "path": "/input/card", "value": "****"} if input.input.card
