apiVersion: v2
name: rollcall
description: A registry for A2A agents
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.27.0-0'
