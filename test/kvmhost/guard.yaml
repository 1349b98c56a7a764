version: 1
name: kvmhost-guard
description: What the guard's tests run.
packages:
  - conntrack
  - tcpdump
