apiVersion: v2
name: runmesh
description: The five services of runmesh, with a NATS cluster or against an outside one
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
