# Every service reads this. The keys are in docs/server.md.
drain_timeout: 20s   # keep it below stop_grace_period in compose.yaml
