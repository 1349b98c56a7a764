#!/bin/sh
# Lays out in the folder $1 the oldest kernel of Debian 12 that apt is offered, as
# kvmhost -kernel takes it: vmlinuz, modules/RELEASE, and an initrd whose init is $2.
set -eu
package=$(apt-cache search --names-only '^linux-image-6\.1\.0-[0-9]+-cloud-amd64$' | cut -d' ' -f1 | sort -V | head -n 1)
if [ -z "$package" ]; then
	echo "apt offers no Linux 6.1: run this on Debian 12" >&2
	exit 1
fi
release=${package#linux-image-}

rm -rf "$1"
install -D "$2" "$1/initrd.d/init"
cd "$1"
apt-get -q -o APT::Sandbox::User=root download "$package"
dpkg-deb --extract ./*.deb package
depmod --basedir package "$release"

mkdir initrd.d/modules
place=10
modprobe --config /dev/null --dirname "$PWD/package" --set-version "$release" --show-depends --all virtio_mmio virtio_blk overlay |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
	while read -r module; do
		cp "$module" "initrd.d/modules/$place-${module##*/}"
		place=$((place + 1))
	done
(cd initrd.d && find . | cpio --quiet --create --format=newc) >initrd

mv "package/boot/vmlinuz-$release" vmlinuz
mv package/lib/modules modules
rm -r package initrd.d ./*.deb
