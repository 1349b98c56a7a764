#!/bin/bash
# Process 1 of the emulated KVM host: sets it up, runs the job, and prints the
# job's exit status as its last line.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8

setup() (
	set -e
	stty -onlcr
	mkdir -p /dev/pts /dev/shm
	mount -t proc proc /proc
	mount -t devpts devpts /dev/pts
	mount -t tmpfs tmpfs /dev/shm
	mount -t tmpfs -o mode=755 tmpfs /run
	ln -s /proc/self/fd /dev/fd
	chmod 1777 /tmp
	if [ "$KVMHOST_CGROUP" = 2 ]; then
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
	else
		mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
		# This kernel is built without version 1 of the memory controller.
		for controller in cpu pids; do
			mkdir /sys/fs/cgroup/$controller
			mount -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
		done
	fi
	ip link set lo up
	modprobe -a kvm-amd tun veth
	echo "kvmhost: Linux $(uname -r), cgroup v$KVMHOST_CGROUP, interfaces: $(ls /sys/class/net)"
)

setup
status=$?
if [ $status = 0 ]; then
	(cd /kvmhost/job && sh ../command </dev/null 2>&1) | cat
	status=${PIPESTATUS[0]}
fi
printf '\nkvmhost: exit status %d\n' "$status"
exec sleep infinity
