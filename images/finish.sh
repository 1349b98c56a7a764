#!/bin/sh
# Turns a freshly installed Debian tree, $1, into a guest's root.
set -eu
umask 022
root=$1

# The kernel's modules load on demand, so that a guest can have its own
# firewall, tunnels and loop devices. It has no use for vsock.
dpkg-deb --fsys-tarfile "$KERNEL_DEB" |
	tar -x -C "$root/usr" --exclude='*vsock*' "./lib/modules/$KERNEL_RELEASE"
chroot "$root" depmod "$KERNEL_RELEASE"

printf '127.0.0.1 localhost engage\n::1 localhost\n' >"$root/etc/hosts"

# A guest is disposable, so pip need not protect the system's Python.
printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' >"$root/etc/pip.conf"
printf 'APT::Install-Recommends "false";\nAcquire::Languages "none";\n' >"$root/etc/apt/apt.conf.d/50engage"

# shellcheck disable=SC2016 # the variables are dpkg's
chroot "$root" dpkg-query --show --showformat='${Package} ${Version}\n' >"$WORK/packages.txt"
