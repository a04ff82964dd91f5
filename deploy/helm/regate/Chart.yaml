apiVersion: v2
name: regate
description: Admission control with Rego and Gatekeeper's constraints
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0" # webhooks have match conditions
