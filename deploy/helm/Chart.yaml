apiVersion: v2
name: yarnscale
description: Autoscales a fleet of Hadoop YARN clusters, with one daemon for each.
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
