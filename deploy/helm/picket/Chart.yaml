apiVersion: v2
name: picket
description: A guardrail mesh for AI agents, on a NATS cluster and a ClickHouse that you run
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
