version: 1
name: kvmhost
description: What a worker needs, short of Firecracker and engage.
packages:
  - conntrack
  - e2fsprogs
  - postgresql
